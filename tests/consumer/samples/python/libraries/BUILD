load("@rules_python//python:defs.bzl", "py_library")
load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_pytest", "tessera_test")

# One package, of which a module and a data file are generated.
genrule(
    name = "generated",
    outs = [
        "src/arithmetic/factor.txt",
        "src/arithmetic/rows.py",
    ],
    cmd = "echo 3 >$(location src/arithmetic/factor.txt); echo ROWS = 8 >$(location src/arithmetic/rows.py)",
)

py_library(
    name = "arithmetic",
    srcs = [
        "src/arithmetic/__init__.py",
        "src/arithmetic/rows.py",
    ],
    data = ["src/arithmetic/factor.txt"],
    imports = ["src"],
    deps = ["@wheel//:pkg"],
)

py_library(
    name = "affine_library",
    srcs = ["affine.py"],
    visibility = ["//visibility:public"],
    deps = [":arithmetic"],
)

tessera_kernel(
    name = "affine",
    src = "affine.py",
    input_generator = "reference.py",
    input_seeds = 1,
    targets = ["tpu_v5e"],
    deps = select({"//conditions:default": [":arithmetic"]}),
)

tessera_test(
    name = "affine_test",
    generator = "reference.py",
    kernel = ":affine",
    reference = "reference.py",
    deps = [":arithmetic"],
)

tessera_package(
    name = "package",
    kernels = [":affine"],
    tests = [":affine_test"],
)

tessera_pytest(
    name = "affine_pytest",
    srcs = ["affine_test.py"],
    targets = ["tpu_v5e"],
    deps = [":affine_library"],
)
