exports_files(glob(["*.sh"]))

filegroup(
    name = "files",
    srcs = glob(["*"]),
    visibility = ["//rules:__pkg__"],
)
