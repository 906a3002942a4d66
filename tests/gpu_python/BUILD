load("//tests/harness:py_test.bzl", "jax_test")

SLOW = [
    "manual",
    "slow",
]

HELPERS = ["exported.py"] + glob(["kernels/*.py"])

[
    jax_test(
        name = name + "_test",
        srcs = HELPERS + [name + "_test.py"],
        data = [
            "//docs",
            "//src/python",
        ],
        imports = ["src/python"],
        python = python,
        tags = tags,
    )
    for name, python, tags in [
        ("mosaic", "@tessera_jax_cuda//:python", SLOW),
        ("no_compiler", "//third_party:python", []),
        ("torch", "@tessera_torch//:python", SLOW),
        ("triton", "@tessera_triton//:python", SLOW),
    ]
]

exports_files([
    "exported.py",
    "kernels/triton_kernels.py",
])
