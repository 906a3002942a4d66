"""tessera_pytest: for each target, one test that runs pytest on the simulator and one on the chip."""

load("//src/target:chips.bzl", "CHIPS")
load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "outside_tools", "runfiles_path", "shell_quote", "tool_environment", "tool_files")
load(":hardware.bzl", "check_targets", "hardware_tags", "is_gpu", "needs_hardware", "unmet_gate")
load(":libraries.bzl", "imports_of", "libraries_among", "python_path", "runfiles_of")
load(":program.bzl", "import_roots")
load(":test.bzl", "declare_suites")

visibility("//rules/...")

# Paths are absolute, since a test may change its folder.
_SCRIPT = """#!/bin/sh
{settings}
export PYTHONPATH={folders}
exec {python} {arguments} "$@"
"""

def _package_root(files):
    """Returns the folder that holds the packages `tessera` and `pytest_tessera`."""
    marker = "/tessera/__init__.py"
    return [file.short_path.removesuffix(marker) for file in files if file.short_path.endswith(marker)][0]

def _tools(ctx):
    python = outside_tools(python = ctx.attr._python)
    if ctx.attr.on_hardware:
        return python
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    engines = outside_tools(spin = ctx.attr._spin, cc = ctx.attr._cc) | {"TESSERA_PAN": toolchain.pan}
    return python | engines | {"TESSERA": toolchain.tessera}

def _options(ctx):
    if ctx.attr.on_hardware and is_gpu(ctx.attr.target):
        return ["--on-gpu", str(CHIPS[ctx.attr.target].generation)]
    if ctx.attr.on_hardware:
        return [shell_quote(word) for word in ["--on-chip", CHIPS[ctx.attr.target].device_kind, str(ctx.attr.devices)]]
    options = ["--tessera=" + ctx.attr.target, "--tessera-devices=%d" % ctx.attr.devices] + ctx.attr.options
    waivers = ['--tessera-waivers="$PWD"/' + shell_quote(file.short_path) for file in ctx.files.waivers]
    return [shell_quote(option) for option in options] + waivers

def _pytest_test_impl(ctx):
    tests = [file for file in ctx.files.srcs if file.basename not in ["__init__.py", "conftest.py"]]
    if not tests:
        fail("srcs has no file of tests")
    tools = _tools(ctx)
    settings = [
        "export %s=%s%s" % (name, '"$PWD"/' if name in tools else "", shell_quote(value))
        for name, value in tool_environment(tools, runfiles_path).items()
    ]
    if not ctx.attr.on_hardware:
        settings.append("export JAX_PLATFORMS=cpu")
    elif not is_gpu(ctx.attr.target):
        settings.append("TESSERA_PYTHON=${TESSERA_TPU_PYTHON:-$TESSERA_PYTHON}")

    sources = runfiles_of(ctx, ctx.attr.srcs + ctx.attr.deps)
    folders = [_package_root(ctx.files._packages)] + import_roots(sources.files, runfiles_path)
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    text = _SCRIPT.format(
        settings = "\n".join(settings),
        folders = python_path(folders + imports_of(libraries_among(ctx.attr.deps)), "$PWD"),
        python = '"$TESSERA_PYTHON" ' + shell_quote(ctx.file._main.short_path),
        arguments = " ".join(_options(ctx) + [shell_quote(file.short_path) for file in tests]),
    )
    ctx.actions.write(script, text, is_executable = True)

    own = ctx.runfiles(ctx.files._main + ctx.files._packages + ctx.files.waivers, transitive_files = tool_files(ctx, tools))
    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    return [
        DefaultInfo(executable = script, runfiles = own.merge_all([sources, runfiles_of(ctx, ctx.attr.data)])),
        RunEnvironmentInfo(env, ctx.attr.env_inherit),
    ]

_pytest_test = rule(
    implementation = _pytest_test_impl,
    doc = "See tessera_pytest, which sets every attribute.",
    attrs = {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(allow_files = True),
        "devices": attr.int(),
        "env": attr.string_dict(),
        "env_inherit": attr.string_list(),
        "on_hardware": attr.bool(),
        "options": attr.string_list(doc = "More options of the plugin, for the simulator."),
        "srcs": attr.label_list(allow_files = [".py"]),
        "target": attr.string(),
        "waivers": attr.label(allow_single_file = True),
        "_cc": attr.label(default = "//rules:cc"),
        "_main": attr.label(default = ":pytest_main.py", allow_single_file = True),
        "_packages": attr.label(default = "//:python"),
        "_python": attr.label(default = "//rules:python"),
        "_spin": attr.label(default = "//rules:spin"),
    },
    test = True,
    toolchains = [TOOLCHAIN_TYPE],
)

