#!/bin/sh
# verdict.sh RESULT REPORT: writes the report of a proof, or else prints it and fails.
copy() { while IFS= read -r line; do printf '%s\n' "$line"; done; }

exec <"$1"
read -r status
if [ "$status" != 0 ]; then
  copy >&2
  exit "$status"
fi
copy >"$2"
