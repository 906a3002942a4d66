load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "jax_test")

c_test(
    name = "passes_test",
    srcs = [
        "cases_test.c",
        "validate_test.c",
    ],
    data = glob([
        "hopper/*",
        "tpu/*",
    ]),
    deps = [
        "//src/hopper",
        "//src/ir",
        "//src/lang",
        "//src/tpu",
    ],
)

jax_test(
    name = "print_test",
    size = "small",
    timeout = "moderate",
    srcs = ["print_test.py"],
    data = [
        "//docs:hopper.md",
        "//docs:tpu.md",
    ] + glob([
        "hopper/*",
        "tpu/*",
    ]),
)
