load("//tests/harness:py_test.bzl", "jax_test")

genrule(
    name = "kernels_ptx",
    srcs = ["kernels.cu"],
    outs = ["kernels.ptx"],
    cmd = "$(execpath //third_party:nvcc) -ccbin $(execpath //third_party:cc) " +
          "-arch=sm_90a -ptx -lineinfo -o - $< | sed \"s|$$PWD/||\" > $@",
    tools = [
        "//third_party:cc",
        "//third_party:cc_files",
        "//third_party:nvcc",
        "//third_party:nvcc_files",
    ],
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
