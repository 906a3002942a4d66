load("//tests/harness:py_test.bzl", "jax_test")

# Each test runs on the pinned JAX, and in the slow tier on the newest.
[
    jax_test(
        name = name + suffix + "_test",
        srcs = [name + "_test.py"],
        data = [
            "exported.py",
            "format1.tsx",
            "//src/pallas:python",
            "//tests/corpus",
        ] + glob(["modules/*.mlir"]),
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/pallas"],
        python = python,
        tags = tags,
    )
    for suffix, python, tags, names in [
        (
            "",
            "//third_party:python",
            [],
            [
                "controls",
                "files",
                "fuzz",
                "programs",
                "shipped",
                "verdicts",
            ],
        ),
        (
            "_newest_jax",
            "@tessera_jax_newest//:python",
            [
                "manual",
                "slow",
            ],
            [
                "controls",
                "newer_features",
                "programs",
                "shipped",
                "verdicts",
            ],
        ),
    ]
    for name in names
]
