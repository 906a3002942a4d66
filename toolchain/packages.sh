# shellcheck shell=bash
# What fetch.sh and third_party/relock share: calling the package managers' own clients.

die() {
  printf 'error: %s\n' "$1" >&2
  shift
  [ $# -eq 0 ] || printf '%s\n' "$@" >&2
  exit 1
}

# Prints the conda client: $TESSERA_CONDA, else the first one on PATH.
conda_client() {
  local name
  for name in ${TESSERA_CONDA:-micromamba mamba conda}; do
    command -v "$name" && return
  done
  die "micromamba was not found (looked for: ${TESSERA_CONDA:-micromamba, mamba, conda})." \
    "Tessera fetches its pinned tools with it. Install it as its manual says" \
    "(mamba.readthedocs.io), then put it on PATH or name it in TESSERA_CONDA."
}

# conda_create CLIENT PREFIX ARGUMENT...
conda_create() {
  "$1" create --yes --quiet --prefix "$2" --override-channels --channel conda-forge "${@:3}"
}

# conda_field CLIENT SPEC KEY: a field of the channel's record of one package.
conda_field() {
  "$1" search --json --override-channels --channel conda-forge "$2" |
    awk -F'"' -v key="$3" '$2 == key && !seen++ { print $4 }'
}

# deb_download DIR NAME=VERSION: leaves the .deb in DIR. Needs no root: when the system's package
# lists do not know the version, it reads fresh ones into DIR.
deb_download() (
  mkdir -p "$1/lists/partial" && cd "$1" || exit
  apt-get download "$2" && exit
  local private=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1)
  apt-get "${private[@]}" update
  apt-get "${private[@]}" download "$2"
)

sha256_of() { sha256sum <"$1" | cut -c1-64; }
