#!/usr/bin/env bash
# Runs a Windows program under Wine, so that a crash is a failure: wine.sh PROGRAM [ARGUMENT...]
set -uo pipefail

export WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
# No .NET, browser or menu entries are installed. Nor does the debugger start, since a program of
# several threads that it ends may have the status 0.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe='

# So may one whose stack overflows. GoogleTest makes this file as it starts, and removes it at its end.
unfinished=$(mktemp --dry-run)
trap 'rm -f "$unfinished"' EXIT
TEST_PREMATURE_EXIT_FILE=Z:$unfinished wine "$@" || exit
if [[ -e $unfinished ]]; then
  echo "$1 ended before its tests did" >&2
  exit 1
fi
