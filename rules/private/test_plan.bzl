"""The commands behind one tessera_test.

They sit in a target of their own, NAME.plan, because a package or a matrix needs them too, and
Bazel skips whatever depends on a skipped test.
"""

load(
    "//toolchain:toolchain.bzl",
    "TOOLCHAIN_TYPE",
    "exec_path",
    "outside_tools",
    "run_tessera",
    "runfiles_path",
    "shell_command",
    "tool_files",
)
load(":hardware.bzl", "HardwareInfo", "is_gpu", "missing_hardware")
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

def _host_files(ctx):
    """Returns the files of the reference and the generator."""
    files = [source_files(file, ctx.attr.deps) for file in ctx.files.python_reference + ctx.files.generator]
    if ctx.attr.c_reference:
        files.append(source_files(ctx.executable.c_reference, [ctx.attr.c_reference]))
    return depset(transitive = files)

def _arguments(ctx, name, program, description, options, path):
    attrs = ctx.attr
    arguments = ["test", path(description), "--label", name, "--seeds", str(attrs.seeds)] + options
    for flag, files in [("--in", ctx.files.inputs), ("--expected", ctx.files.expected), ("--generator", ctx.files.generator)]:
        arguments += [word for file in files for word in [flag, path(file)]]
    for flag, value in [("--rtol", attrs.rtol), ("--atol", attrs.atol)]:
        arguments += [flag, value] if value else []
    if attrs.c_reference:
        arguments += ["--reference", path(ctx.executable.c_reference)]
    if attrs.python_reference:
        arguments += ["--reference", "%s:%s" % (path(ctx.file.python_reference), attrs.reference_function)]
    return arguments + import_flags(_host_files(ctx), path) + ["--"] + program_arguments(program, path)

def _skipped(ctx, name, target, on_hardware, reason):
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

def _test(ctx, name, program, compiled, on_hardware):
    tools = program.python | outside_tools(python = ctx.attr.python)
    if on_hardware and is_gpu(program.target):
        tools |= ctx.attr.kernel[TesseraKernelInfo].source.ptxas
    inputs = depset(
        compiled + ctx.files.inputs + ctx.files.expected,
        transitive = [program.files, _host_files(ctx)],
    )
    record = None
    if not on_hardware:
        record = ctx.actions.declare_file("%s/%s.json" % (ctx.label.name, name))
        run_tessera(
            ctx,
            _arguments(ctx, name, program, compiled[0], ["--record", record.path], exec_path),
            tools = tools,
            wrapper = [ctx.file._simulate],
            inputs = inputs,
            outputs = [record],
            mnemonic = "TesseraSimulate",
            progress_message = "Simulating " + name,
        )
    arguments = _arguments(ctx, name, program, compiled[0], ["--hardware"] if on_hardware else [], runfiles_path)
    return struct(
        target = program.target,
        on_hardware = on_hardware,
        skipped = "",
        record = record,
        command = shell_command(ctx, arguments, tools),
        runfiles = ctx.runfiles(transitive_files = depset(transitive = [inputs, tool_files(ctx, tools)])),
    )

def _test_plan_impl(ctx):
    kernel = ctx.attr.kernel[TesseraKernelInfo]
    selected = ctx.attr._hardware[HardwareInfo].value
    tests = {}
    for target, gate in ctx.attr.gates.items():
        for param_set, settings in ctx.attr.param_sets.items():
            name = hardware_test_name(ctx.label.name.removesuffix(".plan"), param_set, target)
            if gate:
                tests[name + "_sim"] = _skipped(ctx, name + "_sim", target, False, gate)
                tests[name] = _skipped(ctx, name, target, True, gate)
                continue
            program, compiled = _build(ctx, kernel, target, settings, "%s/%s" % (ctx.label.name, name))
            tests[name + "_sim"] = _test(ctx, name + "_sim", program, compiled, False)
            missing = missing_hardware(selected, target, ctx.attr.devices or 1)
            tests[name] = _skipped(ctx, name, target, True, missing) if missing else _test(ctx, name, program, compiled, True)
    return [TesseraTestInfo(kernel = ctx.attr.kernel, tests = tests)]

test_plan = rule(
    implementation = _test_plan_impl,
    doc = "See tessera_test, which sets every attribute.",
    attrs = {
        "atol": attr.string(),
        "c_reference": attr.label(executable = True, cfg = "target"),
        "deps": attr.label_list(allow_files = True),
        "devices": attr.int(),
        "expected": attr.label_list(allow_files = [".npy"]),
        "gates": attr.string_dict(doc = "For each target, why the test does not apply to it, or nothing."),
        "generator": attr.label(allow_single_file = [".py"]),
        "inputs": attr.label_list(allow_files = [".npy"]),
        "kernel": attr.label(providers = [TesseraKernelInfo]),
        "param_sets": attr.string_list_dict(),
        "params": attr.string_dict(),
        "python": attr.label(),
        "python_reference": attr.label(allow_single_file = [".py"]),
        "reference_function": attr.string(),
        "rtol": attr.string(),
        "seeds": attr.int(),
        "target_params": attr.string_list_dict(),
        "_hardware": attr.label(default = "//rules:hardware"),
        "_simulate": attr.label(default = ":simulate.sh", allow_single_file = True),
    },
    toolchains = [TOOLCHAIN_TYPE],
)
