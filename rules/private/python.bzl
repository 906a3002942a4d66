"""tessera_python: a script that starts the user's interpreter with the user's packages."""

load("@tessera_compat//:globals.bzl", "PythonInfo")
load("//toolchain:command.bzl", "UsesRunfilesInfo", "shell_quote")
load(":libraries.bzl", "imports_of", "python_path", "runfiles_of")

visibility("//rules/...")

_PYTHON_TOOLCHAIN = "@bazel_tools//tools/python:toolchain_type"

# In an action its runfiles lie beside it, and in a test it lies among them. The packages come after
# the caller's, so that a kernel's own `deps` have the last word.
_LAUNCHER = """#!/bin/sh
root=$0.runfiles
[ -d "$root" ] || root=${{0%/*}}{up}
root=$(CDPATH= cd "$root"/{workspace} && pwd) || exit 2
{settings}exec {interpreter} "$@"
"""

_SETTINGS = """export RUNFILES_DIR="${{RUNFILES_DIR:-${{root%/*}}}}"
export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{folders}
"""

def _labelled_interpreter(target):
    info = target[DefaultInfo]
    files = [info.files_to_run.executable] if info.files_to_run.executable else info.files.to_list()
    if len(files) != 1:
        fail("the interpreter %s must be a program or one file, but it has %d files" % (target.label, len(files)))
    return struct(interpreter = files[0], interpreter_path = None, files = None)

def _runtime(ctx):
    """Returns `interpreter` or `interpreter_path`, and `files`, as a Python toolchain has them."""
    if ctx.attr.interpreter and ctx.attr.interpreter_path:
        fail("give interpreter or interpreter_path, not both")
    if ctx.attr.interpreter:
        return _labelled_interpreter(ctx.attr.interpreter)
    if ctx.attr.interpreter_path:
        if not ctx.attr.interpreter_path.startswith("/"):
            fail("interpreter_path must be absolute, but it is '%s'" % ctx.attr.interpreter_path)
        return struct(interpreter = None, interpreter_path = ctx.attr.interpreter_path, files = None)
    toolchain = ctx.toolchains[_PYTHON_TOOLCHAIN]
    if not toolchain or not toolchain.py3_runtime:
        fail("no Python toolchain is registered; register one, or give interpreter or interpreter_path")
    return toolchain.py3_runtime

def _tessera_python_impl(ctx):
    runtime = _runtime(ctx)
    folders = imports_of(ctx.attr.deps)
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    text = _LAUNCHER.format(
        up = "/.." * (script.short_path.count("/") + (-1 if script.short_path.startswith("../") else 1)),
        workspace = shell_quote(ctx.workspace_name),
        settings = _SETTINGS.format(folders = python_path(folders, "$root")) if folders else "",
        interpreter = (
            '"$root"/' + shell_quote(runtime.interpreter.short_path) if runtime.interpreter else shell_quote(runtime.interpreter_path)
        ),
    )
    ctx.actions.write(script, text, is_executable = True)

    needed = ctx.attr.deps + ctx.attr.data + ([ctx.attr.interpreter] if ctx.attr.interpreter else [])
    runfiles = ctx.runfiles([runtime.interpreter] if runtime.interpreter else [], transitive_files = runtime.files)
    return [DefaultInfo(executable = script, runfiles = runfiles.merge(runfiles_of(ctx, needed))), UsesRunfilesInfo()]

tessera_python = rule(
    implementation = _tessera_python_impl,
    doc = """A Python with JAX, for --@rules_tessera//rules:python.

With neither `interpreter` nor `interpreter_path`, it is that of the registered Python toolchain.""",
    attrs = {
        "interpreter": attr.label(doc = "A program or one file. Its runfiles come with it.", allow_files = True),
        "interpreter_path": attr.string(doc = "An absolute path, such as that of a virtual environment's `bin/python`."),
        "deps": attr.label_list(
            doc = "Pip targets for what the interpreter lacks: JAX, and pytest for `tessera_pytest`.",
            providers = [PythonInfo],
        ),
        "data": attr.label_list(doc = "More files that the interpreter needs.", allow_files = True),
    },
    executable = True,
    toolchains = [config_common.toolchain_type(_PYTHON_TOOLCHAIN, mandatory = False)],
)
