load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "jax_test", "pytest_test")
load("//toolchain:c.bzl", "c_binary", "c_embed", "c_library")

c_binary(
    name = "libmisread.so",
    testonly = True,
    srcs = ["misreadings.c"],
    linkopts = ["-Wl,--wrap=tes_emu_" + name for name in [
        "decode_matrix",
        "fragment_place",
        "map_swizzle",
        "matrix_address",
        "swizzle",
        "tf32_place",
        "tile_place",
    ]],
    linkshared = True,
    deps = [
        "//src/emulator:core",
        "//src/emulator:exports",
    ],
)

filegroup(
    name = "calibration",
    srcs = [
        "calibration_test.py",
        "cute_kernels.py",
        "stand_in.py",
        "triton_kernels.py",
    ],
    visibility = ["//tests/hardware:__pkg__"],
)

pytest_test(
    name = "calibration_test",
    srcs = [":calibration"],
    env = {"CUTE_DSL_DISABLE_FILE_CACHING": "1"},
    python = "@tessera_triton//:python",
    tags = [
        "manual",
        "slow",
    ],
    tools = {
        ":libmisread.so": "MISREAD_LIBCUDA",
        "//src/emulator:libcuda.so.1": "LIBCUDA",
    },
)

exports_files([
    "cute_kernels.py",
    "pipeline.ptx",
    "stand_in.py",
])

c_embed(
    name = "pipeline",
    testonly = True,
    srcs = ["pipeline.ptx"],
)

c_embed(
    name = "medley",
    testonly = True,
    srcs = ["medley.ptx"],
)

c_library(
    name = "rig",
    testonly = True,
    srcs = ["rig.c"],
    hdrs = ["rig.h"],
    deps = [
        ":pipeline",
        "//src/base",
        "//src/emulator:driver",
        "//src/runtime",
    ],
)

c_test(
    name = "emulator_test",
    srcs = [
        "driver_test.c",
        "faults_test.c",
        "instructions_test.c",
        "reader_test.c",
    ],
    data = ["//src/emulator:libcuda.so.1"],
    linkopts = ["-rdynamic"],  # under --config=asan, the library uses this program's sanitizers
    deps = [
        ":rig",
        "//src/emulator:instructions",
    ],
)

c_test(
    name = "fuzz_test",
    srcs = ["fuzz_test.c"],
    deps = [
        ":medley",
        ":rig",
        "//src/emulator:instructions",
    ],
)

jax_test(
    name = "agreement_test",
    srcs = [
        "agreement_test.py",
        "programs.py",
    ],
)
