load("//tests/harness:py_test.bzl", "jax_test")

[
    jax_test(
        name = name,
        size = "small",
        timeout = "moderate",
        srcs = [
            "bodies.py",
            "schedules.py",
            name + ".py",
        ],
    )
    for name in [
        "agreement_test",
        "ordering_test",
        "values_test",
    ]
]
