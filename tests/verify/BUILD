load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "jax_test")
load("//toolchain:c.bzl", "c_library")

_TOOLS = [
    "//src/verify:pan",
    "//third_party:cc",
    "//third_party:spin",
]

_TOOL_PATHS = {
    "TESSERA_CC": "$(rootpath //third_party:cc)",
    "TESSERA_PAN": "$(rootpath //src/verify:pan)",
    "TESSERA_SPIN": "$(rootpath //third_party:spin)",
}

c_library(
    name = "sketch",
    testonly = True,
    srcs = ["sketch.c"],
    hdrs = ["sketch.h"],
    deps = ["//src/verify"],
)

c_library(
    name = "brute_force",
    testonly = True,
    srcs = [
        "bit_ranges.c",
        "brute_force.c",
    ],
    hdrs = [
        "bit_ranges.h",
        "brute_force.h",
    ],
    deps = ["//src/trace"],
)

c_library(
    name = "random_programs",
    testonly = True,
    srcs = ["random_programs.c"],
    hdrs = ["random_programs.h"],
    visibility = ["//src/verify:__pkg__"],
    deps = [":sketch"],
)

# The slow one builds its many full engines with the wheel's compiler, which holds that to the
# brute-force search too. Under ASan each program takes five times as long, so there are fewer. The
# long one compares 100,000 programs in all, in about ten minutes.
[
    c_test(
        name = name,
        timeout = "eternal" if programs > 10000 else "long",
        srcs = ["agreement_test.c"],
        data = _TOOLS + compiler,
        env = _TOOL_PATHS | {"TESSERA_CC": "$(rootpath %s)" % cc for cc in compiler} | {
            "FULL_PROGRAMS": str(full_programs),
        } | select({
            "//tests/harness:asan": {"PROGRAMS": str(programs // 4)},
            "//conditions:default": {"PROGRAMS": str(programs)},
        }),
        tags = tags,
        deps = [
            ":brute_force",
            ":random_programs",
        ],
    )
    for name, programs, full_programs, compiler, tags in [
        ("agreement_test", 2000, 9, [], []),
        (
            "agreement_long_test",
            51000,
            9,
            [],
            ["manual"],
        ),
        (
            "agreement_slow_test",
            4000,
            200,
            ["@tessera_tcc//:compiler"],
            [
                "manual",
                "slow",
            ],
        ),
    ]
]

[
    c_test(
        name = name,
        srcs = [name + ".c"],
        data = _TOOLS,
        env = _TOOL_PATHS,
        deps = [
            ":sketch",
            "//third_party:jansson",
        ],
    )
    for name in [
        "adds_test",
        "barriers_test",
        "report_test",
        "rules_test",
    ]
]

c_test(
    name = "writer_test",
    srcs = [
        "writer_test.c",
        "//src/trace:example",
    ],
    data = _TOOLS,
    env = _TOOL_PATHS,
    deps = [":sketch"],
)

filegroup(
    name = "kernels",
    srcs = glob(["kernels/*.tes"]),
    visibility = [
        "//tests/benchmarks:__pkg__",
        "//tests/scale:__pkg__",
        "//tests/wheel:__pkg__",
    ],
)

jax_test(
    name = "kernels_test",
    srcs = ["kernels_test.py"],
    data = [":kernels"],
)

jax_test(
    name = "manual_test",
    srcs = ["manual_test.py"],
    data = [
        "//docs",
        "//docs/pictures:timeline.svg",
        "//examples:race.tes",
    ],
    tools = {"//src/verify:narrating_pan": "NARRATING_PAN"},
)

c_test(
    name = "mutation_test",
    srcs = ["mutation_test.c"],
    data = _TOOLS + [
        "//examples:matmul.tes",
        "//examples/tpu:sources",
    ],
    env = _TOOL_PATHS,
    deps = [
        ":brute_force",
        ":sketch",
        "//src/driver",
    ],
)

jax_test(
    name = "grids_test",
    srcs = ["grids_test.py"],
    data = ["//src/python"],
    imports = ["src/python"],
)

jax_test(
    name = "pallas_test",
    srcs = ["pallas_test.py"],
    data = ["//src/python"],
    env = {"JAX_NUM_CPU_DEVICES": "5"},
    imports = ["src/python"],
)

jax_test(
    name = "megacore_test",
    srcs = ["megacore_test.py"],
    data = ["//src/python"],
    env = {"JAX_NUM_CPU_DEVICES": "2"},
    imports = ["src/python"],
)

jax_test(
    name = "orders_test",
    srcs = ["orders_test.py"],
    data = ["//src/python"],
    env = {"JAX_NUM_CPU_DEVICES": "5"},
    imports = ["src/python"],
)

c_test(
    name = "equal_groups_test",
    srcs = ["equal_groups_test.c"],
    data = _TOOLS,
    env = _TOOL_PATHS,
    deps = [":random_programs"],
)

jax_test(
    name = "equal_writes_test",
    srcs = ["equal_writes_test.py"],
    data = ["//src/python"],
    env = {"JAX_NUM_CPU_DEVICES": "2"},
    imports = ["src/python"],
)
