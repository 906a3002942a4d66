load("//toolchain:c.bzl", "c_binary", "c_library")

package(default_visibility = ["//tests:__subpackages__"])

c_library(
    name = "ptx",
    srcs = glob(["ptx/*.c"]) + [
        "ptx/lexer.h",
        "ptx/parser.h",
    ],
    hdrs = [
        "ptx/module.h",
        "ptx/words.h",
    ],
    deps = ["//src/base"],
)

c_library(
    name = "core",
    srcs = glob(["core/*.c"]),
    hdrs = glob(["core/*.h"]),
    deps = [
        ":ptx",
        "//src/base",
        "//src/trace",
    ],
)

c_library(
    name = "instructions",
    srcs = glob(["instructions/*.c"]),
    hdrs = glob(["instructions/*.h"]),
    copts = [
        "-O3",
        "-ffp-contract=off",
    ],
    linkopts = ["-lm"],
    deps = [":core"],
)

# Runs and traces launches for a caller that holds the PTX and the arrays itself.
c_library(
    name = "tracing",
    srcs = glob(["tracing/*.c"]) + glob(
        ["tracing/*.h"],
        exclude = ["tracing/tracing.h"],
    ),
    hdrs = ["tracing/tracing.h"],
    copts = ["-O3"],
    visibility = [
        "//src/driver:__pkg__",
        "//src/ptx:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":instructions",
        "//src/target",
        "//src/trace",
    ],
)

# The stand-in driver, as a table of functions for tessera_load.
c_library(
    name = "driver",
    srcs = ["driver.c"],
    hdrs = ["driver.h"],
    linkopts = ["-pthread"],
    visibility = [
        "//examples:__subpackages__",
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":instructions",
        "//src/runtime",
    ],
)

# The same, under the CUDA driver's own names.
c_library(
    name = "exports",
    srcs = [
        "driver.c",
        "driver.h",
    ],
    additional_linker_inputs = ["libcuda.map"],
    linkopts = [
        "-pthread",
        "-Wl,--version-script=$(location libcuda.map)",
        "-Wl,-soname,libcuda.so.1",
    ],
    local_defines = ["TES_EMU_EXPORT_DRIVER"],
    deps = [
        ":instructions",
        "//src/runtime",
    ],
    alwayslink = True,
)

# With its folder in LD_LIBRARY_PATH, a deployed program runs on the emulator unchanged.
c_binary(
    name = "libcuda.so.1",
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":exports"],
)
