load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "jax_test")
load("//toolchain:c.bzl", "c_binary", "c_library")

c_library(
    name = "compile",
    testonly = True,
    srcs = ["compile.c"],
    hdrs = ["compile.h"],
    deps = ["//src/lang"],
)

c_test(
    name = "front_end_test",
    srcs = [
        "errors_test.c",
        "files_test.c",
        "limits_test.c",
        "program_test.c",
    ],
    data = glob(["errors/*.tes"]),
    deps = [":compile"],
)

c_test(
    name = "fuzz_test",
    srcs = ["fuzz_test.c"],
    data = glob(["*/*.tes"]),
    deps = [":compile"],
)

jax_test(
    name = "programs_test",
    srcs = ["programs_test.py"],
    data = glob(["programs/*.tes"]),
)

c_binary(
    name = "judge_inputs",
    testonly = True,
    srcs = ["judge_inputs.c"],
    deps = [
        ":compile",
        "//src/base:npy",
        "//src/symbolic/inputs",
    ],
)

jax_test(
    name = "requires_test",
    srcs = ["requires_test.py"],
    data = ["//examples/tpu:paged_attention.tes"],
    tools = {":judge_inputs": "JUDGE_INPUTS"},
)

jax_test(
    name = "undefined_test",
    srcs = ["undefined_test.py"],
)

jax_test(
    name = "manual_test",
    srcs = ["manual_test.py"],
    data = ["//docs:language.md"],
)

jax_test(
    name = "random_test",
    srcs = [
        "random_programs.py",
        "random_test.py",
    ],
)

jax_test(
    name = "libtpu_test",
    srcs = [
        "libtpu_test.py",
        "random_programs.py",
        "//tests/tpu:real_compiler.py",
        "//tests/tpu:steps.py",
    ],
    data = glob(["programs/*.tes"]),
    python = "@tessera_libtpu//:python",
    tags = [
        "block-network",
        "manual",
        "slow",
    ],
)
