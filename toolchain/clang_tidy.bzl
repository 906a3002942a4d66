"""An aspect that runs clang-tidy on each C and C++ source, as a cached action. .ci/lint applies it."""

load(":clang.bzl", "CLANG_ATTRIBUTES", "clang_view")

def _clang_tidy_impl(target, ctx):
    view = clang_view(target, ctx)
    if not view:
        return []
    logs = []
    for src in view.sources:
        log = ctx.actions.declare_file("_tidy/%s/%s" % (ctx.label.name, src.short_path))
        ctx.actions.run_shell(
            # clang-tidy prints even when all is well, so its output is shown only if it fails.
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [log.path, ctx.executable._tidy.path, "--quiet", src.path, "--"] + view.flags,
            inputs = depset([ctx.file._config], transitive = [view.inputs]),
            tools = [ctx.executable._tidy, ctx.attr._files.files],
            outputs = [log],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + src.short_path,
        )
        logs.append(log)
    return [OutputGroupInfo(clang_tidy = depset(logs))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = CLANG_ATTRIBUTES | {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_files": attr.label(default = "@tessera_lint//:clang_tidy_files", cfg = "exec"),
        "_tidy": attr.label(
            default = "@tessera_lint//:bin/clang-tidy",
            allow_single_file = True,
            cfg = "exec",
            executable = True,
        ),
    },
)
