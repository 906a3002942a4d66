load("//tests/harness:py_test.bzl", "jax_test")

HELPERS = [
    "changed_jax.py",
    "stage.py",
]

SLOW = [
    "manual",
    "slow",
]

jax_test(
    name = "boundary_test",
    srcs = ["boundary_test.py"],
    cli = False,
    data = [
        "//src/python",
        "//src/runtime:tessera_jax.py",
        "//src/testing:external.py",
    ],
)

[
    jax_test(
        name = name + "_test",
        srcs = HELPERS + ["moved_test.py"],
        data = ["//src/python"],
        env = {"EVERY_NAME": "1"} if tags else {},
        imports = ["src/python"],
        python = python,
        tags = tags,
    )
    for name, python, tags in [
        ("moved", "//third_party:python", []),
        ("moved_newest_jax", "@tessera_jax_newest//:python", SLOW),
    ]
]

jax_test(
    name = "versions_test",
    srcs = HELPERS + ["versions_test.py"],
    data = [
        "//docs",
        "//src/python",
        "//third_party:locks/jax.lock",
        "//third_party:locks/jax_newest.lock",
        "//third_party:locks/jax_oldest.lock",
    ],
    imports = ["src/python"],
)

# The files of //src/pallas:python are found through the link that a checkout has there.
jax_test(
    name = "path_checkout_test",
    srcs = HELPERS + ["path_test.py"],
    data = ["//src/pallas:python"],
    env = {"PACKAGE_FROM": "src/pallas"},
    imports = ["src/pallas"],
)

jax_test(
    name = "path_dist_test",
    srcs = HELPERS + ["path_test.py"],
    data = ["//:dist"],
    env = {"PACKAGE_FROM": "$(rootpath //:dist)"},
)
