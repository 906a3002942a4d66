load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "large_inputs_test",
    size = "small",
    srcs = ["large_inputs_test.py"],
)

jax_test(
    name = "interrupt_test",
    size = "small",
    srcs = ["interrupt_test.py"],
    data = [
        "//examples:matmul.tes",
        "//examples:race.tes",
    ],
)
