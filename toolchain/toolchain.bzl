"""The rules that offer Tessera's two programs, `tessera` and `pan`, as a toolchain.

A toolchain's programs run in build actions, so they are built for the execution platform. They
exist for one platform only, and simulator tests run that same build: a second one, for the target
configuration, would double the time that it takes to compile Tessera from its sources.

In Tessera's own repository the programs are also what is under test, so .bazelrc puts
`dev_toolchain` first.
"""

visibility("//...")

def _program(target, data):
    """Returns a tool, as command.bzl describes it, from an executable target or a single file."""
    info = target[DefaultInfo]
    files = [info.files_to_run.executable] if info.files_to_run.executable else info.files.to_list()
    if len(files) != 1:
        fail("%s must be a program or one file, but it has %d files" % (target.label, len(files)))
    needed = depset(files + data, transitive = [info.default_runfiles.files])
    return struct(file = files[0], files = needed, runner = None)

def _toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        tessera = _program(ctx.attr.tessera, ctx.files.data),
        pan = _program(ctx.attr.pan, []),
    )]

def _attributes(cfg):
    program = dict(allow_files = True, cfg = cfg, mandatory = True)
    return {
        "tessera": attr.label(doc = "The command line.", **program),
        "pan": attr.label(doc = "The reduced engine's search, which SPIN generates.", **program),
        "data": attr.label_list(doc = "Libraries that `tessera` loads.", allow_files = True, cfg = cfg),
    }

tessera_toolchain = rule(
    implementation = _toolchain_impl,
    doc = "Tessera's own programs, for a toolchain of type //rules:toolchain_type.",
    attrs = _attributes("exec"),
)

dev_toolchain = rule(
    implementation = _toolchain_impl,
    doc = """Like tessera_toolchain, but the programs stay in the target configuration.

Kernels are then built from the very objects that the unit tests link, so nothing is compiled
twice, and `--config=asan` and `-c dbg` reach the actions too.""",
    attrs = _attributes("target"),
)

_PINNED_OPTIONS = {
    "//command_line_option:" + option: value
    for option, value in {
        "compilation_mode": "fastbuild",
        "conlyopt": [],
        "copt": [],
        "cxxopt": [],
        "extra_toolchains": [str(Label("//toolchain:pinned_cc"))],
        "features": [],
        "linkopt": [],
    }.items()
}

def _pinned_options_impl(_settings, _attr):
    return _PINNED_OPTIONS

_pinned_options = transition(implementation = _pinned_options_impl, inputs = [], outputs = _PINNED_OPTIONS.keys())

# The program stays where it was linked, because it finds its shared libraries relative to itself.
def _pinned_build_impl(ctx):
    runfiles = ctx.attr.program[0][DefaultInfo].default_runfiles
    return [DefaultInfo(files = depset([ctx.executable.program]), runfiles = runfiles)]

pinned_build = rule(
    implementation = _pinned_build_impl,
    doc = "A program as the pinned compiler builds it, whatever C toolchain and flags the caller has.",
    attrs = {"program": attr.label(doc = "A cc_binary.", cfg = _pinned_options, executable = True, mandatory = True)},
)
