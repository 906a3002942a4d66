load("//tests/harness:py_test.bzl", "jax_test")

SOURCES = glob(["kernels/*"]) + [
    "//examples:matmul.tes",
    "//examples/tpu:sources",
]

[
    jax_test(
        name = name,
        srcs = [
            "conftest.py",
            "mock_libtpu.py",
            "reports.py",
            name + ".py",
        ],
        data = SOURCES,
    )
    for name in [
        "cost_test",
        "tune_test",
    ]
]

jax_test(
    name = "card_test",
    srcs = ["card_test.py"],
    data = SOURCES,
    tags = [
        "manual",
        "slow",
    ],
    tools = {
        "//src/emulator:libcuda.so.1": "LIBCUDA",
        "//tests/hardware/mock_card:libcuda.so.1": "MOCK_CARD",
    },
)

jax_test(
    name = "libtpu_test",
    srcs = [
        "libtpu_test.py",
        "reports.py",
    ],
    data = SOURCES,
    python = "@tessera_libtpu//:python",
    tags = [
        "block-network",
        "manual",
        "slow",
    ],
)

exports_files(
    ["reports.py"],
    visibility = ["//tests/benchmarks:__pkg__"],
)
