load("//tests/harness:py_test.bzl", "jax_test")

filegroup(
    name = "corpus",
    srcs = glob([
        "*_a.py",
        "*_b.py",
        "*_c.py",
        "*.npy",
    ]) + ["cases.tsv"],
    visibility = ["//tests:__subpackages__"],
)

jax_test(
    name = "corpus_test",
    srcs = ["corpus_test.py"],
    data = [":corpus"],
)

jax_test(
    name = "corpus_newest_jax_test",
    srcs = ["corpus_test.py"],
    data = [":corpus"],
    python = "@tessera_jax_newest//:python",
    tags = [
        "manual",
        "slow",
    ],
)
