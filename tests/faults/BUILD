load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name + "_test",
        srcs = [
            name + "_test.py",
            "tables.py",
        ],
        data = [
            "cases.tsv",
            "//src/pallas:python",
            "//tests/corpus",
        ] + glob(["cases/**"]),
        env = {"JAX_NUM_CPU_DEVICES": "5"},
        imports = ["src/pallas"],
    )
    for name in [
        "changes",
        "values",
        "verdicts",
    ]
]
