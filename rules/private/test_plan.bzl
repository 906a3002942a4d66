"""The commands behind one tessera_test.

They sit in a target of their own, NAME.plan, because a package or a matrix needs them too, and
Bazel skips whatever depends on a skipped test. The plan is also where the kernel's targets and
devices are read, from its provider, so no decision rests on where the kernel is declared.

A simulator test is spelled twice: as a script for `bazel test`, and as a build action whose record
goes into a package. Each *side* has its own paths and its own build of the tools.
"""

load(
    "//toolchain:command.bzl",
    "TOOLCHAIN_TYPE",
    "exec_path",
    "outside_tools",
    "runfiles_path",
    "shell_command",
    "tool_files",
)
load(":hardware.bzl", "HardwareInfo", "is_gpu", "missing_hardware")
load(
    ":libraries.bzl",
    "LIBRARY_ATTRIBUTES",
    "libraries_among",
    "library_settings",
    "run_with_libraries",
    "runfiles_of",
    "with_libraries_of",
)
load(
    ":program.bzl",
    "compile_program",
    "import_flags",
    "make_program",
    "params_for",
    "parse_params",
    "program_arguments",
    "source_files",
)
load(":providers.bzl", "TesseraKernelInfo", "TesseraTestInfo")

visibility("//rules/...")

# Every plan is tagged `manual`. This tag says that its tests are too.
MANUAL_TEST = "tessera-manual-test"

def hardware_test_name(name, param_set, target):
    return "_".join([part for part in [name, param_set, target] if part])

def plan_label(name):
    """Returns the plan of the tessera_test with this label."""
    label = native.package_relative_label(name)
    return label.same_package_label(label.name + ".plan")

def _build(ctx, kernel, target, settings, folder):
    """Returns the program under test and its compiled files: the kernel's own, if nothing differs."""
    if target not in kernel.builds:
        fail("%s is not built for %s, but for %s" % (ctx.attr.kernel.label, target, ", ".join(kernel.builds)))
    shipped = kernel.source.programs[target]
    params = shipped.params | params_for(target, ctx.attr) | parse_params(settings)
    devices = ctx.attr.devices or shipped.devices
    if params == shipped.params and devices == shipped.devices:
        return shipped, kernel.builds[target].files
    program = make_program(ctx, kernel.source, target, params, devices, folder)
    return program, compile_program(ctx, kernel.source, program, folder)

def _action_side(ctx):
    return struct(
        path = exec_path,
        deps = with_libraries_of(ctx.attr.deps, ctx.attr.action_deps),
        c_reference = ctx.attr.action_c_reference,
        python = ctx.attr.action_python,
        kernel_tools = ctx.attr.kernel[TesseraKernelInfo].source.action_tools,
    )

def _test_side(ctx):
    return struct(
        path = runfiles_path,
        deps = ctx.attr.deps,
        c_reference = ctx.attr.c_reference,
        python = ctx.attr.python,
        kernel_tools = ctx.attr.kernel[TesseraKernelInfo].source.test_tools,
    )

def _invocation(ctx, side, name, program, compiled, options):
    """Returns the `arguments` of one `tessera test`, with its `tools`, `libraries` and `inputs`."""
    attrs = ctx.attr
    python_files = ctx.files.python_reference + ctx.files.generator
    libraries = (libraries_among(side.deps) if python_files else []) + side.kernel_tools.libraries

    # With libraries, even an action runs among runfiles.
    path = side.path
    python_file_path = runfiles_path if libraries else path
    arguments = ["test", path(compiled[0]), "--label", name, "--seeds", str(attrs.seeds)] + options
    for flag, files in [("--in", ctx.files.inputs), ("--expected", ctx.files.expected)]:
        arguments += [word for file in files for word in [flag, path(file)]]
    if attrs.generator:
        arguments += ["--generator", python_file_path(ctx.file.generator)]
    for flag, value in [("--rtol", attrs.rtol), ("--atol", attrs.atol)]:
        arguments += [flag, value] if value else []

    host = [source_files(ctx, file, side.deps) for file in python_files]
    if side.c_reference:
        executable = side.c_reference[DefaultInfo].files_to_run.executable
        host.append(source_files(ctx, executable, [side.c_reference]))
        arguments += ["--reference", path(executable)]
    if attrs.python_reference:
        arguments += ["--reference", "%s:%s" % (python_file_path(ctx.file.python_reference), attrs.reference_function)]

    tools = (side.kernel_tools.python if program.python else {}) | outside_tools(python = side.python)
    if "--hardware" in options and is_gpu(program.target):
        tools |= side.kernel_tools.ptxas
    return struct(
        arguments = arguments + import_flags(depset(transitive = host), python_file_path) + ["--"] + program_arguments(program, path),
        tools = tools,
        libraries = libraries,
        inputs = depset(compiled + ctx.files.inputs + ctx.files.expected, transitive = [program.files] + host),
    )

