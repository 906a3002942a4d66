"""The module extensions that declare Tessera's pinned tools."""

load(":repositories.bzl", "tessera_dev_repositories", "tessera_repositories")

# The locks pin everything, so neither extension needs a record in MODULE.bazel.lock.
def _pinned_impl(module_ctx):
    tessera_repositories()
    return module_ctx.extension_metadata(reproducible = True)

pinned = module_extension(
    implementation = _pinned_impl,
    doc = "Declares @tessera_compat, and @tessera_NAME for each of GROUPS in third_party/groups.bzl.",
)

def _pinned_dev_impl(module_ctx):
    tessera_dev_repositories()
    return module_ctx.extension_metadata(reproducible = True)

pinned_dev = module_extension(
    implementation = _pinned_dev_impl,
    doc = "The same for DEV_GROUPS. It is a dev_dependency, so it never runs for another module.",
)
