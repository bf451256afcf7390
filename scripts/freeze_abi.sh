#!/usr/bin/env bash
# Copies the C headers and the example backend to tests/frozen/VERSION, where they stand for
# programs and plugins that were built against that release: scripts/freeze_abi.sh VERSION
# With --plugin before the name, it copies only the headers that a plugin sees.
set -euo pipefail
cd "$(dirname "$0")/.."

headers=(include)
if [[ ${1:-} == --plugin ]]; then
  headers=(include/tenon/plugin.h include/tenon/plugin include/tenon/c/types.h)
  shift
fi

copy=$PWD/tests/frozen/${1:?usage: $0 [--plugin] VERSION}
mkdir "$copy" "$copy/plugin" # An earlier copy must never change.
find "${headers[@]}" -name '*.h' -exec cp --parents --target-directory="$copy" {} +
cp examples/c_backend/*.[ch] "$copy/plugin"
