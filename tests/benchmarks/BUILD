load("//rules:defs.bzl", "tessera_kernel")
load("//toolchain:c.bzl", "c_binary")
load(":benchmark.bzl", "py_benchmark")

py_benchmark(
    name = "verifier",
    src = "verifier.py",
    data = [
        "indirect_kernels.py",
        "//examples/tpu:sources",
        "//tests/corpus",
        "//tests/verify:kernels",
    ],
    tags = ["manual"],
)

py_benchmark(
    name = "full_size",
    src = "full_size.py",
    data = [
        "checkout.py",
        "fused_moe.py",
        "verifier.py",
        "//examples:matmul.tes",
        "//examples/hopper:flash_attention.tes",
        "//examples/tpu:sources",
        "//tests/scale:kernels",
        "//tests/verify:kernels",
    ],
    python = "@tessera_jax_newest//:python",
    tags = ["manual"],
)

py_benchmark(
    name = "valid_inputs",
    src = "valid_inputs.py",
    data = [
        "checkout.py",
        "ragged_attention_v3.py",
        "verifier.py",
        "//tests/valid_inputs:kernels",
    ],
    python = "@tessera_jax_newest//:python",
    tags = ["manual"],
)

py_benchmark(
    name = "tpu_compile",
    src = "tpu_compile.py",
    data = [
        "//examples:matmul.tes",
        "//examples/tpu:sources",
    ],
    tags = ["manual"],
)

py_benchmark(
    name = "tpu_bundles",
    src = "tpu_bundles.py",
    data = [
        "tpu_rivals.py",
        "//examples:matmul.tes",
        "//examples/tpu:sources",
        "//tests/cost:reports.py",
        "//tests/harness:cli.py",
    ],
    python = "@tessera_libtpu//:python",
    tags = ["manual"],
)

py_benchmark(
    name = "simulator",
    src = "simulator.py",
    data = [
        "simulator_kernels.py",
        "//tests/corpus",
    ],
    tags = ["manual"],
)

py_benchmark(
    name = "plugin",
    src = "plugin.py",
    data = [
        "plugin_cases.py",
        "//src/python",
    ],
    tags = ["manual"],
)

py_benchmark(
    name = "hopper_compile",
    src = "hopper_compile.py",
    data = [
        "//examples:matmul.tes",
        "//tests/hopper:triton_gemm.py",
    ],
    python = "@tessera_triton//:python",
    tags = ["manual"],
)

py_benchmark(
    name = "gpu",
    src = "gpu.py",
    data = [
        "simulator.py",
        "//tests/ptx_proofs:shipped.py",
    ],
    python = "@tessera_jax_cuda//:python",
    tags = ["manual"],
)

tessera_kernel(
    name = "emulated_gemm",
    src = "//examples:matmul.tes",
    params = {size: "512" for size in "MNK".elems()} | {
        "BM": "128",
        "BN": "256",
        "BK": "64",
    },
    tags = ["manual"],
    targets = ["gpu_h100"],
    verify = False,
)

c_binary(
    name = "emulator",
    srcs = ["emulator.c"],
    tags = ["manual"],
    deps = [
        ":emulated_gemm",
        "//src/emulator:driver",
        "//tests/hardware:trial",
    ],
)
