load("//tests/harness:py_test.bzl", "jax_test")

SLOW = [
    "manual",
    "slow",
]

# Only the pinned JAX's environment lacks xdist.
[
    jax_test(
        name = part + suffix + "_test",
        srcs = [
            "kernels.py",
            part + "_test.py",
        ],
        args = [] if tags else [
            "-k",
            "'not xdist'",
        ],
        data = [
            "//docs",
            "//src/python",
        ],
        imports = ["src/python"],
        python = python,
        tags = tags,
    )
    for part in [
        "plugin",
        "production",
        "requires",
        "target",
    ]
    for suffix, python, tags in [
        ("", "//third_party:python", []),
        ("_oldest_jax", "@tessera_jax_oldest//:python", SLOW),
        ("_newest_jax", "@tessera_jax_newest//:python", SLOW),
    ]
]
