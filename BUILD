load("//rules:defs.bzl", "tessera_toolchain")
load("//toolchain:release.bzl", "archive", "command_line", "wheel")
load("//toolchain:toolchain.bzl", "dev_toolchain", "pinned_build")

package(default_visibility = ["//visibility:public"])

exports_files([
    ".clang-tidy",
    "CONTRIBUTING.md",
    "MODULE.bazel",
    "README.md",
])

PINNED_TOOLS = {
    "//rules:cc": "cc",
    "//rules:ptxas": "ptxas",
    "//rules:spin": "spin",
    "//src/verify:pan": "pan",
}

# The command line. It exports Pallas kernels with the caller's own Python.
command_line(
    name = "tessera",
    program = "//src/cli:tessera",
    tools = PINNED_TOOLS,
)

command_line(
    name = "tessera_with_jax",
    program = "//src/cli:tessera",
    tools = PINNED_TOOLS | {"//rules:python": "python"},
)

LINUX_X86_64 = [
    "@platforms//cpu:x86_64",
    "@platforms//os:linux",
]

# What .bazelrc selects in this repository; see toolchain/toolchain.bzl.
dev_toolchain(
    name = "dev_programs",
    pan = "//src/verify:pan",
    tessera = "//src/cli:tessera",
)

toolchain(
    name = "dev_toolchain",
    exec_compatible_with = LINUX_X86_64,
    toolchain = ":dev_programs",
    toolchain_type = "//rules:toolchain_type",
    visibility = ["//visibility:private"],
)

# These and :programs are for other repositories. `manual` keeps //... from building them here.
[
    pinned_build(
        name = "pinned_" + name,
        program = program,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    for name, program in {
        "pan": "//src/verify:pan",
        "tessera": "//src/cli:tessera",
    }.items()
]

# toolchain/dist.BUILD has the next five targets too.
tessera_toolchain(
    name = "programs",
    pan = ":pinned_pan",
    tags = ["manual"],
    tessera = ":pinned_tessera",
)

toolchain(
    name = "toolchain",
    exec_compatible_with = LINUX_X86_64,
    toolchain = ":programs",
    toolchain_type = "//rules:toolchain_type",
)

# The Python packages, for tessera_pytest.
alias(
    name = "python",
    actual = "//src/python",
)

# The launcher of GPU kernels.
alias(
    name = "runtime",
    actual = "//src/runtime",
)

# "tessera_reference.h", for a test's reference in C.
alias(
    name = "reference",
    actual = "//src/testing:reference",
)

# The command line for use without Bazel, which is also this Bazel module with nothing to compile.
archive(
    name = "dist",
    srcs = [
        "MODULE.bazel",
        "WORKSPACE",
        "WORKSPACE.bzlmod",
        "bazelw",
        "//rules:files",
        "//src/target:chips.bzl",
        "//third_party:files",
        "//toolchain:files",
    ],
    out = "dist.tar.gz",
    placed = {
        "//toolchain:dist_chips.BUILD": "src/target/BUILD",
        "//src/cli:tessera.stripped": "bin/tessera",
        "//src/python": "python/",
        "//src/runtime:shipped": "runtime/",
        "//src/testing:reference_files": "reference/",
        "//src/verify:pan": "libexec/tessera/pan",
        "//third_party:spin": "libexec/tessera/spin",
        "//toolchain:dist.BUILD": "BUILD",
        "@tessera_libs//:lib/libjansson.so.4": "lib/",
        "@tessera_solver//:libraries": "lib/",
    },
)

# The command line and the Python packages, for pip. The tag is that of the glibc in @tessera_cc.
wheel(
    name = "wheel",
    out = "rules_tessera-0.1.0-py3-none-manylinux_2_28_x86_64.whl",
    placed = {
        "//src/cli:tessera": "tessera/_native/bin/tessera",
        "//src/python": "./",
        "//src/verify:pan": "tessera/_native/libexec/tessera/pan",
        "//third_party:spin": "tessera/_native/libexec/tessera/spin",
        "//toolchain/wheel:METADATA": "dist-info/",
        "//toolchain/wheel:NOTICE": "dist-info/licenses/",
        "//toolchain/wheel:_tessera_command.py": "_tessera_command.py",
        "//toolchain/wheel:entry_points.txt": "dist-info/",
        "//toolchain/wheel:tcc": "tessera/_native/libexec/tessera/",
        "//toolchain/wheel:tcc_licenses": "dist-info/licenses/",
        "@tessera_libs//:lib/libjansson.so.4": "tessera/_native/lib/",
        "@tessera_libs//:licenses": "dist-info/licenses/",
        "@tessera_libs//:licenses/libiconv/COPYING.LIB": "dist-info/licenses/tcc/",
        "@tessera_llvm//:licenses": "dist-info/licenses/",
        "@tessera_solver//:libraries": "tessera/_native/lib/",
        "@tessera_solver//:licenses": "dist-info/licenses/",
        "@tessera_spin//:copyright": "dist-info/licenses/spin/",
    },
)
