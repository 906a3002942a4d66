load("//rules:defs.bzl", "tessera_kernel", "tessera_matrix", "tessera_package", "tessera_pytest", "tessera_test")
load("//tests/harness:py_test.bzl", "jax_test")

package(default_visibility = ["//visibility:public"])

exports_files([
    "matmul.tes",
    "race.tes",
    "references.py",
])

# One portable source, for a TPU and for Hopper.
tessera_kernel(
    name = "matmul",
    src = "matmul.tes",
    params = {
        "K": "4096",
        "M": "4096",
        "N": "4096",
    },
    targets = [
        "tpu_v5e",
        "gpu_h100",
    ],
)

tessera_test(
    name = "matmul_test",
    kernel = ":matmul",
    params = {
        "K": "1024",
        "M": "256",
        "N": "512",
    },
    reference = "matmul_reference.c",
)

# Two Pallas kernels from JAX itself.
tessera_kernel(
    name = "pallas_matmul",
    src = "pallas/matmul.py",
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "pallas_matmul_test",
    kernel = ":pallas_matmul",
    params = {
        "BLOCK": "128",
        "K": "512",
        "M": "256",
        "N": "384",
    },
    reference = "references.py",
    reference_function = "matmul",
)

tessera_kernel(
    name = "pallas_all_gather",
    src = "pallas/all_gather.py",
    devices = 4,
    # All its hops land on one semaphore, which is a race if they may overtake each other.
    dma_order = "route",
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "pallas_all_gather_test",
    kernel = ":pallas_all_gather",
    reference = "references.py",
    reference_function = "replicated_gather",
)

# An ordinary test of a Pallas kernel, which knows nothing of Tessera.
tessera_pytest(
    name = "pallas_pytest",
    size = "small",
    srcs = ["pallas/matmul_test.py"],
    targets = ["tpu_v5e"],
    deps = ["pallas/matmul.py"],
)

# Fails to build, on purpose.
tessera_kernel(
    name = "race",
    src = "race.tes",
    tags = ["manual"],
    targets = ["tpu_v5e"],
)

jax_test(
    name = "race_test",
    size = "small",
    srcs = ["race_test.py"],
    data = ["race.tes"],
)

RELEASED_TESTS = [
    ":matmul_test",
    ":pallas_all_gather_test",
    ":pallas_matmul_test",
    "//examples/tpu:all_gather_test",
]

tessera_package(
    name = "release",
    kernels = [
        ":matmul",
        ":pallas_all_gather",
        ":pallas_matmul",
        "//examples/tpu:all_gather",
    ],
    tests = RELEASED_TESTS,
)

tessera_matrix(
    name = "matrix",
    tests = RELEASED_TESTS,
)
