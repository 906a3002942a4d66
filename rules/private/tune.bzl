"""tessera_tune: one action that ranks the values of a kernel's parameters, for one chip."""

load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "outside_tools")
load(":cost.bzl", "LIBTPU_PYTHON", "WITHOUT_NETWORK")
load(":hardware.bzl", "HardwareInfo", "is_gpu", "missing_hardware")
load(":libraries.bzl", "LIBRARY_ATTRIBUTES", "run_with_libraries", "source_path")
load(":program.bzl", "program_arguments", "source_program")
load(":providers.bzl", "TesseraKernelInfo")
load(":sweep.bzl", "check_sweep")
load(":verify.bzl", "VERIFY_ATTRIBUTES", "proof_tools")

visibility("//rules/...")

# A time belongs to this machine's card, which a sandbox may hide.
_ON_THIS_CARD = {"local": "1", "no-cache": "1"}

def _tessera_tune_impl(ctx):
    source = ctx.attr.kernel[TesseraKernelInfo].source
    target = ctx.attr.target
    if target not in source.programs:
        fail("target is '%s', and %s is for %s" % (target, ctx.attr.kernel.label, ", ".join(source.programs)))
    check_sweep(ctx.attr.sweep, source.file)
    shipped = source.programs[target]
    program = source_program(source, target, shipped.params, shipped.devices)
    record = ctx.actions.declare_file(ctx.label.name + ".json")
    arguments = ["tune"] + program_arguments(program, source_path(program.libraries))
    arguments += source.proof_settings.options + ["--record", record.path]
    for name, values in ctx.attr.sweep.items():
        arguments += ["--sweep", "%s=%s" % (name, ",".join(values))]
    on_card = is_gpu(target) and not missing_hardware(ctx.attr._hardware[HardwareInfo].value, target, 1)
    compiler = source.action_tools.ptxas if is_gpu(target) else outside_tools(libtpu_python = ctx.attr._libtpu_python)
    run_with_libraries(
        ctx,
        program.libraries,
        arguments + (["--card"] if on_card else []),
        tools = proof_tools(ctx) | program.python | compiler,
        inputs = depset(source.proof_settings.files, transitive = [program.files]),
        outputs = [record],
        execution_requirements = _ON_THIS_CARD if on_card else WITHOUT_NETWORK,
        use_default_shell_env = on_card,
        mnemonic = "TesseraTune",
        progress_message = "Tuning %s for %s" % (ctx.attr.kernel.label, target),
    )
    return [DefaultInfo(files = depset([record]))]

def _libtpu_python_default(target):
    return None if is_gpu(target) else LIBTPU_PYTHON

tessera_tune = rule(
    implementation = _tessera_tune_impl,
    doc = """Builds NAME.json, the [ranking](cost.md#tuning) of a kernel's parameters, and prints it as it does.

Each combination is proved as the kernel is, but without its generator's sets. A TPU's are ranked by
estimate. A GPU's are timed if `--@rules_tessera//rules:hardware` selects it, and else only sifted.""",
    attrs = {
        "kernel": attr.label(doc = "A `tessera_kernel` of a `.tes` or a `.py`.", mandatory = True, providers = [TesseraKernelInfo]),
        "target": attr.string(doc = "One of the kernel's chips.", mandatory = True),
        "sweep": attr.string_list_dict(
            doc = "For a parameter, the values to try. The others are the kernel's.",
            allow_empty = False,
            mandatory = True,
        ),
        "_hardware": attr.label(default = "//rules:hardware"),
        "_libtpu_python": attr.label(default = _libtpu_python_default, cfg = "exec"),
    } | LIBRARY_ATTRIBUTES | VERIFY_ATTRIBUTES,
    toolchains = [TOOLCHAIN_TYPE],
)
