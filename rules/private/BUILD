filegroup(
    name = "files",
    srcs = glob(["*"]),
    visibility = ["//rules:__pkg__"],
)
