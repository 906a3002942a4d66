load("//tests/harness:py_test.bzl", "jax_test")

# Each test runs on the pinned JAX, and in the slow tier on the newest.
[
    jax_test(
        name = name + suffix + "_test",
        srcs = [
            "programs.py",
            name + "_test.py",
        ],
        data = ["//src/python"],
        env = {"JAX_NUM_CPU_DEVICES": "8"},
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
        "devices",
        "nans",
        "prints",
    ]
]