def _skipped(ctx, name, target, on_hardware, reason):
    """Returns a test that does not run. Its record says why, for a manifest or a matrix."""
    record = ctx.actions.declare_file("%s/%s.json" % (ctx.label.name, name))
    ctx.actions.write(record, json.encode_indent({
        "name": ctx.attr.kernel[TesseraKernelInfo].name,
        "on": "hardware" if on_hardware else "simulator",
        "reason": reason,
        "result": "skipped",
        "target": target,
        "test": name,
    }))
    return struct(target = target, on_hardware = on_hardware, skipped = reason, record = record)

def _simulate(ctx, name, program, compiled):
    """Runs a simulator test as an action, if anything asks for the record that this returns."""
    record = ctx.actions.declare_file("%s/%s.json" % (ctx.label.name, name))
    run = _invocation(ctx, _action_side(ctx), name, program, compiled, ["--record", record.path])
    run_with_libraries(
        ctx,
        run.libraries,
        run.arguments,
        tools = run.tools,
        wrapper = [ctx.executable._simulate],
        inputs = run.inputs,
        outputs = [record],
        mnemonic = "TesseraSimulate",
        progress_message = "Simulating " + name,
    )
    return record

def _test(ctx, name, program, compiled, on_hardware):
    run = _invocation(ctx, _test_side(ctx), name, program, compiled, ["--hardware"] if on_hardware else [])
    files = depset(transitive = [run.inputs, tool_files(ctx, run.tools)])
    return struct(
        target = program.target,
        on_hardware = on_hardware,
        skipped = "",
        record = None if on_hardware else _simulate(ctx, name, program, compiled),
        command = library_settings(run.libraries) + shell_command(ctx, run.arguments, run.tools),
        runfiles = ctx.runfiles(transitive_files = files).merge(runfiles_of(ctx, run.libraries)),
    )

def _test_plan_impl(ctx):
    kernel = ctx.attr.kernel[TesseraKernelInfo]
    selected = ctx.attr._hardware[HardwareInfo].value
    tests = {}
    for target in ctx.attr.targets or kernel.builds:
        gate = ctx.attr.gates[target]
        for param_set, settings in ctx.attr.param_sets.items():
            name = hardware_test_name(ctx.label.name.removesuffix(".plan"), param_set, target)
            if gate:
                tests[name + "_sim"] = _skipped(ctx, name + "_sim", target, False, gate)
                tests[name] = _skipped(ctx, name, target, True, gate)
                continue
            program, compiled = _build(ctx, kernel, target, settings, "%s/%s" % (ctx.label.name, name))
            tests[name + "_sim"] = _test(ctx, name + "_sim", program, compiled, False)
            missing = missing_hardware(selected, target, program.devices or 1)
            tests[name] = _skipped(ctx, name, target, True, missing) if missing else _test(ctx, name, program, compiled, True)
    return [TesseraTestInfo(kernel = ctx.attr.kernel, tests = tests)]

test_plan = rule(
    implementation = _test_plan_impl,
    doc = "See tessera_test, which sets every attribute.",
    attrs = {
        "action_c_reference": attr.label(doc = "The same as `c_reference`.", executable = True, cfg = "exec"),
        "action_deps": attr.label_list(doc = "The same as `deps`.", allow_files = True, cfg = "exec"),
        "action_python": attr.label(doc = "Python, if the reference or the generator needs it.", cfg = "exec"),
        "atol": attr.string(),
        "c_reference": attr.label(executable = True, cfg = "target"),
        "deps": attr.label_list(allow_files = True),
        "devices": attr.int(),
        "expected": attr.label_list(allow_files = [".npy"]),
        "gates": attr.string_dict(doc = "For every chip, why the test does not apply to it, or nothing."),
        "generator": attr.label(allow_single_file = [".py"]),
        "inputs": attr.label_list(allow_files = [".npy"]),
        "kernel": attr.label(providers = [TesseraKernelInfo]),
        "param_sets": attr.string_list_dict(),
        "params": attr.string_dict(),
        "python": attr.label(doc = "Python, if they need it or a selected TPU does.", cfg = "target"),
        "python_reference": attr.label(allow_single_file = [".py"]),
        "reference_function": attr.string(),
        "rtol": attr.string(),
        "seeds": attr.int(),
        "target_params": attr.string_list_dict(),
        "targets": attr.string_list(doc = "Empty for the kernel's."),
        "_hardware": attr.label(default = "//rules:hardware"),
        "_simulate": attr.label(default = ":simulate.sh", allow_single_file = True, cfg = "exec", executable = True),
    } | LIBRARY_ATTRIBUTES,
    toolchains = [TOOLCHAIN_TYPE],
)
