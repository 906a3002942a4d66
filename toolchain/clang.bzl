"""How a clang tool reads a C or C++ target: what clang_tidy.bzl and compile_commands.bzl share.

The build itself uses gcc, so these are not its command lines. They give clang the same headers,
macros and language standard, and leave out the options that only gcc has.
"""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("private")

# clang finds the C++ headers only beside the start files, which are the linker's.
CLANG_ATTRIBUTES = {"_compiler": attr.label(default = "@tessera_cc//:files")}

def clang_view(target, ctx):
    """Describes the target that an aspect with CLANG_ATTRIBUTES visits.

    Args:
      target: The target.
      ctx: The aspect's context.

    Returns:
      None unless it has C or C++ files that are not generated. Else a struct of those `sources`,
      clang's `flags` for them, with paths from the execution root, and the `inputs` that they read.
    """
    if not ctx.rule.kind.startswith("cc_") or CcInfo not in target:
        return None
    files = getattr(ctx.rule.files, "srcs", [])
    sources = [file for file in files if file.is_source and file.extension in ["c", "cc"]]
    if not sources:
        return None

    root = ctx.attr._compiler.label.workspace_root
    flags = [
        "--target=x86_64-conda-linux-gnu",
        "--gcc-toolchain=" + root,
        "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % root,
    ] + [flag for flag in ctx.rule.attr.copts if flag.startswith(("-std", "-D", "-m"))]

    # A target's own context leaves out its `implementation_deps`, since it is for its dependents.
    private = getattr(ctx.rule.attr, "implementation_deps", [])
    contexts = [library[CcInfo].compilation_context for library in [target] + private]
    for context in contexts:
        flags += ["-D" + define for define in context.defines.to_list() + context.local_defines.to_list()]
        for option, folders in [("-I", context.includes), ("-iquote", context.quote_includes), ("-isystem", context.system_includes)]:
            flags += [word for folder in folders.to_list() for word in [option, folder]]
    inputs = depset(files, transitive = [context.headers for context in contexts] + [ctx.attr._compiler.files])
    return struct(sources = sources, flags = flags, inputs = inputs)
