"""The repository rule for a group of pinned packages. Bazel runs it only when a target needs its files.

fetch.sh does the installing, so that bazelw and the linters can use it without Bazel. The repository
is a folder of links to what it installed, with a BUILD file from third_party/repos.
"""

visibility("private")

def _watched(repository_ctx, path):
    """Returns a file of rules_tessera, which need not exist; changing it refetches."""
    file = repository_ctx.path(Label("//:MODULE.bazel")).dirname.get_child(*path.split("/"))
    repository_ctx.watch(file)
    return file

def _install(repository_ctx, group):
    cache = repository_ctx.getenv("TESSERA_CACHE")
    trim = _watched(repository_ctx, "third_party/repos/%s.sh" % group)
    result = repository_ctx.execute(
        [
            "bash",
            _watched(repository_ctx, "toolchain/fetch.sh"),
            _watched(repository_ctx, "third_party/locks/%s.lock" % group),
            cache or repository_ctx.path(".packages"),
        ] + ([trim] if trim.exists else []),
        timeout = 3600,
    )
    if result.return_code != 0:
        fail("\n" + result.stderr)
    installed = repository_ctx.path(result.stdout.strip())
    if cache:
        repository_ctx.watch(installed)  # Fetch again if the cache is emptied.
    for entry in installed.readdir():
        repository_ctx.symlink(entry, entry.basename)

def _pinned_packages_impl(repository_ctx):
    group = repository_ctx.attr.group
    own_spin = repository_ctx.getenv("TESSERA_SPIN") if group == "spin" else None
    if own_spin:
        repository_ctx.symlink(own_spin, "bin/spin")
    else:
        repository_ctx.report_progress("Installing the pinned '%s' packages" % group)
        _install(repository_ctx, group)
    build = _watched(repository_ctx, "third_party/repos/%s.BUILD" % group)
    if not build.exists:
        build = _watched(repository_ctx, "third_party/repos/default.BUILD")
    repository_ctx.template("BUILD.bazel", build, executable = False)

_pinned_packages = repository_rule(
    implementation = _pinned_packages_impl,
    doc = "Installs one lock of third_party/locks, after checking every sha256.",
    attrs = {"group": attr.string(doc = "A name in third_party/groups.bzl.", mandatory = True)},
)

def pinned_repositories(groups):
    """Declares @tessera_NAME for each NAME of `groups`, a table of third_party/groups.bzl."""
    for group in groups:
        _pinned_packages(name = "tessera_" + group, group = group)
