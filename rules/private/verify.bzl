"""A kernel's proof, in two actions.

The first runs SPIN and keeps whatever it finds; the second fails the build on anything but `ok`.
Bazel discards a failed action's outputs, so one action would lose the timeline just when it is
wanted, and would search again on every build.
"""

load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "exec_path", "outside_tools")
load(":libraries.bzl", "libraries_among", "run_with_libraries", "source_path", "with_libraries_of")
load(":program.bzl", "import_flags", "program_arguments", "source_files")

visibility("//rules/...")

# What a rule that calls verify_program needs besides tessera_kernel's public attributes.
VERIFY_ATTRIBUTES = {
    "_cc": attr.label(default = "//rules:cc", cfg = "exec"),
    "_search": attr.label(default = ":search.sh", allow_single_file = True, cfg = "exec", executable = True),
    "_spin": attr.label(default = "//rules:spin", cfg = "exec"),
    "_verdict": attr.label(default = ":verdict.sh", allow_single_file = True, cfg = "exec", executable = True),
}

def _generate_inputs(ctx, description, folder):
    """Returns a folder of the generator's arrays, with sets.txt, which lists a set on each line."""
    generated = ctx.actions.declare_directory(folder + "/inputs")
    sources = source_files(ctx, ctx.file.input_generator, with_libraries_of(ctx.attr.deps, ctx.attr._exec_deps))
    libraries = libraries_among(ctx.attr._exec_deps)
    path = source_path(libraries)
    run_with_libraries(
        ctx,
        libraries,
        ["inputs", description.path, "--generator", path(ctx.file.input_generator)] +
        ["--seeds", str(ctx.attr.input_seeds), "-o", generated.path] + import_flags(sources, path),
        tools = outside_tools(python = ctx.attr._python),
        inputs = depset([description], transitive = [sources]),
        outputs = [generated],
        mnemonic = "TesseraInputs",
        progress_message = "Generating inputs for %{label}",
    )
    return generated

def _options(ctx):
    options = ["--launches", str(ctx.attr.launches), "--dma-order", ctx.attr.dma_order]
    options += ["--engine", ctx.attr.engine]
    if ctx.file.waivers:
        options += ["--waivers", ctx.file.waivers.path]
    if ctx.attr.samples >= 0:
        options += ["--samples", str(ctx.attr.samples)]
    if ctx.attr.strict:
        options.append("--strict")
    if ctx.attr.allow_equal_writes:
        options.append("--allow-equal-writes")

    # `inputs` stand in for a Pallas kernel's example arguments; the other sets add to either.
    options += [word for file in ctx.files.inputs for word in ["--in", file.path]]
    sets = [files.files.to_list() for files in ctx.attr.input_sets]
    for files in [files for files in sets if files]:
        options += ["--in-set", ",".join([file.path for file in files])]
    return options + ctx.attr.verify_args

def proof_settings(ctx):
    """Returns the `options` of a kernel's proofs, but for generated sets, and the `files` that they name."""
    return struct(options = _options(ctx), files = ctx.files.inputs + ctx.files.input_sets + ctx.files.waivers)

def proof_tools(ctx):
    return outside_tools(spin = ctx.attr._spin, cc = ctx.attr._cc) | {"TESSERA_PAN": ctx.toolchains[TOOLCHAIN_TYPE].pan}

def search_program(ctx, program, description, folder, more_options = []):
    """Returns a struct of `proof` (JSON), `timeline` (HTML) and `result` (the status, and then the report).

    Only a generator needs `description`.
    """
    proof, timeline, result = [
        ctx.actions.declare_file("%s/%s%s" % (folder, program.name, suffix))
        for suffix in [".proof.json", ".verify.html", ".verify.result"]
    ]
    generated = [_generate_inputs(ctx, description, folder)] if ctx.file.input_generator else []
    sets = generated[0].path + "/sets.txt" if generated else ""
    settings = proof_settings(ctx)
    run_with_libraries(
        ctx,
        program.libraries,
        ["verify"] + program_arguments(program, exec_path) + settings.options + more_options +
        ["--proof", proof.path],
        tools = proof_tools(ctx) | program.python,
        wrapper = [ctx.executable._search, result.path, timeline.path, sets],
        inputs = depset(settings.files + generated, transitive = [program.files]),
        outputs = [proof, timeline, result],
        mnemonic = "TesseraSpin",
        progress_message = "Proving %{label} for " + program.title,
    )
    return struct(proof = proof, timeline = timeline, result = result)

def verify_program(ctx, program, description, folder):
    """Returns what search_program does, and `report`, which exists only if it is proved."""
    search = search_program(ctx, program, description, folder)
    report = ctx.actions.declare_file("%s/%s.verify.txt" % (folder, program.name))
    ctx.actions.run(
        executable = ctx.executable._verdict,
        arguments = [search.result.path, report.path],
        inputs = [search.result],
        outputs = [report],
        mnemonic = "TesseraSpinVerdict",
        progress_message = "The proof of %{label} for " + program.target,
    )
    return struct(proof = search.proof, timeline = search.timeline, result = search.result, report = report)
