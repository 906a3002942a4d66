"""tessera_kernel."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//toolchain:toolchain.bzl", "TOOLCHAIN_TYPE", "outside_tools")
load(":hardware.bzl", "check_targets", "is_gpu")
load(":program.bzl", "compile_program", "make_program", "params_for", "source_files")
load(":providers.bzl", "TesseraKernelInfo")
load(":verify.bzl", "VERIFY_ATTRIBUTES", "verify_program")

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

def _cc_info(ctx, files):
    headers = [file for file in files if file.extension == "h"]
    context = cc_common.create_compilation_context(
        headers = depset(headers),
        quote_includes = depset([header.dirname for header in headers]),
    )
    return cc_common.merge_cc_infos(
        direct_cc_infos = [CcInfo(compilation_context = context)],
        cc_infos = [ctx.attr._runtime[CcInfo]],
    )

def _tessera_kernel_impl(ctx):
    _check_attributes(ctx.attr)
    programs = {}
    source = struct(
        name = ctx.label.name.split("/")[-1],
        file = ctx.file.src,
        files = source_files(ctx.file.src, ctx.attr.deps),
        python = outside_tools(python = ctx.attr._python),
        ptxas = outside_tools(ptxas = ctx.attr._ptxas),
        programs = programs,
    )
    builds = {}
    checks = []
    for target in ctx.attr.targets:
        folder = "%s/%s" % (ctx.label.name, target)
        program = make_program(ctx, source, target, params_for(target, ctx.attr), ctx.attr.devices, folder)
        files = compile_program(ctx, source, program, folder)
        proof = None
        if ctx.attr.verify and target not in ctx.attr.unproved_targets:
            checks.append(verify_program(ctx, program, files[0], folder))
            proof = checks[-1].proof
        programs[target] = program
        builds[target] = struct(description = files[0], files = files, proof = proof)

    compiled = [file for build in builds.values() for file in build.files]
    return [
        DefaultInfo(files = depset(compiled)),
        TesseraKernelInfo(name = source.name, builds = builds, source = source),
        OutputGroupInfo(
            _validation = depset([check.report for check in checks]),
            proofs = depset([file for c in checks for file in [c.proof, c.report, c.timeline]]),
            **{target: depset(build.files) for target, build in builds.items()}
        ),
    ] + ([_cc_info(ctx, compiled)] if ctx.attr._runtime else [])

# These defaults are computed, so that Bazel fetches a tool only for a kernel that calls it.
def _python_default(src, input_seeds):
    return None if src.name.endswith(".tes") and not input_seeds else Label("//rules:python")

def _ptxas_default(targets):
    return Label("//rules:ptxas") if any([is_gpu(target) for target in targets]) else None

def _runtime_default(targets):
    return Label("//:runtime") if _ptxas_default(targets) else None

tessera_kernel = rule(
    implementation = _tessera_kernel_impl,
    doc = """Compiles a kernel for each target into NAME/TARGET/, and proves it beside that.

A race, a deadlock or a search that does not finish fails the build. A GPU kernel is also a C
library, with the header "NAME.h".""",
    attrs = {
        "deps": attr.label_list(
            doc = ".tes or Python sources that `src` or the generator imports.",
            allow_files = True,
        ),
        "devices": attr.int(doc = "How many devices it runs on. A .tes source says so itself."),
        "dma_order": attr.string(
            doc = "`route` assumes that remote DMAs between two cores finish in order.",
            default = "any",
            values = ["any", "route"],
        ),
        "engine": attr.string(
            doc = "Which model SPIN searches.",
            default = "auto",
            values = ["auto", "reduced", "full"],
        ),
        "input_generator": attr.label(
            doc = "A Python file whose `generate(rng, shapes)` returns one valid input set.",
            allow_single_file = [".py"],
        ),
        "input_seeds": attr.int(doc = "How many sets the generator makes; required with it."),
        "input_sets": attr.label_list(
            doc = "More sets like `inputs`: each is a filegroup that lists its files in order.",
            allow_files = [".npy"],
        ),
        "inputs": attr.label_list(
            doc = "An array for each input, in place of any example arguments, where control depends on data.",
            allow_files = [".npy"],
        ),
        "launches": attr.int(doc = "How many launches in a row the proof covers.", default = 1),
        "params": attr.string_dict(doc = "Values of `param`s, or keyword arguments of `build()`."),
        "src": attr.label(
            doc = "The kernel: .tes, Pallas .py that defines `build()`, or Mosaic .mlir.",
            allow_single_file = [".tes", ".py", ".mlir"],
            mandatory = True,
        ),
        "strict": attr.bool(doc = "Whether a warning of the proof fails the build, as `--strict`."),
        "target_params": attr.string_list_dict(doc = "For a target, NAME=VALUEs that override `params`."),
        "targets": attr.string_list(
            doc = "The chips: tpu_v4, tpu_v5e, tpu_v5p, tpu_v6e, tpu_7x, gpu_h100.",
            allow_empty = False,
            mandatory = True,
        ),
        "unproved_targets": attr.string_list(doc = "Like `verify = False`, for these targets only."),
        "verify": attr.bool(
            doc = "False skips the proof, and a package's manifest then calls the kernel unproved.",
            default = True,
        ),
        "verify_args": attr.string_list(doc = "More options for `tessera verify`, such as budgets."),
        "waivers": attr.label(doc = "Findings that are accepted, with reasons.", allow_single_file = True),
        "_ptxas": attr.label(default = _ptxas_default),
        "_python": attr.label(default = _python_default),
        "_runtime": attr.label(default = _runtime_default),
    } | VERIFY_ATTRIBUTES,
    provides = [TesseraKernelInfo],
    toolchains = [TOOLCHAIN_TYPE],
)
