"""The C rules, with this project's language standard and warnings."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")

visibility("//...")

_WARNINGS = ["-Wall", "-Wextra", "-Werror"]

def project_copts(srcs):
    """Returns the flags for `srcs`, which are all C or all C++."""
    if type(srcs) == "list" and [src for src in srcs if src.endswith(".cc")]:
        return ["-std=c++17"] + _WARNINGS
    return ["-std=c17", "-D_GNU_SOURCE="] + _WARNINGS

def c_library(name, srcs = [], copts = [], **kwargs):
    """A cc_library with the project's flags. C and C++ sources go in separate libraries."""
    cc_library(name = name, srcs = srcs, copts = project_copts(srcs) + copts, linkstatic = True, **kwargs)

def c_binary(name, srcs = [], copts = [], **kwargs):
    """A cc_binary with the project's flags."""
    cc_binary(name = name, srcs = srcs, copts = project_copts(srcs) + copts, **kwargs)

def _embedded_sources_impl(ctx):
    args = ctx.actions.args()
    args.add_all([ctx.attr.symbol, ctx.outputs.header, ctx.outputs.source])
    package = "/".join([part for part in [ctx.label.workspace_root, ctx.label.package] if part])
    for file in ctx.files.srcs:
        # A generated file is named as if it lay among the sources, not under bazel-out.
        path = file.path.removeprefix(file.root.path + "/")
        name = path.removeprefix(package + "/") if path.startswith(package + "/") else file.basename
        args.add_all([name.removeprefix(ctx.attr.strip_prefix), file])
    ctx.actions.run(
        executable = ctx.executable._embed,
        arguments = [args],
        inputs = ctx.files.srcs,
        outputs = [ctx.outputs.header, ctx.outputs.source],
        mnemonic = "CEmbed",
        use_default_shell_env = True,
    )

_embedded_sources = rule(
    implementation = _embedded_sources_impl,
    attrs = {
        "header": attr.output(),
        "source": attr.output(),
        "srcs": attr.label_list(allow_files = True),
        "strip_prefix": attr.string(),
        "symbol": attr.string(),
        "_embed": attr.label(default = ":embed.sh", allow_single_file = True, cfg = "exec", executable = True),
    },
)

def c_embed(name, srcs, symbol = None, strip_prefix = "", **kwargs):
    """A library that holds files, declared in the header PACKAGE/NAME.h.

    The header has `const tes_embedded_file_t SYMBOL[SYMBOL_count]`, in the order of `srcs`. Each
    entry has `name`, `data` (followed by a NUL) and `size`.

    Args:
      name: The library, and the stem of its header.
      srcs: The files. One is named by its path in this package, or else by its base name.
      symbol: The table's C name; by default tes_NAME.
      strip_prefix: Removed from the front of each name.
      **kwargs: Passed to the library.
    """
    _embedded_sources(
        name = name + "_sources",
        srcs = srcs,
        header = name + ".h",
        source = name + ".c",
        strip_prefix = strip_prefix,
        symbol = symbol or "tes_" + name,
        testonly = kwargs.get("testonly"),
    )
    c_library(name = name, srcs = [name + ".c"], hdrs = [name + ".h"], **kwargs)
