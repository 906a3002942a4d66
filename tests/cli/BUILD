load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "interrupt_test",
    size = "small",
    srcs = ["interrupt_test.py"],
    data = [
        "//examples:matmul.tes",
        "//examples:race.tes",
    ],
)
