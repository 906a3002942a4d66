load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

package(default_visibility = ["//:__subpackages__"])

_SHIPPED = [
    "tessera_cuda.h",
    "tessera_ffi_function.h",
    "tessera_ffi.py",
    "tessera_jax.py",
    "tessera_jax_gpu.py",
    "tessera_runtime.c",
    "tessera_runtime.h",
    "tessera_torch.py",
]

exports_files(_SHIPPED)

# What a package has in runtime/.
filegroup(
    name = "shipped",
    srcs = _SHIPPED,
)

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
