load("//tests/harness:py_test.bzl", "jax_test")
load("//third_party:nvcc.bzl", "nvcc_ptx")

nvcc_ptx(
    name = "kernels_ptx",
    src = "kernels.cu",
    out = "kernels.ptx",
)

[
    jax_test(
        name = name,
        size = "small",
        timeout = "moderate",
        srcs = [
            "launches.py",
            name + ".py",
        ],
        data = [
            "kernels.cu",
            "kernels.ptx",
        ] + data,
    )
    for name, data in {
        "compile_test": [
            "//src/emulator:libcuda.so.1",
            "//src/runtime:tessera_cuda.h",
            "//src/runtime:tessera_runtime.c",
            "//src/runtime:tessera_runtime.h",
        ],
        "description_test": [],
        "proof_test": [
            "//examples/hopper:transpose.cu",
            "//examples/hopper:transpose.launch.json",
            "//examples/hopper:transpose.ptx",
        ],
        "run_test": [],
    }.items()
]
