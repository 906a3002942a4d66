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
            "//src/python",
            "//tests/corpus",
        ] + glob(["cases/**"]),
        env = {"JAX_NUM_CPU_DEVICES": "5"},
        imports = ["src/python"],
    )
    for name in [
        "changes",
        "values",
        "verdicts",
    ]
]

filegroup(
    name = "table",
    srcs = ["cases.tsv"] + glob(["cases/**"]),
    visibility = ["//tests/hopper:__pkg__"],
)
