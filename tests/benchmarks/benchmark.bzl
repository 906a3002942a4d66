"""A benchmark that is a Python script, for `bazel run`."""

_TOOLS = {
    Label("//src/cli:tessera"): "TESSERA",
    Label("//src/verify:pan"): "TESSERA_PAN",
    Label("//third_party:cc"): "TESSERA_CC",
    Label("//third_party:ptxas"): "TESSERA_PTXAS",
    Label("//third_party:spin"): "TESSERA_SPIN",
}

def _py_benchmark_impl(ctx):
    python = '"$PWD/%s"' % ctx.file.python.short_path
    lines = ["#!/bin/sh", "export JAX_PLATFORMS=cpu TESSERA_PYTHON=" + python]
    for target, name in ctx.attr._tools.items():
        program = target.files_to_run.executable or target.files.to_list()[0]
        lines.append('export %s="$PWD/%s"' % (name, program.short_path))
    lines.append('exec %s -s -B "$PWD/%s" "$@"\n' % (python, ctx.file.src.short_path))
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(launcher, "\n".join(lines), is_executable = True)

    needed = ctx.attr.data + ctx.attr._tools.keys() + [ctx.attr.python]
    runfiles = ctx.runfiles(
        [ctx.file.src],
        transitive_files = depset(transitive = [target.files for target in needed]),
    ).merge_all([target.default_runfiles for target in needed])
    return [DefaultInfo(executable = launcher, runfiles = runfiles)]

py_benchmark = rule(
    implementation = _py_benchmark_impl,
    doc = "Runs a script in the root of its runfiles, with $TESSERA and the variables of its tools.",
    executable = True,
    attrs = {
        "data": attr.label_list(doc = "Files that the script reads.", allow_files = True),
        "python": attr.label(
            doc = "An interpreter, with its files as runfiles.",
            default = "//third_party:python",
            allow_single_file = True,
        ),
        "src": attr.label(doc = "The script.", allow_single_file = [".py"], mandatory = True),
        "_tools": attr.label_keyed_string_dict(default = _TOOLS, allow_files = True),
    },
)
