#!/usr/bin/env bash
# Compiles only the sources that are particular to Windows or to Arm, with warnings as errors.
#
# Nothing is linked, so Debian's cross compilers will do, with this machine's dependencies.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install_packages.sh build ports

# configure FOLDER SYSTEM PROCESSOR C_COMPILER CXX_COMPILER
configure() {
  cmake -G Ninja -S . -B "$1" --log-level=WARNING \
    -DCMAKE_SYSTEM_NAME="$2" -DCMAKE_SYSTEM_PROCESSOR="$3" \
    -DCMAKE_C_COMPILER="$4" -DCMAKE_CXX_COMPILER="$5" \
    -DCMAKE_INCLUDE_PATH=/usr/include -DCMAKE_LIBRARY_PATH="/usr/lib/$(c++ -print-multiarch)" \
    -DTENON_CUDA=OFF -DTENON_WERROR=ON "${@:6}"
}

configure build/ports/windows Windows AMD64 x86_64-w64-mingw32-{gcc,g++}-posix
cmake --build build/ports/windows --target tenon_system tenon_console

# Each source is an object of its own here, and is chosen by its name.
configure build/ports/arm Linux aarch64 aarch64-linux-gnu-{gcc,g++} -DTENON_UNITY_BUILD=OFF
objects=$(ninja -C build/ports/arm -t targets all | grep -oE '^[^:]*(neon|aarch64|half/matmul)\.cpp\.o')
xargs cmake --build build/ports/arm --target <<<"$objects"
