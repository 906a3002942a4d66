load("//toolchain:c.bzl", "c_library")
load(":chips.bzl", "chip_rows")

exports_files(["chips.bzl"])

chip_rows(
    name = "chip_rows",
    out = "chips.inc",
    json_out = "json_rows.inc",
)

c_library(
    name = "target",
    srcs = [
        "chip.c",
        "chips.inc",
        "json_row.c",
        "json_rows.inc",
        "register_pool.c",
        "tiles.c",
    ],
    hdrs = [
        "chip.h",
        "json_row.h",
        "register_pool.h",
        "tiles.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = ["//src/base"],
)
