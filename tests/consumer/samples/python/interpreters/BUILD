load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")
load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_python", "tessera_test")

# The test writes bare.sh, a Python with no packages, and makes @installed from its own.
tessera_python(
    name = "by_label",
    interpreter = "bare.sh",
    deps = ["@installed//:pkg"],
)

tessera_python(
    name = "registered",
    deps = ["@installed//:pkg"],
)

tessera_python(
    name = "without_jax",
    interpreter = "bare.sh",
)

tessera_python(
    name = "relative",
    interpreter_path = "python3",
)

# buildifier: disable=native-py
py_runtime(
    name = "runtime",
    files = [],
    interpreter = "bare.sh",
    python_version = "PY3",
)

py_runtime_pair(
    name = "runtimes",
    py3_runtime = ":runtime",
)

toolchain(
    name = "toolchain",
    toolchain = ":runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)

cc_binary(
    name = "native/sizes.so",
    srcs = ["sizes.c"],
    linkshared = True,
)

py_library(
    name = "native_library",
    srcs = ["native/__init__.py"],
    data = ["native/sizes.so"],
    imports = ["."],
)

tessera_kernel(
    name = "doubled",
    src = "doubled.py",
    targets = ["tpu_v5e"],
    deps = [":native_library"],
)

# A generator in Python beside a reference in C.
tessera_test(
    name = "doubled_test",
    generator = "doubled.py",
    kernel = ":doubled",
    reference = "doubled.c",
    deps = [":native_library"],
)

tessera_kernel(
    name = "brings_jax",
    src = "doubled.py",
    targets = ["tpu_v5e"],
    deps = [
        ":native_library",
        "@installed//:pkg",
    ],
)
