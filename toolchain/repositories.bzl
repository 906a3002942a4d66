"""The repositories that Tessera needs, for a WORKSPACE file. extensions.bzl calls the same."""

load("//third_party:groups.bzl", "DEV_GROUPS", "GROUPS")
load(":compat.bzl", "compat")
load(":pinned.bzl", "pinned_repositories")

def tessera_repositories():
    """Declares what the rules and the sources need. Each is fetched only when a target uses it."""
    compat(name = "tessera_compat")
    pinned_repositories(GROUPS)

def tessera_dev_repositories():
    """Declares what only Tessera's own tests and linters need."""
    pinned_repositories(DEV_GROUPS)
