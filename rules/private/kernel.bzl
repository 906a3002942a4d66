"""tessera_kernel: for each target, export (Pallas only), compile, and prove.

The proof is a validation output, so what depends on the kernel starts as soon as it is compiled,
and the build still fails if the proof does.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//src/target:chips.bzl", "CHIPS")
load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "outside_tools")
load(":cost.bzl", "LIBTPU_PYTHON", "cost_program")
load(":hardware.bzl", "check_targets", "is_gpu")
load(":libraries.bzl", "LIBRARY_ATTRIBUTES", "libraries_among", "with_libraries_of")
load(":program.bzl", "compile_program", "make_program", "needs_python", "params_for", "source_files")
load(":providers.bzl", "TesseraKernelInfo")
load(":sweep.bzl", "SWEEP_ATTRIBUTES", "check_sweep", "verify_sweep")
load(":verify.bzl", "VERIFY_ATTRIBUTES", "proof_settings", "verify_program")

visibility("//rules/...")

def _check_attributes(attrs):
    check_targets(attrs.targets)
    if len(depset(attrs.targets).to_list()) != len(attrs.targets):
        fail("targets lists a chip twice: %s" % attrs.targets)
    for attribute in ["target_params", "unproved_targets"]:
        for target in getattr(attrs, attribute):
            if target not in attrs.targets:
                fail("%s names '%s', which is not in targets (%s)" %
                     (attribute, target, ", ".join(attrs.targets)))
    if attrs.launches < 1 or attrs.input_seeds < 0 or attrs.devices < 0:
        fail("launches, input_seeds and devices must be positive")
    if bool(attrs.input_generator) != bool(attrs.input_seeds):
        fail("input_generator and input_seeds go together")
    if attrs.cost and all([is_gpu(target) for target in attrs.targets]):
        fail("cost is for TPUs, and targets has none")
    if attrs.samples < -1:
        fail("samples must be 0 or more, or -1 for the default")

def _find_launch(ctx):
    """Returns the launch description of a .ptx, or None for any other source."""
    src = ctx.file.src
    if src.extension != "ptx":
        if ctx.file.launch:
            fail("launch goes only with a .ptx, and src is %s" % src.basename)
        return None
    name = src.basename.removesuffix(".ptx") + ".launch.json"
    found = ctx.files.launch or [file for file in ctx.files.deps if file.basename == name]
    if not found:
        fail("%s needs its launch description: set launch = \"%s\"" % (src.basename, name))
    return found[0]

def _cc_info(ctx, files):
    """Returns the C library of a GPU kernel: its generated header, over the runtime."""
    headers = [file for file in files if file.extension == "h"]
    context = cc_common.create_compilation_context(
        headers = depset(headers),
        quote_includes = depset([header.dirname for header in headers]),
    )
    return cc_common.merge_cc_infos(
        direct_cc_infos = [CcInfo(compilation_context = context)],
        cc_infos = [ctx.attr._runtime[CcInfo]],
    )

def _tools(python, ptxas, deps):
    return struct(
        python = outside_tools(python = python),
        ptxas = outside_tools(ptxas = ptxas),
        libraries = libraries_among(deps),
    )

def _tessera_kernel_impl(ctx):
    _check_attributes(ctx.attr)
    check_sweep(ctx.attr.sweep, ctx.file.src)

    launch = _find_launch(ctx)

    # The Python libraries of a .tes or a .ptx are for its generator alone.
    is_plain = not needs_python(ctx.file.src.basename)
    action_deps = ctx.attr.deps if is_plain else with_libraries_of(ctx.attr.deps, ctx.attr._exec_deps)

    # `source` holds all that a test needs to compile the kernel again with other parameters.
    programs = {}
    source = struct(
        name = ctx.label.name.split("/")[-1],
        file = ctx.file.src,
        launch = launch,
        files = depset([launch] if launch else [], transitive = [source_files(ctx, ctx.file.src, action_deps)]),
        action_tools = _tools(ctx.attr._python, ctx.attr._ptxas, [] if is_plain else action_deps),
        test_tools = _tools(ctx.attr._test_python, ctx.attr._test_ptxas, [] if is_plain else ctx.attr.deps),
        programs = programs,
        proof_settings = proof_settings(ctx),
    )
    builds = {}
    checks = []
    sweeps = []
    costs = []
    for target in ctx.attr.targets:
        folder = "%s/%s" % (ctx.label.name, target)
        program = make_program(ctx, source, target, params_for(target, ctx.attr), ctx.attr.devices, folder)
        files = compile_program(ctx, source, program, folder)
        proof = None
        if ctx.attr.verify and target not in ctx.attr.unproved_targets:
            checks.append(verify_program(ctx, program, files[0], folder))
            proof = checks[-1].proof
            if ctx.attr.sweep:
                sweeps.append(verify_sweep(ctx, source, program, checks[-1], folder))
        cost = None
        if ctx.attr.cost and not is_gpu(target):
            cost = cost_program(ctx, program, folder)
            costs.append(cost)
        programs[target] = program
        builds[target] = struct(description = files[0], files = files, proof = proof, cost = cost)

    compiled = [file for build in builds.values() for file in build.files]
    return [
        DefaultInfo(files = depset(compiled)),
        TesseraKernelInfo(name = source.name, builds = builds, source = source),
        OutputGroupInfo(
            _validation = depset([check.report for check in checks + sweeps] + costs),
            costs = depset(costs),
            proofs = depset([file for c in checks for file in [c.proof, c.report, c.timeline]] + [s.report for s in sweeps]),
            **{target: depset(build.files) for target, build in builds.items()}
        ),
    ] + ([_cc_info(ctx, compiled)] if ctx.attr._runtime else [])

# These defaults are computed, so that Bazel fetches a tool only for a kernel that calls it.
def _python_default(src, input_seeds):
    return None if not needs_python(src.name) and not input_seeds else Label("//rules:python")

def _exec_deps_default(src, input_seeds, deps):
    return deps if _python_default(src, input_seeds) else []

def _libtpu_python_default(cost, targets):
    return LIBTPU_PYTHON if cost and not all([is_gpu(target) for target in targets]) else None

def _ptxas_default(targets):
    return Label("//rules:ptxas") if any([is_gpu(target) for target in targets]) else None

def _runtime_default(targets):
    return Label("//:runtime") if _ptxas_default(targets) else None

tessera_kernel = rule(
    implementation = _tessera_kernel_impl,
    doc = """Compiles a kernel for each target into NAME/TARGET/, and proves it beside that.

