# Tests build the samples in these pages.
exports_files(glob(["*.md"]))

filegroup(
    name = "docs",
    srcs = glob(["*.md"]),
    visibility = ["//tests:__subpackages__"],
)
