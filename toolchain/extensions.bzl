"""The module extension that declares Tessera's pinned tools."""

load(":repositories.bzl", "tessera_repositories")

def _pinned_impl(module_ctx):
    tessera_repositories()
    return module_ctx.extension_metadata(reproducible = True)

pinned = module_extension(
    implementation = _pinned_impl,
    doc = "Declares @tessera_NAME for each group in third_party/groups.bzl.",
)
