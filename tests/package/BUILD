load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "package_test",
    size = "small",
    srcs = ["package_test.py"],
    data = ["format1.tar.gz"],
)

jax_test(
    name = "binding_test",
    srcs = ["binding_test.py"],
    data = glob(["first_release/*"]),
)

exports_files(["format1.tar.gz"])
