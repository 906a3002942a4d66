"""Running Tessera's command line, as a build action or from a script.

A *tool* here is a struct of `file`, the program, and `files`, all that it needs to run. One with
a `runner` needs those as a tree of runfiles, which an action gets from that field. The command
line finds each tool that it calls in an environment variable, so a set of tools is a dict from the
variable (TESSERA_SPIN, say) to the tool.

A file has one path in an action and another in a test's runfiles. Code that spells a command for
both takes `path`, which is exec_path or runfiles_path.
"""

visibility("//...")

TOOLCHAIN_TYPE = Label("//rules:toolchain_type")

UsesRunfilesInfo = provider(doc = "Marks a program that looks for its files among its runfiles.", fields = [])

def outside_tools(**targets):
    """Returns a set of tools from targets of one file each: `spin` becomes TESSERA_SPIN. None is left out."""
    return {
        "TESSERA_" + name.upper(): struct(
            file = target.files.to_list()[0],
            files = depset(transitive = [target.files, target[DefaultInfo].default_runfiles.files]),
            runner = target[DefaultInfo].files_to_run if UsesRunfilesInfo in target else None,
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
    runners = {name: tool.runner for name, tool in tools.items() if tool.runner}
    plain = {name: tool for name, tool in tools.items() if not tool.runner}
    ctx.actions.run(
        executable = wrapper[0] if wrapper else tessera,
        arguments = (wrapper[1:] + [tessera.path] if wrapper else []) + arguments,
        env = tool_environment(tools, exec_path),
        tools = [tool_files(ctx, plain)] + runners.values(),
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
