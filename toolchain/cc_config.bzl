"""Describes the pinned gcc and mold to Bazel.

No path in a command line is absolute, so every checkout and machine can share cached actions. Each
feature is a set of flags: `dbg` is turned on by `-c dbg`, `asan` by `--features=asan`, and the rest
always. Flags come in the order of the features, so a later -O wins. Bazel adds its own features for
include paths, inputs and outputs.
"""

load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

_TRIPLE = "x86_64-conda-linux-gnu"
_COMPILE = ["c-compile", "c++-compile", "preprocess-assemble"]
_LINK = ["c++-link-executable", "c++-link-dynamic-library", "c++-link-nodeps-dynamic-library"]
_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

def _feature(name, compile = [], link = [], enabled = False):
    return feature(name = name, enabled = enabled, flag_sets = [
        flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])
        for actions, flags in [(_COMPILE, compile), (_LINK, link)]
        if flags
    ])

def _cc_config_impl(ctx):
    root = ctx.label.workspace_root
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "tessera-gcc",
        target_system_name = _TRIPLE,
        target_cpu = "k8",
        target_libc = "glibc",
        compiler = "gcc",
        builtin_sysroot = "%s/%s/sysroot" % (root, _TRIPLE),
        tool_paths = [
            tool_path(name = tool, path = "bin/%s-%s" % (_TRIPLE, tool))
            for tool in ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
        ],
        features = [
            _feature("supports_pic", enabled = True),
            _feature("supports_start_end_lib", enabled = True),
            # gcc would otherwise follow the sandbox's links, and report headers by their real paths.
            _feature("hermetic", enabled = True, compile = [
                "-no-canonical-prefixes",
                "-fno-canonical-system-headers",
                "-Wdate-time",
            ], link = [
                "-no-canonical-prefixes",
                "-B%s/bin" % root,
                "-fuse-ld=mold",
                "-fno-use-linker-plugin",
                "-static-libgcc",
                # DT_RPATH, unlike DT_RUNPATH, also serves the libraries' own dependencies.
                "-Wl,--disable-new-dtags",
            ]),
            # The simulators are useless unoptimised, so only `-c dbg` turns this off.
            _feature("fast", enabled = True, compile = [
                "-O2",
                "-fno-semantic-interposition",
                "-ffunction-sections",
                "-fdata-sections",
            ], link = ["-Wl,--gc-sections"]),
            _feature("dbg", compile = ["-O0", "-g"]),
            _feature(
                "asan",
                compile = _SANITIZERS + ["-O1", "-g1", "-fno-omit-frame-pointer"],
                link = _SANITIZERS + ["-static-libasan", "-static-libubsan"],
            ),
            # The C++ library is static, so a program needs nothing of the machine but glibc.
            _feature("system_libraries", enabled = True, link = [
                "-Wl,--push-state,--as-needed",
                "-l:libstdc++.a",
                "-lm",
                "-ldl",
                "-lrt",
                "-Wl,--pop-state",
                "-pthread",
            ]),
        ],
    )

cc_config = rule(implementation = _cc_config_impl, doc = "Must be declared in @tessera_cc.")
