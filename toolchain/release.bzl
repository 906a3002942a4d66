"""Tessera's own release: the archive, and the command line with the pinned tools."""

load(":command.bzl", "outside_tools", "shell_quote")

visibility("//...")

def _archive_impl(ctx):
    entries = {file.short_path: file for file in ctx.files.srcs}
    for target, destination in ctx.attr.placed.items():
        files = target.files.to_list()

        # A tree keeps its sub-folders, from the folder of its topmost file down.
        top = min([file.dirname for file in files], key = len)
        for file in files:
            below = file.path.removeprefix(top + "/")
            entries[destination + (below if destination.endswith("/") else "")] = file
    ctx.actions.run(
        executable = ctx.executable._pack,
        arguments = [ctx.outputs.out.path] +
                    [word for name in sorted(entries) for word in [name, entries[name].path]],
        inputs = entries.values(),
        outputs = [ctx.outputs.out],
        mnemonic = "Archive",
    )

archive = rule(
    implementation = _archive_impl,
    doc = "A reproducible .tar.gz.",
    attrs = {
        "out": attr.output(doc = "The archive.", mandatory = True),
        "placed": attr.label_keyed_string_dict(
            doc = "Files, each with its path in the archive or a folder ending in a slash.",
            allow_files = True,
        ),
        "srcs": attr.label_list(doc = "Files that keep their path.", allow_files = True),
        "_pack": attr.label(default = "//src/package:pack", executable = True, cfg = "exec"),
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