def _check_choice(name, attribute, value, choices):
    if value not in choices:
        fail("the `%s` of %s is %r, but must be one of %s" % (attribute, name, value, ", ".join(choices)))

def _check_attributes(name, targets, devices, launches):
    if type(targets) not in ["list", "tuple"] or not targets:
        fail("the `targets` of %s name its tests, so they must be a plain list of at least one chip" % name)
    check_targets(targets)
    for target in targets:
        if is_gpu(target) and devices > 1:
            fail("%s lists %s with %d devices, but a test runs on one GPU" % (name, target, devices))
    if devices < 1 or launches < 1:
        fail("the `devices` and `launches` of %s must be positive" % name)

def tessera_pytest(
        name,
        srcs,
        targets,
        deps = [],
        data = [],
        devices = 1,
        args = [],
        env = {},
        findings = "fail",
        launches = 1,
        dma_order = "any",
        engine = "auto",
        samples = -1,
        strict = False,
        allow_equal_writes = False,
        waivers = None,
        sim_args = [],
        min_generation = 0,
        megacore = None,
        sparse_core = False,
        tags = [],
        visibility = None,
        **kwargs):
    """Runs pytest on each target.

    NAME_TARGET_sim simulates and proves every kernel that the tests launch, and runs anywhere.
    NAME_TARGET is skipped unless --@rules_tessera//rules:hardware selects the chip. The suites
    NAME, NAME_sim and NAME_hardware gather them.

    Args:
      name: The suite of all of them.
      srcs: The files of tests, and any `conftest.py`.
      targets: The chips to test on.
      deps: What they import: `py_library` and pip targets, or files.
      data: Files that they read, such as a `pytest.ini`.
      devices: How many devices they need.
      args: More arguments of pytest. `$(rootpath)` of `data` is expanded.
      env: Environment variables, expanded likewise.
      findings: `fail`, or `warn` to list findings and fail no test for them.
      launches: As for `tessera_kernel`.
      dma_order: As for `tessera_kernel`.
      engine: As for `tessera_kernel`.
      samples: As for `tessera_kernel`.
      strict: As for `tessera_kernel`.
      allow_equal_writes: As for `tessera_kernel`.
      waivers: As for `tessera_kernel`.
      sim_args: Like `args`, for the simulator only: budgets such as `--tessera-max-steps=N`.
      min_generation: Skips TPUs that are older.
      megacore: `True` skips chips that run a kernel on one core, and `False` the others.
      sparse_core: `True` skips chips that lack SparseCore.
      tags: For every test.
      visibility: Of the tests and their suites.
      **kwargs: Passed to every test: `size`, `timeout`, `shard_count` and so on.
    """
    _check_attributes(name, targets, devices, launches)
    _check_choice(name, "findings", findings, ["fail", "warn"])
    _check_choice(name, "dma_order", dma_order, ["any", "route"])
    _check_choice(name, "engine", engine, ["auto", "reduced", "full"])

    # A default is left out, so that a pytest.ini can still set it.
    options = [
        "--tessera-%s=%s" % (option, value)
        for option, value, default in [
            ("findings", findings, "fail"),
            ("launches", launches, 1),
            ("dma-order", dma_order, "any"),
            ("engine", engine, "auto"),
            ("samples", samples, -1),
        ]
        if value != default
    ]
    options += ["--tessera-strict"] if strict else []
    options += ["--tessera-allow-equal-writes"] if allow_equal_writes else []

    constraints = kwargs.pop("target_compatible_with", [])
    common = dict(srcs = srcs, deps = deps, data = data, devices = devices, env = env, visibility = visibility) | kwargs
    suites = {"_hardware": [], "_sim": []}
    for target in depset(targets).to_list():
        stem = "%s_%s" % (name, target)
        gate = [Label("@platforms//:incompatible")] if unmet_gate(target, min_generation, megacore, sparse_core) else []
        _pytest_test(
            name = stem + "_sim",
            target = target,
            args = args + sim_args,
            options = options,
            waivers = waivers,
            tags = tags,
            target_compatible_with = constraints + gate,
            **common
        )
        _pytest_test(
            name = stem,
            target = target,
            args = args,
            on_hardware = True,
            tags = tags + hardware_tags(target, devices),
            target_compatible_with = constraints + (gate or needs_hardware(target, devices)),
            **common
        )
        suites["_sim"].append(stem + "_sim")
        suites["_hardware"].append(stem)
    declare_suites(name, suites, tags, visibility)
