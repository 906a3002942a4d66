load("//tests/harness:py_test.bzl", "jax_test")
load("//toolchain:c.bzl", "c_binary")

c_binary(
    name = "evaluate",
    testonly = True,
    srcs = ["evaluate.c"],
    deps = [
        "//src/pallas",
        "//src/symbolic/inputs",
        "//src/symbolic/terms",
    ],
)

[
    jax_test(
        name = "translation" + suffix + "_test",
        srcs = [
            "functions.py",
            "translation_test.py",
        ],
        cli = False,
        data = ["//src/python"],
        imports = ["src/python"],
        python = python,
        tags = tags,
        tools = {":evaluate": "EVALUATE"},
    )
    for suffix, python, tags in [
        ("", "//third_party:python", []),
        (
            "_newest_jax",
            "@tessera_jax_newest//:python",
            [
                "manual",
                "slow",
            ],
        ),
    ]
]
