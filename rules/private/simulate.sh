#!/bin/sh
# simulate.sh COMMAND...: runs `tessera test --record`. A failed test is a result, which the record
# holds; any other failure is this action's.
log=$("$@" 2>&1) || [ $? = 1 ] || {
  printf '%s\n' "$log" >&2
  exit 1
}
