#!/bin/sh
# Usage: generate_pan.sh SPIN MODEL OUT_DIRECTORY
#
# Has SPIN generate the reduced engine. Promela's arrays have a fixed size, so each hidden array of
# one element becomes a pointer, which sweep_tables.h aims at a table of any size.
set -eu

spin=$(realpath "$1")
cp "$2" "$3/model.pml"
cd "$3"
"$spin" -Pcat -a model.pml >spin.log || {
  cat spin.log >&2
  exit 1
}
sed -E 's/^(\/\* hidden variable: \*\/[[:space:]]*)(.*) ([a-z_]+)\[1\];$/\1\2* \3 = (\2[1]){0};/' \
  pan.h >pan.h.new
mv pan.h.new pan.h
rm model.pml spin.log
