exports_files([
    ".clang-tidy",
    "MODULE.bazel",
])

alias(
    name = "tessera",
    actual = "//src/cli:tessera",
    visibility = ["//visibility:public"],
)
