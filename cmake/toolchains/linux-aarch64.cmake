# Linux on 64-bit Arm, with glibc 2.17 or later. Programs run here under QEMU, as the processor that
# QEMU_CPU names.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
include("${CMAKE_CURRENT_LIST_DIR}/old-glibc.cmake")

# Two rare sequences of instructions give wrong results on early Cortex-A53s. Distributions' GCCs
# have the linker rewrite them, but this one must be asked.
foreach(tenon_kind IN ITEMS EXE SHARED MODULE)
  string(APPEND CMAKE_${tenon_kind}_LINKER_FLAGS_INIT
    " -Wl,--fix-cortex-a53-835769,--fix-cortex-a53-843419")
endforeach()

# The toolkit's headers serve every processor, but its libraries are only for this machine's.
set(CMAKE_CUDA_FLAGS_INIT "-target-dir x86_64-linux -L${TENON_TARGET_ROOT}/libraries/lib")

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L "${TENON_SYSROOT}")
