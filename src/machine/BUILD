load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

# Lets the compiler vectorise the loops over tiles. No flag here changes a result.
_COPTS = [
    "-O3",
    "-fno-math-errno",
    "-fno-trapping-math",
]

_IR = [
    "//src/base",
    "//src/ir",
    "//third_party:mlir",
]

# The calls of machine.h, for the parts below it.
c_library(
    name = "interface",
    hdrs = [
        "machine.h",
        "profile.h",
    ],
    visibility = ["//src/cost:__pkg__"],
    deps = _IR + [
        "//src/target",
        "//src/trace",
    ],
)

# The interpreter, and the ops that every chip has. It depends on no chip's folder.
c_library(
    name = "core",
    srcs = glob(
        [
            "core/*.c",
            "ops/*.c",
        ],
        exclude = ["**/*_test.c"],
    ),
    hdrs = glob([
        "core/*.h",
        "ops/*.h",
    ]),
    copts = _COPTS,
    linkopts = ["-lm"],
    visibility = ["//src/symbolic/run:__pkg__"],
    deps = _IR + [
        ":interface",
        "//third_party:openblas",
    ],
)

[
    c_library(
        name = chip,
        srcs = glob([chip + "/*.c"]),
        hdrs = glob([chip + "/*.h"]),
        copts = _COPTS,
        visibility = ["//src/symbolic/run:__pkg__"],
        deps = _IR + [":core"],
    )
    for chip in [
        "hopper",
        "tpu",
    ]
]

# The ops that only SparseCore's vector subcores have.
c_library(
    name = "sparse_core",
    srcs = glob(["sparse_core/*.c"]),
    hdrs = glob(["sparse_core/*.h"]),
    copts = _COPTS,
    deps = _IR + [
        ":core",
        ":tpu",
    ],
)

c_library(
    name = "machine",
    srcs = ["chips.c"],
    hdrs = [
        "machine.h",
        "profile.h",
    ],
    visibility = [
        "//src/driver:__subpackages__",
        "//src/symbolic/run:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":core",
        ":hopper",
        ":sparse_core",
        ":tpu",
    ],
)

c_test(
    name = "machine_test",
    srcs = glob(["**/*_test.c"]),
    deps = _IR + [
        ":core",
        ":machine",
    ],
)

# The manual quotes these.
exports_files(
    [
        "ops/float.c",
        "tpu/sync.c",
    ],
    visibility = ["//tests/docs:__pkg__"],
)
