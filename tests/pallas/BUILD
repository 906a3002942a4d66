load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = src.removesuffix(".py"),
        srcs = [src],
        data = [
            "format1.tsx",
            "//src/pallas:python",
            "//tests/corpus",
        ],
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/pallas"],
    )
    for src in glob(["*_test.py"])
]
