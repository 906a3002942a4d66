load("//tests/harness:py_test.bzl", "jax_test")

filegroup(
    name = "kernels",
    srcs = glob(["kernels/*.py"]),
    visibility = ["//tests/benchmarks:__pkg__"],
)

[
    jax_test(
        name = name + "_test",
        srcs = [
            "tes_kernel.py",
            name + "_test.py",
        ],
    )
    for name in [
        "proof",
        "samples",
    ]
]

jax_test(
    name = "pallas_test",
    srcs = ["pallas_test.py"],
    data = [":kernels"],
)

jax_test(
    name = "agreement_test",
    timeout = "long",
    srcs = [
        "agreement_test.py",
        "generator.py",
        "pallas_programs.py",
        "tes_programs.py",
    ],
    data = ["//src/python"],
    imports = ["src/python"],
)
