# Windows on x86-64, with Debian's MinGW-w64. Programs run here under Wine.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(TENON_TARGET windows-x86_64)
include("${CMAKE_CURRENT_LIST_DIR}/prepared.cmake")

set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

# The compiler's runtimes are linked into each binary, so there is no DLL of theirs to ship.
foreach(tenon_kind IN ITEMS EXE SHARED MODULE)
  set(CMAKE_${tenon_kind}_LINKER_FLAGS_INIT -static)
endforeach()

# WINEPATH is where programs find tenon.dll.
set(CMAKE_CROSSCOMPILING_EMULATOR env
  "WINEPREFIX=${TENON_TARGET_ROOT}/wine"
  "WINEPATH=Z:${CMAKE_BINARY_DIR}/bin"
  "${CMAKE_CURRENT_LIST_DIR}/wine.sh")
