load(":benchmark.bzl", "py_benchmark")

py_benchmark(
    name = "verifier",
    src = "verifier.py",
    data = [
        "//examples/tpu:sources",
        "//tests/corpus",
        "//tests/verify:kernels",
    ],
    tags = ["manual"],
)
