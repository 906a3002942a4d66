load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

package(default_visibility = ["//:__subpackages__"])

exports_files([
    "tessera_cuda.h",
    "tessera_jax.py",
    "tessera_runtime.c",
    "tessera_runtime.h",
])

c_library(
    name = "runtime",
    srcs = ["tessera_runtime.c"],
    hdrs = [
        "tessera_cuda.h",
        "tessera_runtime.h",
    ],
    includes = ["."],
    linkopts = ["-ldl"],
)

c_test(
    name = "runtime_test",
    srcs = ["tessera_runtime_test.c"],
    linkopts = ["-Wl,--wrap=malloc,--wrap=calloc"],
    deps = [
        ":runtime",
        "//third_party:cuda_headers",
    ],
)
