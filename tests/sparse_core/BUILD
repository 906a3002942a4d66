load("//tests/harness:py_test.bzl", "jax_test")

# Each test runs on the pinned JAX, and in the slow tier on the newest.
[
    jax_test(
        name = source.removesuffix("_test.py") + suffix + "_test",
        srcs = [source] + glob(
            ["*.py"],
            exclude = ["*_test.py"],
        ),
        data = ["//src/python"],
        env = {"JAX_NUM_CPU_DEVICES": "4"},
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
    for source in glob(["*_test.py"])
]
