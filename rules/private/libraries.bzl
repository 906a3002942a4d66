"""The Python libraries among `deps`: any target with PyInfo, such as a py_library or a pip package.

A library is written for a tree of runfiles. Its `imports` are folders of that tree, and only there
do its sources, its generated files and its data lie side by side. A test has such a tree. An action
does not, so in_runfiles.py makes one around the command.

Below, `libraries` is a list of such targets. An action's are in the exec configuration, since they
may hold machine code.
"""

load("@tessera_compat//:globals.bzl", "PythonInfo")
load("//toolchain:command.bzl", "exec_path", "run_tessera", "runfiles_path", "shell_quote")

visibility("//rules/...")

# What a rule needs to call run_with_libraries.
LIBRARY_ATTRIBUTES = {"_in_runfiles": attr.label(default = ":in_runfiles.py", allow_single_file = True)}

def libraries_among(deps):
    return [dep for dep in deps if PythonInfo in dep]

def with_libraries_of(deps, exec_deps):
    """Returns `deps` as an action takes them: each library is replaced by its build in `exec_deps`."""
    return [dep for dep in deps if PythonInfo not in dep] + libraries_among(exec_deps)

def runfiles_of(ctx, deps):
    """Returns all that these targets need when they are imported or run."""
    files = [dep[DefaultInfo].files for dep in deps]
    files += [library[PythonInfo].transitive_sources for library in libraries_among(deps)]
    own = ctx.runfiles(transitive_files = depset(transitive = files))
    return own.merge_all([dep[DefaultInfo].default_runfiles for dep in deps])

def imports_of(libraries):
    """Returns the folders for PYTHONPATH, as seen from the main repository's runfiles."""
    if not libraries:
        return []
    imports = depset(transitive = [library[PythonInfo].imports for library in libraries])

    # From the top of the tree, a module is imported under the name of its repository.
    return ["../" + folder for folder in imports.to_list()] + [".."]

def python_path(folders, start):
    """Returns a shell word that lists `folders`, which lie below the shell's expression `start`."""
    return ":".join(['"%s"/%s' % (start, shell_quote(folder)) for folder in folders])

def library_settings(libraries):
    """Returns what goes before a command in the root of the runfiles, for it to import `libraries`."""
    if not libraries:
        return ""
    return 'RUNFILES_DIR="${PWD%%/*}" PYTHONPATH=%s ' % python_path(imports_of(libraries), "$PWD")

def source_path(libraries):
    """Returns the `path` by which an action of run_with_libraries names Python files."""
    return runfiles_path if libraries else exec_path

def _file_link(file):
    return [file.short_path, file.path]

def _symlink(entry):
    return [entry.path, entry.target_file.path]

def _root_symlink(entry):
    return ["../" + entry.path, entry.target_file.path]

def run_with_libraries(ctx, libraries, arguments, tools, inputs, wrapper = [], **kwargs):
    """Like run_tessera, but the Python among `tools` can import `libraries`.

    With any, the command runs in a tree of runfiles that holds them and `inputs`. Every file can
    still be named by its exec path too.
    """
    if not libraries:
        run_tessera(ctx, arguments, tools = tools, inputs = inputs, wrapper = wrapper, **kwargs)
        return
    runfiles = runfiles_of(ctx, libraries)
    links = ctx.actions.args().use_param_file("%s", use_always = True).set_param_file_format("multiline")
    links.add_all(depset(transitive = [runfiles.files, inputs]), map_each = _file_link, expand_directories = False)
    links.add_all(runfiles.symlinks, map_each = _symlink)
    links.add_all(runfiles.root_symlinks, map_each = _root_symlink)

    script = ctx.file._in_runfiles
    linked = [entry.target_file for entry in runfiles.symlinks.to_list() + runfiles.root_symlinks.to_list()]
    start = [tools["TESSERA_PYTHON"].file, "-I", "-S", "-B", "-Xutf8", script.path]
    start += [links, ctx.workspace_name, ":".join(imports_of(libraries))]
    run_tessera(
        ctx,
        arguments,
        tools = tools,
        inputs = depset([script] + wrapper[:1] + linked, transitive = [runfiles.files, inputs]),
        wrapper = start + [file.path for file in wrapper[:1]] + wrapper[1:],
        **kwargs
    )
