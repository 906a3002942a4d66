load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "manual_test",
    srcs = ["manual_test.py"],
    data = [
        "//:README.md",
        "//docs",
        "//examples:race.tes",
        "//src/python",
        "//tests/harness:manual.py",
    ],
    imports = ["src/python"],
)

jax_test(
    name = "samples_test",
    srcs = ["samples_test.py"],
    data = [
        "//docs",
        "//examples:matmul.tes",
        "//src/emulator:libcuda.so.1",
        "//src/testing:reference_files",
    ],
)
