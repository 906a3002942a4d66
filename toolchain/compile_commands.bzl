"""An aspect that writes a target's entries of compile_commands.json, for compile_commands.sh to join.

Its output group also holds what the sources read, so building it generates their headers.
"""

load(":clang.bzl", "CLANG_ATTRIBUTES", "clang_view")

def _compile_commands_impl(target, ctx):
    view = clang_view(target, ctx)
    entries = [
        {"directory": "@CHECKOUT@", "file": src.path, "arguments": ["clang"] + view.flags + ["-c", src.path]}
        for src in (view.sources if view else [])
    ]
    part = ctx.actions.declare_file(ctx.label.name + ".compile_commands")
    ctx.actions.write(part, "".join([json.encode(entry) + "\n" for entry in entries]))
    return [OutputGroupInfo(compile_commands = depset([part], transitive = [view.inputs] if view else []))]

compile_commands = aspect(implementation = _compile_commands_impl, attrs = CLANG_ATTRIBUTES)
