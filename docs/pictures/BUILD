# A test holds each picture to the report that it shows.
exports_files(
    glob(["*.svg"]),
    visibility = ["//tests:__subpackages__"],
)
