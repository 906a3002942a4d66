load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "agreement_test",
    size = "small",
    timeout = "moderate",
    srcs = glob(["*.py"]),
)
