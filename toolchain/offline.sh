#!/usr/bin/env bash
# offline.sh INSTALL_BASE CACHE: prints a folder whose bazelrc lets Bazel run with no registry.
#
# Bazel's own module depends on others (rules_java, protobuf, ...) that Tessera never uses. The
# folder holds an empty stand-in for each, the copy of `platforms` that ships inside Bazel, a
# `rules_cc` that forwards today's load paths to the rules built into Bazel 7 and 8, a `rules_python`
# with `py_library`, and skylib's `bzl_library`. Its bazelrc overrides each module with its
# stand-in, and turns downloads off.
#
# The folder is named after this script and the Bazel, and is renamed into place when it is whole.
set -euo pipefail

base=${1%/}
cache=$2
final=$cache/offline-$(cat "${BASH_SOURCE[0]}" - <<<"$base" | sha256sum | cut -c1-16)
echo "$final"
[ ! -d "$final" ] || exit 0

major=$(cut -d. -f1 "$base/build-label.txt")
work=$(mktemp -d "$final.XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"

# append FILE LINE...: also makes the file's folder a package.
append() {
  mkdir -p "${1%/*}"
  touch "${1%/*}/BUILD"
  printf '%s\n' "${@:2}" >>"$1"
}
# define FILE NAME BODY: adds a Starlark function of one line.
define() { append "$1" "def $2(**kwargs):" "    $3"; }
option() { echo "$*" >>bazelrc; }
public='package(default_visibility = ["//visibility:public"])'

# empty_module NAME: a module with no targets and no dependencies, in place of the real one.
empty_module() {
  append "$1/WORKSPACE" ""
  echo "module(name = \"$1\")" >"$1/MODULE.bazel"
  option common "'--override_module=$1=$final/$1'"
}

# One for each dependency of @bazel_tools. Those with `repo_name = None` only raise the version of a
# module that something else brings in, and Bazel refuses to override a module that is not there.
stand_in_for_modules() {
  local name
  mkdir -p registry/modules
  cp -r "$base/platforms" platforms
  while read -r name; do
    empty_module "$name"
  done < <(grep -v 'repo_name = None' "$base/embedded_tools/MODULE.bazel" |
    sed -n 's/^bazel_dep(name = "\([^"]*\)".*/\1/p')
  # Bazel's copy of `platforms` declares no host platform as a module, and its BUILD loads rules_license.
  append platforms/MODULE.bazel \
    'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
  printf '%s\n' "$public" \
    'constraint_setting(name = "incompatible_setting")' \
    'constraint_value(name = "incompatible", constraint_setting = ":incompatible_setting")' \
    >platforms/BUILD
}

# Like the real rule, it gives its own files and those of its deps.
stand_in_for_skylib() {
  empty_module bazel_skylib
  append bazel_skylib/bzl_library.bzl 'def bzl_library(srcs = [], deps = [], **kwargs):' \
    '    native.filegroup(srcs = srcs + deps, **kwargs)'
}

# Bazel 9 has no C rules of its own: there the names load, but nothing can be compiled.
stand_in_for_rules_cc() {
  local path name body
  for path in cc_binary cc_import cc_library cc_test toolchains/cc_toolchain{,_suite}; do
    name=${path##*/}
    body="native.$name(**kwargs)"
    [ "$major" -lt 9 ] || body=pass
    define "rules_cc/cc/$path.bzl" "$name" "$body"
    define rules_cc/cc/defs.bzl "$name" "$body"
  done
  if [ "$major" -lt 9 ]; then
    append rules_cc/cc/common/builtin.bzl 'common = cc_common' 'Info = CcInfo'
  else
    append rules_cc/cc/common/builtin.bzl 'common = None' 'Info = provider()'
  fi
  append rules_cc/cc/common/cc_common.bzl 'load(":builtin.bzl", "common")' 'cc_common = common'
  append rules_cc/cc/common/cc_info.bzl 'load(":builtin.bzl", "Info")' 'CcInfo = Info'
  # The real module's bzl_library targets.
  append rules_cc/cc/BUILD "$public" 'filegroup(name = "core_rules", srcs = glob(["cc_*.bzl"]))'
  append rules_cc/cc/common/BUILD "$public" 'filegroup(name = "common", srcs = glob(["*.bzl"]))'
  [ "$major" != 7 ] || cp "$base/embedded_tools/tools/cpp/cc_toolchain_config_lib.bzl" rules_cc/cc/
}

# Bazel 7 has py_library and PyInfo built in. Later ones get as much of them as the rules read.
stand_in_for_rules_python() {
  local folder=rules_python/python
  append $folder/BUILD "$public" 'filegroup(name = "py_info_bzl", srcs = glob(["*.bzl"]))'
  append $folder/defs.bzl 'load(":py_info.bzl", info = "PyInfo")' \
    'load(":py_library.bzl", library = "py_library")' 'PyInfo = info' 'py_library = library'
  if [ "$major" = 7 ]; then
    append $folder/builtin.bzl 'Info = PyInfo'
    append $folder/py_info.bzl 'load(":builtin.bzl", "Info")' 'PyInfo = Info'
    define $folder/py_library.bzl py_library 'native.py_library(**kwargs)'
    return
  fi
  append $folder/py_info.bzl 'PyInfo = provider()'
  cat >$folder/py_library.bzl <<'END'
load(":py_info.bzl", "PyInfo")

def _folder(ctx, relative):
    parts = [ctx.label.workspace_name or ctx.workspace_name]
    for part in (ctx.label.package + "/" + relative).split("/"):
        if part == "..":
            parts.pop()
        elif part not in ["", "."]:
            parts.append(part)
    return "/".join(parts)

def _impl(ctx):
    infos = [dep[PyInfo] for dep in ctx.attr.deps if PyInfo in dep]
    folders = [_folder(ctx, relative) for relative in ctx.attr.imports]
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data, collect_default = True)
    return [
        DefaultInfo(files = depset(ctx.files.srcs), runfiles = runfiles),
        PyInfo(
            imports = depset(folders, transitive = [info.imports for info in infos]),
            transitive_sources = depset(ctx.files.srcs, transitive = [info.transitive_sources for info in infos]),
        ),
    ]

py_library = rule(
    implementation = _impl,
    attrs = {name: attr.label_list(allow_files = True) for name in ["data", "deps", "srcs"]} |
            {"imports": attr.string_list()},
)
END
}

# --config=workspace: without bzlmod, Bazel 7 registers Java toolchains, which load these names.
stand_in_for_workspace_mode() {
  local name
  for name in binary test; do define rules_python/python/defs.bzl "py_$name" pass; done
  for name in binary import library test; do define rules_java/java/defs.bzl "java_$name" pass; done
  option common --noenable_workspace
  option common:workspace --noenable_bzlmod --enable_workspace
  for name in bazel_skylib platforms rules_cc rules_java rules_python; do
    option common:workspace "'--override_repository=$name=$final/$name'"
  done
}

# config_record NAME DEFAULTS: as much of rules_cc's constructor as cc_config.bzl needs.
config_record() {
  define rules_cc/cc/cc_toolchain_config_lib.bzl "$1" \
    "return struct(type_name = '$1', **(dict($2) | kwargs))"
}

# From Bazel 8 on, @bazel_tools itself loads rules and names targets that live in other modules.
stand_in_for_bazel_tools() {
  local name
  option common --incompatible_autoload_externally=
  define rules_shell/shell/sh_binary.bzl sh_binary \
    'native.filegroup(name = kwargs["name"], srcs = kwargs["srcs"])'
  config_record feature "env_sets = [], implies = [], provides = [], requires = []"
  config_record flag_group "flag_groups = [], iterate_over = None, expand_if_equal = None, $(
    printf 'expand_if_%s = None, ' available not_available true false
  )"
  config_record flag_set "with_features = []"
  config_record tool_path ""
  [ "$major" = 8 ] || return 0
  append rules_cc/cc/BUILD \
    'cc_libc_top_alias(name = "current_libc_top")' \
    'cc_toolchain_alias(name = "current_cc_toolchain")' \
    'cc_toolchain_alias(name = "optional_current_cc_toolchain", mandatory = False)'
  append rules_cc/cc/private/toolchain/fail.sh '#!/bin/sh' 'exit 1'
  chmod +x rules_cc/cc/private/toolchain/fail.sh
  append rules_cc/cc/private/toolchain/BUILD "$public"
  for name in grep-includes interface_library_builder link_dynamic_library; do
    append rules_cc/cc/private/toolchain/BUILD "filegroup(name = '$name', srcs = ['fail.sh'])"
  done
}

stand_in_for_modules
stand_in_for_skylib
stand_in_for_rules_cc
stand_in_for_rules_python
if [ "$major" = 7 ]; then stand_in_for_workspace_mode; else stand_in_for_bazel_tools; fi
option common "'--registry=file://${final// /%20}/registry'" --lockfile_mode=off
option common --experimental_repository_disable_download
# The sandbox hides the temporary folder, and the cache may lie there.
option common "'--sandbox_add_mount_pair=$cache'"
mv -T "$work" "$final" 2>/dev/null || [ -d "$final" ]
