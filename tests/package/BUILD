load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "package_test",
    size = "small",
    srcs = ["package_test.py"],
    data = ["format1.tar.gz"],
)

exports_files(["format1.tar.gz"])
