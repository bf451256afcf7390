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
linux_requirements_of() {
  local libraries="a glibc and a libstdc++ that define these versions" families=(GLIBC GLIBCXX CXXABI)
  if [[ $target_root ]]; then
    libraries="a glibc that defines this version" families=(GLIBC)
  fi
  echo "Needs Linux on ${platform#linux-}, with $libraries:"
  for family in "${families[@]}"; do
    readelf --version-info "$@" | grep -o "${family}_[0-9.]\+" | sort -V | tail -n 1
  done
  if [[ $target_root && $(readelf --dynamic "$@") == *libstdc++* ]]; then
    echo "libcudart also loads libstdc++.so.6 and libgcc_s.so.1, of any age."
  fi
}

windows_requirements_of() {
  echo "Needs 64-bit Windows 10 or later, whose ucrtbase.dll it opens, and imports from these:"
  "$(cached CMAKE_OBJDUMP)" --private-headers "$@" | sed -n 's/^\s*DLL Name: //p' |
    grep -v '^tenon' | sort -fu
}

# copy_third_party_notices FOLDER
copy_third_party_notices() {
  local package
  for package in "${compiled_in[@]}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$1/${package%-dev}.txt"
  done
  [[ $target_root ]] || return 0
  # A target has its own builds of these two.
  cp "$target_root/notices/pcre2.txt" "$1/libpcre2.txt"
  cp "$target_root/notices/utf8proc.txt" "$1/libutf8proc.txt"
  copy_runtime_notices "$1"
}

# A target's binaries contain the compiler's runtime: copy_runtime_notices FOLDER
copy_runtime_notices() {
  if [[ $platform == windows-* ]]; then
    cp /usr/share/doc/gcc-mingw-w64-base/copyright "$1/gcc-runtime.txt"
    cp /usr/share/doc/mingw-w64-common/copyright "$1/mingw-w64.txt"
  else
    install -m 644 "$target_root/toolchain/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" \
      "$1/gcc-runtime.txt"
  fi
}

find_cuda_license() {
  local major=$1 toolkit candidate
  toolkit=$(dirname "$(dirname "$(realpath "$(cached CMAKE_CUDA_COMPILER)")")")
  # A target's own, NVIDIA's installer, conda, NVIDIA's wheels and its Debian packages, in that order.
  for candidate in "${CUDA_LICENSE:-}" "${target_root:+$target_root/notices/cudart.txt}" \
    "$toolkit/EULA.txt" "$toolkit/LICENSE" \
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
  local archive=$output/$1
  if [[ $platform == windows-* ]]; then
    archive+=.zip
    rm -f "$archive"
    (cd "$2" && zip --quiet --recurse-paths -X "$archive" "${@:3}")
  else
    archive+=.tar.gz
    tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" --directory "${@:2}"
  fi
  echo "Wrote $archive"
}

pack_sdk() {
  local name=$release-$platform
  local sdk=$stage/$name
  local notices=$sdk/share/doc/tenon
  cmake --install "$build" --component sdk --prefix "$sdk" --strip >/dev/null
  if [[ $target_root ]]; then
    # The compiler's runtime comes with debugging information, and CMake strips no archive.
    "$(cached CMAKE_STRIP)" --strip-debug "$sdk/lib/libtenon.a"
  fi
  copy_third_party_notices "$notices/third-party"
  if [[ $platform == windows-* ]]; then
    windows_requirements_of "$sdk"/bin/*
  else
    linux_requirements_of "$build/lib/libtenon.so" "$build/bin/tenon"
  fi | tee "$notices/REQUIREMENTS.txt"
  write_archive "$name" "$stage" "$name"
}

# The archive has no top folder, so that it unpacks straight beside a program.
pack_drop_in() {
  local plugin=$1 folder=$stage/drop-in major license
  major=$(basename "$plugin" | tr -dc 0-9)
  local notices=$folder/tenon-cuda$major-notices
  install -D -m 644 "$(dirname "$0")/../LICENSE" "$notices/LICENSE"
  mv "$plugin" "$folder"
  # The plugin for Windows does not use the CUDA runtime.
  if [[ $platform == linux-* && ${WITH_CUDART:-1} != 0 ]]; then
    license=$(find_cuda_license "$major")
    cp --dereference "$(cached CUDA_cudart_LIBRARY)" "$folder/libcudart.so.$major"
    cp "$license" "$notices/LICENSE.libcudart"
  fi
  if [[ $target_root ]]; then
    copy_runtime_notices "$notices"
  fi
  if [[ $platform == windows-* ]]; then
    windows_requirements_of "$folder"/*.dll
  else
    linux_requirements_of "$folder"/*.so*
  fi | tee "$notices/REQUIREMENTS.txt"
  local entries=("$folder"/*)
  write_archive "$release-cuda$major-$platform" "$folder" "${entries[@]##*/}"
}

release=tenon-$(cached CMAKE_PROJECT_VERSION)
# Only a build with one of cmake/toolchains has this folder, which is named after the target.
target_root=$(cached TENON_TARGET_ROOT)
platform=$(basename "${target_root:-linux-$(uname -m)}")
mkdir -p "$output"
pack_sdk

mkdir "$stage/cuda"
cmake --install "$build" --component cuda --prefix "$stage/cuda" --strip >/dev/null
plugin=$(find "$stage/cuda" -type f -name '*tenon-cuda*')
if [[ $plugin ]]; then
  pack_drop_in "$plugin"
else
  echo "There is no drop-in archive. $(<"$build/cuda-decision.txt")"
fi
