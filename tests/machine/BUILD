load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name + "_test",
        srcs = [
            "kernels.py",
            name + "_test.py",
        ],
        data = ["//src/pallas:python"],
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/pallas"],
    )
    for name in [
        "idioms",
        "tiles",
        "unwritten",
        "waivers",
    ]
]
