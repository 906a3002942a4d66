# src/target in //:dist, which holds only the table of chips.
exports_files(["chips.bzl"])
