"""The repository that lets one set of rules serve Bazel 7 and later.

A .bzl file that names a global which its Bazel lacks does not load, even if that line never runs.
So such a name is written only into a file that is generated for the Bazel in use.
"""

visibility("private")

_BUILD = """filegroup(name = "globals", srcs = %r, visibility = ["//visibility:public"])\n"""

# On Bazel 7, the libraries of rules_python have the built-in PyInfo as well as their own.
_BAZEL_7 = """symbolic_macro = None
PythonInfo = PyInfo
"""

_LATER = """load("@rules_python//python:py_info.bzl", "PyInfo")

symbolic_macro = macro
PythonInfo = PyInfo
"""

def _compat_impl(repository_ctx):
    is_bazel_7 = native.bazel_version.startswith("7.")
    repository_ctx.file("globals.bzl", _BAZEL_7 if is_bazel_7 else _LATER)
    loaded = [] if is_bazel_7 else ["@rules_python//python:py_info_bzl"]
    repository_ctx.file("BUILD.bazel", _BUILD % (["globals.bzl"] + loaded))

compat = repository_rule(
    implementation = _compat_impl,
    doc = "Its globals.bzl defines `symbolic_macro`, which is Bazel's macro() or None, and `PythonInfo`, which is PyInfo.",
    local = True,  # Written again by every new server, which may be another Bazel.
)
