# What //:wheel is made with. The root package names no repository that other modules lack.
package(default_visibility = ["//:__pkg__"])

exports_files([
    "METADATA",
    "NOTICE",
    "_tessera_command.py",
    "entry_points.txt",
    "pack.py",
])

alias(
    name = "python",
    actual = "@tessera_wheel//:python",
)

filegroup(
    name = "strip",
    srcs = ["@tessera_cc//:bin/x86_64-conda-linux-gnu-strip"],
    data = ["//third_party:cc_files"],
)

alias(
    name = "tcc",
    actual = "@tessera_tcc//:files",
)

alias(
    name = "tcc_licenses",
    actual = "@tessera_tcc//:licenses",
)
