# As rules_python's pip extension writes it for a wheel.
load("@rules_python//python:defs.bzl", "py_library")

py_library(
    name = "pkg",
    srcs = glob(["site-packages/**/*.py"]),
    data = glob(
        ["site-packages/**"],
        exclude = [
            "**/* *",
            "**/*.py",
        ],
    ),
    imports = ["site-packages"],
    visibility = ["//visibility:public"],
)
