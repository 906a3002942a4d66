exports_files(["MODULE.bazel"])

alias(
    name = "tessera",
    actual = "//src/cli:tessera",
    visibility = ["//visibility:public"],
)
