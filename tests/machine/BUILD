load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name + "_test",
        srcs = [
            "kernels.py",
            name + "_test.py",
        ],
        data = ["//src/python"],
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/python"],
    )
    for name in [
        "idioms",
        "tiles",
        "unwritten",
        "waivers",
    ]
]
