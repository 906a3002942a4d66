"""A pytest test that runs on a pinned Python."""

def _pytest_test_impl(ctx):
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    tests = [file.short_path for file in ctx.files.srcs if file.basename.endswith("_test.py")]
    if not tests:
        fail("srcs has no file named *_test.py")
    command = [ctx.file.python.short_path, "-s", "-P", ctx.file._main.short_path] + tests
    ctx.actions.write(launcher, '#!/bin/sh\nexec %s "$@"\n' % " ".join(command), is_executable = True)

    needed = ctx.attr.data + ctx.attr.tools.keys() + [ctx.attr.python]
    runfiles = ctx.runfiles(
        ctx.files.srcs + [ctx.file._main],
        transitive_files = depset(transitive = [target.files for target in needed]),
    ).merge_all([target.default_runfiles for target in needed])

    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    for target, name in ctx.attr.tools.items():
        env[name] = (target.files_to_run.executable or target.files.to_list()[0]).short_path

    # pytest_main.py makes these paths absolute, since a test may change its folder.
    env["PYTEST_TOOLS"] = " ".join(ctx.attr.tools.values())
    env["PYTEST_IMPORTS"] = " ".join(ctx.attr.imports)
    return [DefaultInfo(executable = launcher, runfiles = runfiles), RunEnvironmentInfo(env)]

pytest_test = rule(
    implementation = _pytest_test_impl,
    doc = "Runs pytest in the root of the runfiles. Sharding, --test_filter and the XML report work.",
    test = True,
    attrs = {
        "data": attr.label_list(doc = "Files that the test reads or imports.", allow_files = True),
        "env": attr.string_dict(doc = "Environment variables; $(rootpath) of `data` is expanded."),
        "imports": attr.string_list(doc = "Folders for PYTHONPATH, besides the repository's root."),
        "python": attr.label(
            doc = "An interpreter that has pytest, with its files as runfiles.",
            default = "//third_party:python",
            allow_single_file = True,
        ),
        "srcs": attr.label_list(doc = "The *_test.py files and their helpers.", allow_files = [".py"]),
        "tools": attr.label_keyed_string_dict(
            doc = "Programs, each with the environment variable that receives its absolute path.",
            allow_files = True,
        ),
        "_main": attr.label(default = ":pytest_main.py", allow_single_file = True),
    },
)

def jax_test(name, cli = True, tools = {}, data = [], **kwargs):
    """A pytest_test with JAX on the CPU.

    Args:
      name: The test.
      cli: Whether to pass the command line in $TESSERA, and its tools in $TESSERA_SPIN and so on.
      tools: More programs; see pytest_test.
      data: Files; with `cli`, tests.harness.cli can be imported too.
      **kwargs: Passed to pytest_test.
    """
    cli_tools = {
        Label("//src/cli:tessera"): "TESSERA",
        Label("//src/verify:pan"): "TESSERA_PAN",
        Label("//third_party:cc"): "TESSERA_CC",
        Label("//third_party:ptxas"): "TESSERA_PTXAS",
        Label("//third_party:spin"): "TESSERA_SPIN",
    }
    modules = [Label(":changes.py"), Label(":cli.py"), Label(":pallas_changes.py")]
    pytest_test(name = name, data = data + (modules if cli else []), tools = (cli_tools if cli else {}) | tools, **kwargs)
