"""The toolchain, and running its command line."""

TOOLCHAIN_TYPE = Label("//rules:toolchain_type")

_OPTIONS = {
    "//command_line_option:" + option: value
    for option, value in {
        "compilation_mode": "fastbuild",
        "conlyopt": [],
        "copt": [],
        "cxxopt": [],
        "extra_toolchains": [str(Label("//toolchain:pinned_cc"))],
        "features": [],
        "linkopt": [],
        "platforms": ["@bazel_tools//tools:host_platform"],
    }.items()
}

# In another repository, Tessera is built for the host by its pinned compiler, whatever that
# repository builds with. In its own, .bazelrc says the same, and leaving the configuration alone
# lets the rules share one build of the compiler with its unit tests.
def _pinned_build_impl(_settings, _attr):
    return _OPTIONS if TOOLCHAIN_TYPE.workspace_name else {}

_pinned_build = transition(implementation = _pinned_build_impl, inputs = [], outputs = _OPTIONS.keys())

def _program(targets, data):
    info = targets[0][DefaultInfo]
    file = info.files_to_run.executable
    return struct(file = file, files = depset([file] + data, transitive = [info.default_runfiles.files]))

def _tessera_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        tessera = _program(ctx.attr.tessera, ctx.files.data),
        pan = _program(ctx.attr.pan, []),
    )]

tessera_toolchain = rule(
    implementation = _tessera_toolchain_impl,
    doc = "Tessera's own programs, for a toolchain of type //rules:toolchain_type.",
    attrs = {
        "data": attr.label_list(doc = "Libraries that `tessera` loads.", allow_files = True),
        "pan": attr.label(
            doc = "The reduced engine's search.",
            allow_files = True,
            cfg = _pinned_build,
            executable = True,
            mandatory = True,
        ),
        "tessera": attr.label(
            doc = "The command line.",
            allow_files = True,
            cfg = _pinned_build,
            executable = True,
            mandatory = True,
        ),
    },
)

def outside_tools(**targets):
    """Returns a table from the variable that names each program to it. None is left out."""
    return {
        "TESSERA_" + name.upper(): struct(
            file = target.files.to_list()[0],
            files = depset(transitive = [target.files, target[DefaultInfo].default_runfiles.files]),
        )
        for name, target in targets.items()
        if target
    }

def exec_path(file):
    return file.path

def runfiles_path(file):
    return file.short_path

def tool_environment(tools, path):
    """Returns the variables that name `tools`, and that keep Python to itself and repeatable."""
    return {name: path(tool.file) for name, tool in tools.items()} | {
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONUTF8": "1",
    }

def tool_files(ctx, tools):
    """Returns the files of the command line and of `tools`."""
    tessera = ctx.toolchains[TOOLCHAIN_TYPE].tessera
    return depset(transitive = [tool.files for tool in [tessera] + tools.values()])

def run_tessera(ctx, arguments, tools = {}, wrapper = [], **kwargs):
    """Runs the command line as an action.

    Args:
      ctx: A rule that asks for TOOLCHAIN_TYPE.
      arguments: Strings.
      tools: The programs that it may call, from outside_tools.
      wrapper: A script that runs the command, and the strings that it takes before it.
      **kwargs: Passed to ctx.actions.run.
    """
    tessera = ctx.toolchains[TOOLCHAIN_TYPE].tessera.file
    ctx.actions.run(
        executable = wrapper[0] if wrapper else tessera,
        arguments = (wrapper[1:] + [tessera.path] if wrapper else []) + arguments,
        env = tool_environment(tools, exec_path),
        tools = tool_files(ctx, tools),
        toolchain = TOOLCHAIN_TYPE,
        **kwargs
    )

def shell_command(ctx, arguments, tools = {}):
    """Returns a line of shell that runs the command line in the root of the runfiles."""
    words = [ctx.toolchains[TOOLCHAIN_TYPE].tessera.file.short_path] + arguments
    settings = tool_environment(tools, runfiles_path)
    return " ".join(
        ["%s=%s" % (name, shell_quote(value)) for name, value in settings.items()] +
        [shell_quote(word) for word in words],
    )

def shell_quote(word):
    return "'%s'" % word.replace("'", "'\\''")
