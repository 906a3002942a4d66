load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "tokamax_test",
    srcs = ["tokamax_test.py"],
    data = ["//src/python"],
    imports = ["src/python"],
    python = "@tessera_tokamax//:python",
    tags = [
        "manual",
        "slow",
    ],
)
