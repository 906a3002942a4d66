#!/usr/bin/env bash
# compile_commands.sh [PATTERN...]: writes compile_commands.json for the C and C++ targets that the
# patterns match, by default //..., and generates the headers that they include.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

targets=$(./bazelw query --noshow_progress "kind('cc_.* rule', set(${*:-//...}))")
[ -n "$targets" ] || {
  echo "error: no C or C++ target matches $*" >&2
  exit 1
}
xargs ./bazelw build --show_result=0 --norun_validations \
  --aspects=//toolchain:compile_commands.bzl%compile_commands --output_groups=compile_commands <<<"$targets"

# The target //PACKAGE:NAME has its entries, one a line, in PACKAGE/NAME.compile_commands.
bin=$(./bazelw info bazel-bin)
entries=$(while read -r target; do cat "$bin/${target/://}.compile_commands"; done <<<"$targets")

# The entries start from the checkout, so that an editor opens the real files. Bazel's own folders
# are named in full, because the next build may move the links to them.
in_json() { printf '%s\n' "$1" | sed 's/["\\]/\\&/g'; }
checkout=$(in_json "$PWD")
external=$(in_json "$(./bazelw info output_base)/external")
generated=$(in_json "${bin%/bazel-out/*}/bazel-out")
separator='['
while read -r entry; do
  entry=${entry//\"bazel-out\//\""$generated"/}
  entry=${entry//\"external\//\""$external"/}
  entry=${entry//=external\//="$external"/}
  printf '%s\n%s' "$separator" "${entry/@CHECKOUT@/"$checkout"}"
  separator=,
done < <(grep . <<<"$entries") >compile_commands.json.partial
[ "$separator" = , ] || printf '[' >compile_commands.json.partial
printf '\n]\n' >>compile_commands.json.partial
mv compile_commands.json.partial compile_commands.json
echo "wrote $PWD/compile_commands.json"
