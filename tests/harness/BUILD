load("//toolchain:c.bzl", "c_binary", "c_library")
load(":py_test.bzl", "pytest_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

exports_files(["pytest_main.py"])

config_setting(
    name = "asan",
    values = {"features": "asan"},
)

c_library(
    name = "test",
    srcs = ["test.cc"],
    hdrs = ["test.h"],
    implementation_deps = [
        "//third_party:cxx_runtime",
        "@tessera_gtest//:gtest",
    ],
)

c_binary(
    name = "failing_example",
    srcs = ["failing_example.c"],
    deps = [":test"],
)

pytest_test(
    name = "harness_test",
    size = "small",
    srcs = ["harness_test.py"],
    data = ["failing_example.c"],
    tools = {":failing_example": "EXAMPLE"},
)

exports_files([
    "changes.py",
    "cli.py",
    "manual.py",
    "pallas_changes.py",
])
