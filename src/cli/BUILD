load("//toolchain:c.bzl", "c_binary")

c_binary(
    name = "tessera",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    linkopts = [
        "-no-pie",  # relocating MLIR and LLVM would take a third of a small run
        "-Wl,-z,keep-text-section-prefix",  # gathers LLVM's static constructors on a few pages
        "-Wl,-rpath,$$ORIGIN/../lib",  # where //:dist puts the shared libraries
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//src/base",
        "//src/base:json",
        "//src/base:npy",
        "//src/cost",
        "//src/driver",
        "//src/package",
        "//src/package:archive",
        "//src/pallas",
        "//src/target",
        "//src/testing",
    ],
)
