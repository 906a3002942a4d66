load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name + "_test",
        srcs = [
            "kernels.py",
            "modules.py",
            name + "_test.py",
        ],
        data = ["//src/python"],
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/python"],
    )
    for name in [
        "from_jax",
        "idioms",
        "mxu",
        "newer_ops",
        "tiles",
        "unwritten",
        "waivers",
    ]
]

jax_test(
    name = "from_jax_newest_jax_test",
    srcs = [
        "from_jax_test.py",
        "kernels.py",
    ],
    data = ["//src/python"],
    imports = ["src/python"],
    python = "@tessera_jax_newest//:python",
    tags = [
        "manual",
        "slow",
    ],
)
