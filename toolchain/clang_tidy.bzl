"""An aspect that runs clang-tidy on each C and C++ source, as a cached action."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _flags(ctx, contexts):
    root = ctx.attr._compiler.label.workspace_root
    args = ctx.actions.args()
    args.add_all(["--target=x86_64-conda-linux-gnu", "--gcc-toolchain=" + root])
    args.add("--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % root)
    args.add_all([flag for flag in ctx.rule.attr.copts if flag.startswith(("-std", "-D", "-m"))])
    for context in contexts:
        args.add_all(context.defines, format_each = "-D%s")
        args.add_all(context.local_defines, format_each = "-D%s")
        args.add_all(context.includes, format_each = "-I%s")
        args.add_all(context.quote_includes, before_each = "-iquote")
        args.add_all(context.system_includes, before_each = "-isystem")
    return args

def _clang_tidy_impl(target, ctx):
    if not ctx.rule.kind.startswith("cc_") or CcInfo not in target:
        return []
    private = getattr(ctx.rule.attr, "implementation_deps", [])
    contexts = [library[CcInfo].compilation_context for library in [target] + private]
    inputs = depset(
        ctx.rule.files.srcs + [ctx.file._config],
        transitive = [c.headers for c in contexts] + [ctx.attr._compiler.files, ctx.attr._files.files],
    )
    stamps = []
    for src in ctx.rule.files.srcs:
        if not src.is_source or src.extension not in ["c", "cc"]:
            continue
        stamp = ctx.actions.declare_file("_tidy/%s/%s" % (ctx.label.name, src.short_path))
        ctx.actions.run_shell(
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [stamp.path, ctx.file._tidy.path, "--quiet", src.path, "--", _flags(ctx, contexts)],
            inputs = inputs,
            tools = [ctx.file._tidy],
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + src.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        # clang finds the C++ headers only beside the start files, which are the linker's.
        "_compiler": attr.label(default = "@tessera_cc//:files"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_files": attr.label(default = "@tessera_lint//:clang_tidy_files"),
        "_tidy": attr.label(default = "@tessera_lint//:bin/clang-tidy", allow_single_file = True),
    },
)
