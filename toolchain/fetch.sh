#!/usr/bin/env bash
# fetch.sh LOCK DIR [TRIM]: installs the packages of LOCK in a folder under DIR and prints its path.
#
# The folder is named after the lock and the TRIM script, which runs inside it. It appears whole or
# not at all, so one that exists is complete and any number of builds can share it.
#
# A line of LOCK is "SOURCE NAME VERSION BUILD SHA256", where SOURCE is conda, unsolved, deb or pypi;
# third_party/relock writes it. Each package comes through its registry's own client, so the
# machine's mirrors and proxies apply, and must have that sha256.
set -euo pipefail
# shellcheck source=toolchain/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

lock=$1
trim=${3:-/dev/null}
group=$(basename "$lock" .lock)
final=$2/$group-$(cat "$lock" "$trim" | sha256sum | cut -c1-16)

# Prints "name version build sha256" for each package of one kind.
rows() { sed -n "s/^$1 //p" "$lock"; }

download_failed() {
  die "could not download the pinned '$group' packages from $1. Nothing was installed." \
    "$(tail -n 20 "$work/log")" \
    "Check the network and any proxy, then build again. If a pinned version has been" \
    "withdrawn, 'third_party/relock $group' in rules_tessera pins the current one."
}

wrong_hash() {
  die "$1 does not have the sha256 that $group.lock pins ($2). Nothing was installed." \
    "A mirror or a cache may be damaged: clear it and build again. If you trust the new" \
    "file, 'third_party/relock $group' in rules_tessera pins it."
}

# check_conda_hashes FILE...: the client checks each download against these records of its own.
check_conda_hashes() {
  local known name version sha256
  known=$(grep -ohE '"sha256": "[0-9a-f]{64}"' "$@" || true)
  while read -r name version _ sha256; do
    [[ $known == *"\"$sha256\""* ]] || wrong_hash "$name $version" "$sha256"
  done < <(rows conda)
}

install_conda() {
  local client specs options=(--no-deps)
  mapfile -t specs < <(rows conda | awk '{ print $1 "=" $2 "=" $3 }')
  [ ${#specs[@]} -gt 0 ] || return 0
  client=$(conda_client)
  # conda's plan has no hashes, so it can only be checked afterwards.
  if [ "${client##*/}" != conda ]; then
    conda_create "$client" "$work/env" --dry-run --json "${options[@]}" "${specs[@]}" \
      >"$work/log" 2>&1 || download_failed conda-forge
    check_conda_hashes "$work/log"
    # Files that record their prefix must be the same on every machine.
    options+=(--relocate-prefix /nonexistent/tessera)
  fi
  conda_create "$client" "$work/env" "${options[@]}" "${specs[@]}" >"$work/log" 2>&1 ||
    download_failed conda-forge
  check_conda_hashes "$work"/env/conda-meta/*.json
}

# The solver would refuse these, so they are installed from the address in the channel's record.
install_unsolved() {
  local client name version build sha256 url
  while read -r name version build sha256; do
    client=$(conda_client)
    [ "$(conda_field "$client" "$name=$version=$build" sha256)" = "$sha256" ] ||
      wrong_hash "$name $version" "$sha256"
    url=$(conda_field "$client" "$name=$version=$build" url)
    "$client" install --yes --quiet --prefix "$work/env" "$url#sha256:$sha256" \
      >"$work/log" 2>&1 </dev/null || download_failed conda-forge
  done < <(rows unsolved)
}

# A conda package's licences are not among the files that it installs. This puts them in
# licenses/NAME, from the client's unpacked copy of the package.
keep_conda_licenses() {
  local name version build unpacked
  while read -r name version build _; do
    unpacked=$(grep -shoP '"extracted_package_dir": "\K[^"]+' \
      "$work/env/conda-meta/$name-$version-$build.json") || continue
    [ -d "$unpacked/info/licenses" ] || continue
    mkdir -p "$work/env/licenses"
    cp -RL "$unpacked/info/licenses" "$work/env/licenses/$name"
  done < <(rows conda)
}

install_debs() {
  local name version sha256 advice="Build on Debian 12, or in a container of it."
  while read -r name version _ sha256; do
    [ "$name" != spin ] ||
      advice="Install spin yourself and name it with --repo_env=TESSERA_SPIN=/path/to/spin."
    command -v apt-get >/dev/null ||
      die "$name $version is a Debian package, and apt-get was not found." "$advice"
    deb_download "$work/$name" "$name=$version" >"$work/log" 2>&1 </dev/null ||
      download_failed Debian
    [ "$(sha256_of "$work/$name"/*.deb)" = "$sha256" ] || wrong_hash "$name $version" "$sha256"
    dpkg-deb --extract "$work/$name"/*.deb "$work/env"
  done < <(rows deb)
}

install_wheels() {
  rows pypi | awk '{ print $1 "==" $2 " --hash=sha256:" $4 }' >"$work/requirements.txt"
  [ -s "$work/requirements.txt" ] || return 0
  "$work/env/bin/python" -I -m pip install --no-deps --require-hashes --only-binary :all: \
    --requirement "$work/requirements.txt" >"$work/log" 2>&1 && return
  if grep -q 'DO NOT MATCH THE HASHES' "$work/log"; then
    wrong_hash "a wheel" "$(grep -m1 -B1 'Expected sha256' "$work/log" | xargs)"
  fi
  download_failed PyPI
}

# One process installs at a time. One that waited for the lock looks again before it starts.
if [ ! -d "$final" ]; then
  mkdir -p "$2"
  exec 9<"$2"
  flock 9
fi
if [ ! -d "$final" ]; then
  work=$final.partial
  trap 'rm -rf "$work"' EXIT
  trap 'exit 130' INT TERM
  rm -rf "$work"
  mkdir "$work"
  echo "Fetching the pinned '$group' packages" >&2
  install_conda
  install_unsolved
  keep_conda_licenses
  rm -rf "$work/env/conda-meta"
  mkdir -p "$work/env"
  install_debs
  install_wheels
  (cd "$work/env" && bash -euo pipefail -O extglob -s) <"$trim" >&2
  # Trimming leaves links that lead nowhere, which Bazel does not take as inputs.
  find "$work/env" -xtype l -delete
  mv "$work/env" "$final"
fi
echo "$final"
