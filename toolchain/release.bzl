"""Tessera's own release: the archive, the wheel, and the command line with the pinned tools."""

load(":command.bzl", "outside_tools", "shell_quote")

visibility("//...")

_PLACED = attr.label_keyed_string_dict(
    doc = "Files, each with its path in the archive or a folder ending in a slash.",
    allow_files = True,
)

def _common_folder(files):
    """Returns the deepest folder that holds all of `files`, with a slash at its end."""
    folder = files[0].dirname
    for _ in folder.split("/"):
        if all([file.path.startswith(folder + "/") for file in files]):
            return folder + "/"
        folder = folder.rpartition("/")[0]
    return ""

def _place(placed):
    """Returns the files of `placed` by their paths in the archive. A tree keeps its sub-folders."""
    entries = {}
    for target, destination in placed.items():
        files = target.files.to_list()
        top = _common_folder(files)
        for file in files:
            below = file.path.removeprefix(top)
            entries[destination + (below if destination.endswith("/") else "")] = file
    return entries

def _names_and_paths(entries):
    return [word for name in sorted(entries) for word in [name, entries[name].path]]

def _archive_impl(ctx):
    entries = {file.short_path: file for file in ctx.files.srcs} | _place(ctx.attr.placed)
    ctx.actions.run(
        executable = ctx.executable._pack,
        arguments = [ctx.outputs.out.path] + _names_and_paths(entries),
        inputs = entries.values(),
        outputs = [ctx.outputs.out],
        mnemonic = "Archive",
    )

archive = rule(
    implementation = _archive_impl,
    doc = "A reproducible .tar.gz.",
    attrs = {
        "out": attr.output(doc = "The archive.", mandatory = True),
        "placed": _PLACED,
        "srcs": attr.label_list(doc = "Files that keep their path.", allow_files = True),
        "_pack": attr.label(default = "//src/package:pack", executable = True, cfg = "exec"),
    },
)

def _wheel_impl(ctx):
    entries = _place(ctx.attr.placed)
    python, strip = outside_tools(python = ctx.attr._python, strip = ctx.attr._strip).values()
    out = ctx.outputs.out
    ctx.actions.run(
        executable = python.file,
        arguments = ["-I", "-B", ctx.file._pack.path, strip.file.path, out.path] + _names_and_paths(entries),
        inputs = entries.values() + [ctx.file._pack],
        tools = depset(transitive = [python.files, strip.files]),
        outputs = [out],
        mnemonic = "Wheel",
    )

wheel = rule(
    implementation = _wheel_impl,
    doc = "A reproducible wheel. In `placed`, dist-info/ stands for its folder of metadata.",
    attrs = {
        "out": attr.output(doc = "NAME-VERSION-TAG.whl, which says all three.", mandatory = True),
        "placed": _PLACED,
        "_pack": attr.label(default = "//toolchain/wheel:pack.py", allow_single_file = True),
        "_python": attr.label(default = "//toolchain/wheel:python", cfg = "exec"),
        "_strip": attr.label(default = "//toolchain/wheel:strip", cfg = "exec"),
    },
)

# Bazel puts the runfiles beside the script, unless it is itself in another target's runfiles.
# `bazel run` starts there too, so the script goes back to the folder that the user was in.
_LAUNCHER = """#!/bin/sh
root=$(realpath -s "$0").runfiles
[ -d "$root" ] || root=${{RUNFILES_DIR:-$TEST_SRCDIR}}
root=$root/{workspace}
{settings}
cd "${{BUILD_WORKING_DIRECTORY:-.}}" && exec "$root"/{program} "$@"
"""

def _command_line_impl(ctx):
    tools = outside_tools(**{name: target for target, name in ctx.attr.tools.items()})
    settings = [
        'export {0}="${{{0}:-$root/{1}}}"'.format(name, tool.file.short_path)
        for name, tool in tools.items()
    ]
    script = ctx.actions.declare_file(ctx.label.name)
    text = _LAUNCHER.format(
        workspace = ctx.workspace_name,
        settings = "\n".join(settings),
        program = shell_quote(ctx.executable.program.short_path),
    )
    ctx.actions.write(script, text, is_executable = True)
    files = depset([ctx.executable.program], transitive = [tool.files for tool in tools.values()])
    runfiles = ctx.runfiles(transitive_files = files).merge(ctx.attr.program.default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

command_line = rule(
    implementation = _command_line_impl,
    doc = "Runs `program` in the caller's folder, with each $TESSERA_TOOL that is unset pinned.",
    attrs = {
        "program": attr.label(doc = "The command line.", executable = True, cfg = "target"),
        "tools": attr.label_keyed_string_dict(doc = "Programs, each with its TOOL."),
    },
    executable = True,
)
