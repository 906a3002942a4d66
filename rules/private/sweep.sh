#!/bin/sh
# sweep.sh REPORT (LABEL RESULT)...: writes a table of the verdicts that search.sh left. If one is
# not `ok`, it prints that one's report and the table, and fails.
report=$1
shift
newline='
'
table='' worst=0
while [ $# -gt 0 ]; do
  text='' summary=''
  {
    read -r status
    while IFS= read -r line; do
      text=$text$line$newline
      case $line in *": "*" on tpu_"* | *": "*" on gpu_"*) summary=${line#*: } ;; esac
    done
  } <"$2"
  if [ "$status" != 0 ]; then
    printf '== %s\n%s\n' "$1" "$text" >&2
    [ "$worst" = 1 ] || worst=$status
  fi
  table="$table$1  $summary$newline"
  shift 2
done
if [ "$worst" != 0 ]; then
  printf '%s' "$table" >&2
  exit "$worst"
fi
printf '%s' "$table" >"$report"
