load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "dialects",
    srcs = ["dialects.cc"],
    hdrs = ["dialects.h"],
    # With ASan, the allocator in MLIR's headers poisons memory that the prebuilt libraries then use.
    features = ["-asan"],
    implementation_deps = ["//third_party:mlir_cc_headers"],
    deps = ["//third_party:mlir"],
)

c_library(
    name = "ir",
    srcs = [
        "builder.c",
        "context.c",
        "factor.c",
        "formula.c",
        "kernel.c",
        "locations.c",
        "op_table.c",
        "ops.c",
        "passes.c",
        "program.c",
        "types.c",
        "validate.c",
    ],
    hdrs = [
        "builder.h",
        "context.h",
        "factor.h",
        "formula.h",
        "kernel.h",
        "op_table.h",
        "ops.h",
        "passes.h",
        "program.h",
        "types.h",
        "validate.h",
    ],
    textual_hdrs = ["op_rows.inc"],
    visibility = [
        "//src/cli:__pkg__",
        "//src/driver:__pkg__",
        "//src/expand:__pkg__",
        "//src/hopper:__subpackages__",
        "//src/lang:__subpackages__",
        "//src/machine:__subpackages__",
        "//src/pallas:__subpackages__",
        "//src/ptx:__pkg__",
        "//src/symbolic:__subpackages__",
        "//src/tpu:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":dialects",
        "//src/base",
        "//src/target",
        "//third_party:mlir",
    ],
)

c_test(
    name = "ir_test",
    srcs = glob(["*_test.c"]),
    deps = [":ir"],
)

exports_files(
    ["op_rows.inc"],
    visibility = ["//tests/docs:__pkg__"],
)
