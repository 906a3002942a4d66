load("//toolchain:c.bzl", "c_library")

package(default_visibility = ["//visibility:private"])

_IR = [
    "//src/base",
    "//src/ir",
    "//third_party:mlir",
]

# What the hardware asks of registers, shared memory, TMA and wgmma.
c_library(
    name = "layout",
    srcs = glob(["layout/*.c"]),
    hdrs = glob(["layout/*.h"]),
    deps = _IR + ["//src/expand"],
)

# Portable IR to explicit IR.
c_library(
    name = "expand",
    srcs = glob(["expand/*.c"]) + [
        "expand/pressure.h",
        "expand/windows.h",
    ],
    hdrs = ["expand/expansion.h"],
    deps = _IR + [
        ":layout",
        "//src/expand",
        "//src/target",
    ],
)

c_library(
    name = "launch",
    srcs = [
        "header.c",
        "launch.c",
    ],
    hdrs = ["launch.h"],
    visibility = ["//src/driver:__pkg__"],
    deps = _IR + [
        "//src/runtime",
        "//third_party:jansson",
    ],
)

c_library(
    name = "translation",
    srcs = ["lower/translation.cc"],
    hdrs = ["lower/translation.h"],
    implementation_deps = ["//third_party:mlir_cc_headers"],
    deps = [
        "//third_party:mlir",
        "@tessera_llvm//:MLIRBuiltinToLLVMIRTranslation",
        "@tessera_llvm//:MLIRLLVMToLLVMIRTranslation",
    ],
)

# Explicit IR to PTX.
c_library(
    name = "lower",
    srcs = glob(["lower/*.c"]) + [
        "lower/llvm.h",
        "lower/lowering.h",
    ],
    hdrs = [
        "lower/lower.h",
        "lower/nvptx.h",
    ],
    deps = _IR + [
        ":launch",
        ":layout",
        ":translation",
        "//src/expand",
        "//third_party:llvm",
        "@tessera_llvm//:MLIRCAPILLVM",
        "@tessera_llvm//:MLIRCAPITarget",
    ],
)

c_library(
    name = "ptxas",
    srcs = ["ptxas.c"],
    hdrs = ["ptxas.h"],
    visibility = ["//src/driver:__pkg__"],
    deps = ["//src/base"],
)

c_library(
    name = "hopper",
    srcs = [
        "check.c",
        "check.h",
        "hopper.c",
        "passes.c",
        "passes.h",
    ],
    hdrs = ["hopper.h"],
    visibility = [
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = _IR + [
        ":expand",
        ":launch",
        ":layout",
        ":lower",
        ":ptxas",
        "//src/target",
    ],
)
