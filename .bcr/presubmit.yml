# What Bazel's central registry checks before it takes a release. tests/consumer/registry_test.py
# reads the targets from here. The machines need micromamba; see CONTRIBUTING.md.
matrix:
  platform: [debian11]
  bazel: [7.x, 8.x]
tasks:
  public_files:
    name: Build the public Starlark libraries
    platform: ${{ platform }}
    bazel: ${{ bazel }}
    build_targets:
      - "@rules_tessera//rules:defs"
      - "@rules_tessera//toolchain:extensions"
      - "@rules_tessera//toolchain:repositories"
bcr_test_module:
  module_path: tests/consumer/samples
  matrix:
    platform: [debian11]
    bazel: [7.x, 8.x]
  tasks:
    samples:
      name: Prove, test and package the samples
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets:
        - "//..."
