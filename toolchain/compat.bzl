"""The repository that lets one set of rules serve Bazel 7 and later.

A .bzl file that names a global which its Bazel lacks does not load, even if that line never runs.
So such a name is written only into a file that is generated for the Bazel in use.
"""

visibility("private")

_BUILD = """filegroup(name = "globals", srcs = ["globals.bzl"], visibility = ["//visibility:public"])\n"""

def _compat_impl(repository_ctx):
    is_bazel_7 = native.bazel_version.startswith("7.")
    repository_ctx.file("globals.bzl", "symbolic_macro = %s\n" % ("None" if is_bazel_7 else "macro"))
    repository_ctx.file("BUILD.bazel", _BUILD)

compat = repository_rule(
    implementation = _compat_impl,
    doc = "Its globals.bzl defines `symbolic_macro`: Bazel's macro(), or None.",
    local = True,  # Written again by every new server, which may be another Bazel.
)
