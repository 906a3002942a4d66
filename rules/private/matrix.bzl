"""tessera_matrix: a script that runs the selected hardware's tests, and then `tessera matrix`."""

load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "runfiles_path", "shell_command", "shell_quote", "tool_files")
load(":evidence.bzl", "evidence")
load(":finalizer.bzl", "finalizer")
load(":providers.bzl", "TesseraKernelInfo", "TesseraTestInfo")
load(":test_plan.bzl", "MANUAL_TEST", "plan_label")

visibility("//rules/...")

# The records of hardware tests are made at run time, in a temporary folder. Descriptor 3 holds it
# open, so that the commands, which are written at analysis, can name it as /dev/fd/3.
_SCRIPT = """#!/bin/sh
[ -d "$0.runfiles" ] && cd "$0.runfiles"/{workspace}
records=$(mktemp -d) || exit 2
trap 'rm -r "$records"' EXIT
exec 3<"$records"
{commands}
"""

def _tessera_matrix_impl(ctx):
    plans = [plan[TesseraTestInfo] for plan in ctx.attr.plans]
    kernels = {kernel.label: kernel for kernel in ctx.attr.kernels + [plan.kernel for plan in plans]}
    commands = []
    runfiles = []

    def record_of(test):
        if test.record:
            runfiles.append(ctx.runfiles([test.record]))
            return test.record.short_path
        record = "/dev/fd/3/%d.json" % len(commands)
        commands.append("TESSERA_TEST_RECORD=%s %s >&2" % (record, test.command))
        runfiles.append(test.runfiles)
        return record

    arguments, files = evidence(kernels.values(), ctx.attr.plans, record_of, runfiles_path)
    commands.append(shell_command(ctx, ["matrix"] + arguments))
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    text = _SCRIPT.format(workspace = shell_quote(ctx.workspace_name), commands = "\n".join(commands))
    ctx.actions.write(script, text, is_executable = True)
    own = ctx.runfiles(files, transitive_files = tool_files(ctx, {}))
    return [DefaultInfo(executable = script, runfiles = own.merge_all(runfiles))]

_tessera_matrix = rule(
    implementation = _tessera_matrix_impl,
    attrs = {
        "kernels": attr.label_list(doc = "Rows besides the tests' kernels.", providers = [TesseraKernelInfo]),
        "plans": attr.label_list(doc = "The plans of the tests.", providers = [TesseraTestInfo]),
    },
    executable = True,
    toolchains = [TOOLCHAIN_TYPE],
)

def _declared(kind):
    """Returns this package's targets of a kind, each with its tags."""
    return {name: rule["tags"] for name, rule in native.existing_rules().items() if rule["kind"] == kind}

def _matrix_of_package(name, **kwargs):
    kernels = [kernel for kernel, tags in _declared("tessera_kernel").items() if "manual" not in tags]
    plans = [plan for plan, tags in _declared("test_plan").items() if MANUAL_TEST not in tags]
    _tessera_matrix(name = name, plans = plans, kernels = kernels, **kwargs)

_matrix_of_package_last = finalizer(
    _matrix_of_package,
    inherit_attrs = _tessera_matrix,
    attrs = lambda: {"kernels": None, "plans": None},
)

def tessera_matrix(name, tests = None, kernels = None, **kwargs):
    """`bazel run` prints kernels against targets: proved, simulated, run, skipped and why.

    It runs the tests of the selected hardware itself. With neither list, it shows this package's
    kernels and tests, except the `manual` ones; on Bazel 7, only those declared above it.

    Args:
      name: The program.
      tests: `tessera_test`s. Their kernels get rows too.
      kernels: More kernels.
      **kwargs: Attributes common to all rules.
    """
    if tests == None and kernels == None:
        _matrix_of_package_last(name = name, **kwargs)
    else:
        _tessera_matrix(name = name, plans = [plan_label(test) for test in tests or []], kernels = kernels or [], **kwargs)
