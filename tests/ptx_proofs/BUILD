load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name,
        size = "small",
        timeout = "moderate",
        srcs = [
            "bodies.py",
            "schedules.py",
            name + ".py",
        ],
        data = ["//tests/emulator:pipeline.ptx"],
    )
    for name in [
        "agreement_test",
        "damage_test",
        "ordering_test",
        "values_test",
    ]
]

jax_test(
    name = "cute_test",
    srcs = ["cute_test.py"],
    data = [
        "//tests/emulator:cute_kernels.py",
        "//tests/emulator:stand_in.py",
    ],
    env = {"CUTE_DSL_DISABLE_FILE_CACHING": "1"},
    python = "@tessera_triton//:python",
    tags = [
        "manual",
        "slow",
    ],
)

exports_files(["shipped.py"])

[
    jax_test(
        name = name,
        srcs = [
            "mutants.py",
            name + ".py",
        ],
        data = [
            kernels,
            "//tests/gpu_python:exported.py",
        ],
        python = python,
        tags = [
            "manual",
            "slow",
        ],
    )
    for name, kernels, python in [
        ("mosaic_mutation_test", "shipped.py", "@tessera_jax_cuda//:python"),
        ("triton_mutation_test", "//tests/gpu_python:kernels/triton_kernels.py", "@tessera_triton//:python"),
    ]
]
