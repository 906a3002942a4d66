load("//tests/harness:py_test.bzl", "pytest_test")

pytest_test(
    name = "fetch_test",
    size = "small",
    srcs = ["fetch_test.py"],
    data = [
        "//toolchain:fetch.sh",
        "//toolchain:packages.sh",
    ],
)

pytest_test(
    name = "python_test",
    size = "small",
    srcs = ["python_test.py"],
)
