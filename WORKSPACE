# Only read with --config=workspace; MODULE.bazel is the default.
workspace(name = "rules_tessera")

load("//toolchain:repositories.bzl", "tessera_dev_repositories", "tessera_repositories")

tessera_repositories()

tessera_dev_repositories()

register_toolchains("//:toolchain")
