load("//tests/harness:py_test.bzl", "jax_test")

# What reports call things depends on JAX's internals, so the slow tier runs the newest JAX too.
[
    jax_test(
        name = name + suffix + "_test",
        srcs = [
            name + "_test.py",
            "proving.py",
        ],
        data = ["//src/python"],
        env = {"JAX_NUM_CPU_DEVICES": "2"},
        imports = ["src/python"],
        python = python,
        tags = tags,
    )
    for suffix, python, tags in [
        (
            "",
            "//third_party:python",
            [],
        ),
        (
            "_newest_jax",
            "@tessera_jax_newest//:python",
            [
                "manual",
                "slow",
            ],
        ),
    ]
    for name in [
        "indices",
        "names",
        "waivers",
    ]
]
