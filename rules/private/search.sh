#!/bin/sh
# search.sh RESULT TIMELINE SETS COMMAND...: runs `tessera verify`, and writes its status and its
# report to RESULT. SETS is empty, or a file with an input set on each line.
result=$1 timeline=$2 sets=$3
shift 3
if [ -n "$sets" ]; then
  while read -r line; do set -- "$@" --in-set "$line"; done <"$sets"
fi
report=$("$@" --html "$timeline" 2>&1)
status=$?
# 0, 1 and 3 are verdicts. Any other failure may be the machine's, and must not be cached.
case $status in
  0 | 1 | 3) printf '%s\n%s\n' "$status" "$report" >"$result" ;;
  *)
    printf '%s\n' "$report" >&2
    exit "$status"
    ;;
esac
