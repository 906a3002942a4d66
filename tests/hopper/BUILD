load("//tests/harness:py_test.bzl", "jax_test")

exports_files(
    [
        "triton_gemm.py",
        "wgmma_sweep.tes",
    ],
    visibility = ["//tests:__subpackages__"],
)

_EXAMPLES = [
    "//examples:matmul.tes",
    "//examples/hopper:sources",
]

[
    jax_test(
        name = name,
        size = "small",
        timeout = "moderate",
        srcs = [
            "kernels.py",
            name + ".py",
        ],
        data = _EXAMPLES + ["//src/runtime:tessera_runtime.h"],
    )
    for name in [
        "errors_test",
        "explicit_test",
        "faults_test",
        "fp8_test",
        "grid_test",
        "overlap_test",
        "portable_test",
        "products_test",
        "registers_test",
        "scope_test",
        "tiles_test",
    ]
]

jax_test(
    name = "sweep_test",
    size = "medium",
    srcs = [
        "kernels.py",
        "sweep_test.py",
    ],
    data = ["wgmma_sweep.tes"],
    tags = [
        "manual",
        "slow",
    ],
)

jax_test(
    name = "gates_test",
    size = "medium",
    srcs = [
        "gates_test.py",
        "triton_gemm.py",
    ],
    data = _EXAMPLES,
    python = "@tessera_triton//:python",
    tags = [
        "manual",
        "slow",
    ],
    tools = {"//third_party:nvdisasm": "NVDISASM"},
)

jax_test(
    name = "header_test",
    size = "small",
    timeout = "moderate",
    srcs = [
        "header_test.py",
        "kernels.py",
    ],
    data = [
        "//src/emulator:libcuda.so.1",
        "//src/runtime:tessera_cuda.h",
        "//src/runtime:tessera_runtime.c",
        "//src/runtime:tessera_runtime.h",
    ],
)

jax_test(
    name = "final_ptx_test",
    size = "small",
    timeout = "moderate",
    srcs = [
        "final_ptx_test.py",
        "kernels.py",
    ],
    # For their kernels.
    data = _EXAMPLES + [
        "explicit_test.py",
        "faults_test.py",
        "registers_test.py",
        "scope_test.py",
        "//tests/faults:table",
    ],
)
