"""A kernel's cost: one action in which the real TPU compiler builds it."""

load("//toolchain:command.bzl", "exec_path", "outside_tools")
load(":libraries.bzl", "run_with_libraries")
load(":program.bzl", "program_arguments")

visibility("//rules/...")

LIBTPU_PYTHON = Label("//rules:libtpu_python")

# The command tells libtpu not to ask a cloud's metadata server. This makes sure that it cannot.
WITHOUT_NETWORK = {"block-network": "1"}

def cost_program(ctx, program, folder):
    """Returns NAME.cost.json, which exists only if the compiler takes the program."""
    record = ctx.actions.declare_file("%s/%s.cost.json" % (folder, program.name))
    inputs = [word for file in ctx.files.inputs for word in ["--in", file.path]]
    run_with_libraries(
        ctx,
        program.libraries,
        ["cost"] + program_arguments(program, exec_path) + inputs + ["--record", record.path],
        tools = program.python | outside_tools(libtpu_python = ctx.attr._libtpu_python),
        inputs = depset(ctx.files.inputs, transitive = [program.files]),
        outputs = [record],
        execution_requirements = WITHOUT_NETWORK,
        mnemonic = "TesseraCost",
        progress_message = "Building %{label} with libtpu for " + program.title,
    )
    return record
