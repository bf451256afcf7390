#!/usr/bin/env bash
# Packs a finished build into the SDK archive and the drop-in archive: package.sh BUILD OUTPUT
#
# WITH_CUDART=0 leaves libcudart out of the drop-in. CUDA_LICENSE names NVIDIA's licence text, for a
# toolkit that keeps it in an unusual place.
set -euo pipefail
shopt -s nullglob inherit_errexit

build=$(realpath "$1")
output=$(realpath -m "$2")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The packages that are compiled or linked into the library and the command.
compiled_in=(libcli11-dev libdlpack-dev libfmt-dev libhwy-dev libpcre2-dev libprotozero-dev
  libspdlog-dev libutf8proc-dev nlohmann-json3-dev)

cached() {
  sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"
}

# Prints the newest symbol versions that the given binaries ask of glibc and libstdc++.
requirements_of() {
  echo "Needs Linux on $(uname -m), with a glibc and a libstdc++ that define these versions:"
  for family in GLIBC GLIBCXX CXXABI; do
    readelf --version-info "$@" | grep -o "${family}_[0-9.]\+" | sort -V | tail -n 1
  done
}

find_cuda_license() {
  local major=$1 toolkit candidate
  toolkit=$(dirname "$(dirname "$(realpath "$(cached CMAKE_CUDA_COMPILER)")")")
  # NVIDIA's installer, conda, NVIDIA's wheels and its Debian packages, in that order.
  for candidate in "${CUDA_LICENSE:-}" "$toolkit/EULA.txt" "$toolkit/LICENSE" \
    "$toolkit"/*/nvidia_cuda_runtime-*/licenses/License.txt \
    /usr/share/doc/cuda-cudart-"$major"-*/copyright; do
    if [[ -f $candidate ]]; then
      echo "$candidate"
      return
    fi
  done
  echo "libcudart cannot ship without NVIDIA's licence: set CUDA_LICENSE, or WITH_CUDART=0" >&2
  return 1
}

# write_archive NAME FOLDER ENTRY...
write_archive() {
  local archive=$output/$1.tar.gz
  tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" --directory "${@:2}"
  echo "Wrote $archive"
}

pack_sdk() {
  local name=$release-$platform package
  local notices=$stage/$name/share/doc/tenon
  cmake --install "$build" --component sdk --prefix "$stage/$name" --strip >/dev/null
  for package in "${compiled_in[@]}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$notices/third-party/${package%-dev}.txt"
  done
  requirements_of "$build/lib/libtenon.so" "$build/bin/tenon" | tee "$notices/REQUIREMENTS.txt"
  write_archive "$name" "$stage" "$name"
}

# The archive has no top folder, so that it unpacks straight beside a program.
pack_drop_in() {
  local plugin=$1 folder=$stage/drop-in major license
  major=$(basename "$plugin" .so | tr -dc 0-9)
  local notices=$folder/tenon-cuda$major-notices
  install -D -m 644 "$(dirname "$0")/../LICENSE" "$notices/LICENSE"
  mv "$plugin" "$folder"
  if [[ ${WITH_CUDART:-1} != 0 ]]; then
    license=$(find_cuda_license "$major")
    cp --dereference "$(cached CUDA_cudart_LIBRARY)" "$folder/libcudart.so.$major"
    cp "$license" "$notices/LICENSE.libcudart"
  fi
  requirements_of "$folder"/*.so* | tee "$notices/REQUIREMENTS.txt"
  local entries=("$folder"/*)
  write_archive "$release-cuda$major-$platform" "$folder" "${entries[@]##*/}"
}

release=tenon-$(cached CMAKE_PROJECT_VERSION)
platform=linux-$(uname -m)
mkdir -p "$output"
pack_sdk

mkdir "$stage/cuda"
cmake --install "$build" --component cuda --prefix "$stage/cuda" --strip >/dev/null
plugin=$(find "$stage/cuda" -name 'libtenon-cuda*.so')
if [[ $plugin ]]; then
  pack_drop_in "$plugin"
else
  echo "There is no drop-in archive. $(<"$build/cuda-decision.txt")"
fi