A race, a deadlock or a search that does not finish fails the build. A GPU kernel is also a C
library, with the header "NAME.h". One of several launches, or with host ops, is only proved and
tested: its header does not compile, and a package refuses it.""",
    attrs = {
        "src": attr.label(
            doc = "A `.tes`, a Pallas or Triton `.py` that defines `build()`, a Mosaic `.mlir`, or a `.ptx`.",
            allow_single_file = [".tes", ".py", ".mlir", ".ptx"],
            mandatory = True,
        ),
        "launch": attr.label(
            doc = "The [launch description](ptx.md) of a `.ptx`, unless `deps` has it as `NAME.launch.json`.",
            allow_single_file = [".json"],
        ),
        "targets": attr.string_list(
            doc = "The chips: %s." % ", ".join(["`%s`" % chip for chip in CHIPS]),
            allow_empty = False,
            mandatory = True,
        ),
        "deps": attr.label_list(
            doc = """What `src` or the generator imports: [`py_library` and pip targets](#python-libraries), or
                files, by their path from the repository's root or from `src`. For a `.ptx`, the sources that reports quote.""",
            allow_files = True,
        ),
        "params": attr.string_dict(doc = "Values of `param`s, or keyword arguments of `build()`."),
        "target_params": attr.string_list_dict(doc = "For a target, a list of `NAME=VALUE` that overrides `params`."),
        "devices": attr.int(
            doc = "How many devices it runs on. A `.tes` says so itself, but its tests' tags come from here.",
        ),
        "launches": attr.int(doc = "How many launches in a row the proof covers.", default = 1),
        "dma_order": attr.string(
            doc = "`any`, or `route` to assume that remote DMAs between two cores finish in order.",
            default = "any",
            values = ["any", "route"],
        ),
        "engine": attr.string(
            doc = "Which model SPIN searches: `auto`, `reduced` or `full`.",
            default = "auto",
            values = ["auto", "reduced", "full"],
        ),
        "sweep": attr.string_list_dict(
            doc = "For a parameter, more values: each [combination](#sweeps) must be proved too, but does not ship.",
        ),
        "samples": attr.int(
            doc = "How many [valid inputs](valid-inputs.md) to draw if there is no proof for all; -1 for the default.",
            default = -1,
        ),
        "verify_args": attr.string_list(doc = "More options of `tessera verify`, such as budgets."),
        "strict": attr.bool(doc = "Whether a [warning](command-line.md#warnings) of the proof fails the build."),
        "allow_equal_writes": attr.bool(doc = "Whether to accept a race between writes that are shown to be of the same bytes."),
        "waivers": attr.label(
            doc = "A file of accepted findings; see [verification.md](verification.md).",
            allow_single_file = True,
        ),
        "inputs": attr.label_list(
            doc = """A `.npy` for each input, where control depends on data. They replace a Pallas kernel's
                example arguments.""",
            allow_files = [".npy"],
        ),
        "input_sets": attr.label_list(
            doc = """More such sets, each a `filegroup` in the order of the inputs. These and generated sets
                add to `inputs`, or else to example arguments that have values.""",
            allow_files = [".npy"],
        ),
        "input_generator": attr.label(
            doc = "A Python file whose `generate(rng, shapes)` returns one valid set.",
            allow_single_file = [".py"],
        ),
        "input_seeds": attr.int(doc = "How many sets the generator makes; required with it."),
        "verify": attr.bool(
            doc = "`False` skips the proof, and a package's manifest then calls the kernel unproved.",
            default = True,
        ),
        "unproved_targets": attr.string_list(doc = "Like `verify = False`, for these targets only."),
        "cost": attr.bool(
            doc = """Whether the real TPU compiler must build it too, for each TPU. A package's manifest then has
                its [VMEM and an estimate of its time](cost.md).""",
        ),
        "_exec_deps": attr.label_list(default = _exec_deps_default, allow_files = True, cfg = "exec"),
        "_libtpu_python": attr.label(default = _libtpu_python_default, cfg = "exec"),
        "_ptxas": attr.label(default = _ptxas_default, cfg = "exec"),
        "_python": attr.label(default = _python_default, cfg = "exec"),
        "_runtime": attr.label(default = _runtime_default),
        # The same two tools again, for the kernel's tests to run.
        "_test_ptxas": attr.label(default = _ptxas_default, cfg = "target"),
        "_test_python": attr.label(default = _python_default, cfg = "target"),
    } | LIBRARY_ATTRIBUTES | SWEEP_ATTRIBUTES | VERIFY_ATTRIBUTES,
    provides = [TesseraKernelInfo],
    toolchains = [TOOLCHAIN_TYPE],
)
