"""Exporting and compiling a kernel's source for one target.

A *program* is a source with its target, parameters and devices chosen: the FILE and the options
that `tessera compile`, `verify` and `test` all take.
"""

load("//toolchain:command.bzl", "exec_path")
load(":hardware.bzl", "is_gpu")
load(":libraries.bzl", "run_with_libraries", "runfiles_of", "source_path")

visibility("//rules/...")

_TPU_FILES = [".json", ".mlir", ".mosaic.mlir"]
_GPU_FILES = [".json", ".ptx", ".cubin", ".h", ".launch.json"]

def needs_python(file_name):
    return not file_name.endswith((".tes", ".ptx"))

def parse_params(settings):
    """Returns a dict from a list of NAME=VALUE."""
    for setting in settings:
        if setting.find("=") < 1:
            fail("the parameter '%s' must have the form NAME=VALUE" % setting)
    return dict([setting.split("=", 1) for setting in settings])

def params_for(target, attrs):
    """Returns the `params` of `attrs`, overridden by its `target_params`."""
    return attrs.params | parse_params(attrs.target_params.get(target, []))

def source_files(ctx, file, deps):
    """Returns `file` with all that `deps` bring."""
    return depset([file], transitive = [runfiles_of(ctx, deps).files])

def import_roots(files, path):
    """Returns the root of each repository and output tree that holds one of `files`."""
    roots = {}
    for file in files.to_list():
        # Another repository's file has the short path ../REPOSITORY/RELATIVE.
        is_external = file.short_path.startswith("../")
        relative = file.short_path.split("/", 2)[2] if is_external else file.short_path
        roots[path(file).removesuffix(relative).rstrip("/") or "."] = None
    return roots.keys()

def import_flags(files, path):
    return [word for root in import_roots(files, path) for word in ["-I", root]]

def program_arguments(program, path):
    """Returns the FILE of a command, and the options that go with it."""
    arguments = [path(program.file), "--target", program.target, "--name", program.name]

    # An exported program has its parameters, devices and imports built in.
    if program.file.extension == "tsx":
        return arguments
    if program.launch:
        arguments += ["--launch", path(program.launch)]
    for name, value in program.params.items():
        arguments += ["-D", "%s=%s" % (name, value)]
    if program.devices:
        arguments += ["--devices", str(program.devices)]
    return arguments + import_flags(program.files, path)

def _fields(source, target, params, devices, title):
    return dict(
        name = source.name,
        title = title or target,
        launch = source.launch,
        target = target,
        params = params,
        devices = devices,
        python = source.action_tools.python if needs_python(source.file.basename) else {},
        libraries = source.action_tools.libraries,
    )

def source_program(source, target, params, devices, title = None):
    """Returns what a command takes as FILE: here, the source itself.

    Its `python` is the tool that reads an .mlir file and evaluates host segments; a .tes or a .ptx has none.
    Its `libraries` go wherever that Python does, since JAX itself may be among them.
    Its `title` names it in messages, and is by default its target.
    """
    return struct(file = source.file, files = source.files, **_fields(source, target, params, devices, title))

def make_program(ctx, source, target, params, devices, folder, title = None):
    """Returns the same, but Pallas is exported once, for all later commands."""
    program = source_program(source, target, params, devices, title)
    if source.file.extension != "py":
        return program
    exported = ctx.actions.declare_file("%s/%s.tsx" % (folder, source.name))
    run_with_libraries(
        ctx,
        program.libraries,
        ["export"] + program_arguments(program, source_path(program.libraries)) + ["-o", exported.path],
        tools = program.python,
        inputs = source.files,
        outputs = [exported],
        mnemonic = "TesseraExport",
        progress_message = "Exporting %{label} for " + program.title,
    )
    return struct(file = exported, files = depset([exported]), **_fields(source, target, params, devices, title))

def compile_program(ctx, source, program, folder):
    """Returns the compiled files. The first is NAME.json, which describes the others."""
    gpu = is_gpu(program.target)
    files = [
        ctx.actions.declare_file("%s/%s%s" % (folder, program.name, suffix))
        for suffix in (_GPU_FILES if gpu else _TPU_FILES)
    ]
    reads_mlir = program.file.extension == "mlir" and not gpu
    run_with_libraries(
        ctx,
        program.libraries if reads_mlir else [],
        ["compile"] + program_arguments(program, exec_path) + ["-o", files[0].dirname] + (["--or-describe"] if gpu else []),
        tools = source.action_tools.ptxas if gpu else (program.python if reads_mlir else {}),
        inputs = program.files,
        outputs = files,
        mnemonic = "TesseraCompile",
        progress_message = "Compiling %{label} for " + program.title,
    )
    return files
