load("//tests/harness:py_test.bzl", "pytest_test")

pytest_test(
    name = "wheel_test",
    srcs = ["wheel_test.py"],
    data = [
        "negative_signal.tes",
        "suite.py",
        "//tests/verify:kernels",
        "//third_party:locks/libs.lock",
        "//third_party:locks/llvm.lock",
        "//third_party:locks/solver.lock",
    ],
    tools = {
        "//:wheel": "WHEEL",
        "@tessera_wheel//:python": "PYTHON_WITH_PIP",
    },
)

pytest_test(
    name = "installation_test",
    size = "small",
    srcs = ["installation_test.py"],
    data = ["//src/python"],
    imports = ["src/python"],
)
