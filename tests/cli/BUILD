load("//tests/harness:py_test.bzl", "jax_test")

jax_test(
    name = "large_inputs_test",
    size = "small",
    srcs = ["large_inputs_test.py"],
)

jax_test(
    name = "interrupt_test",
    size = "small",
    srcs = ["interrupt_test.py"],
    data = [
        "//examples:matmul.tes",
        "//examples:race.tes",
    ],
)

[
    jax_test(
        name = name,
        srcs = [name + ".py"],
    )
    for name in [
        "counterexample_test",
        "failures_test",
        "names_test",
        "strict_test",
        "sweep_test",
        "test_command_test",
    ]
]

jax_test(
    name = "target_test",
    srcs = ["target_test.py"],
    data = ["//src/python"],
    imports = ["src/python"],
)
