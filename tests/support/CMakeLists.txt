add_library(tenon_test_system STATIC EXCLUDE_FROM_ALL ${TENON_SYSTEM}.cpp variables.cpp)
tenon_test_options(tenon_test_system)
target_link_libraries(tenon_test_system PUBLIC tenon_system)
if(WIN32)
  target_sources(tenon_test_system PRIVATE windows_math.cpp)
  target_link_libraries(tenon_test_system PRIVATE quadmath)
  # Microsoft's linker gives each thread of a program 1 MiB of stack, where MinGW's gives 2.
  target_link_options(tenon_test_system INTERFACE LINKER:--stack,0x100000)
endif()

add_library(tenon_test_support STATIC EXCLUDE_FROM_ALL
  array.cpp
  compare.cpp
  devices.cpp
  inputs.cpp
  main.cpp
  number.cpp)
tenon_test_options(tenon_test_support)
target_compile_options(tenon_test_support PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_link_libraries(tenon_test_support PUBLIC tenon tenon::headers tenon_test_system GTest::gtest)
# A member of its own in the archive, so that a suite can bring another main.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TENON_UNDER_QEMU)
  add_library(tenon_test_emulator OBJECT EXCLUDE_FROM_ALL emulator.cpp)
  tenon_test_options(tenon_test_emulator)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\",\"" words)
  target_compile_definitions(tenon_test_emulator PRIVATE "TENON_EMULATOR=\"${words}\"")
  target_link_options(tenon_test_emulator INTERFACE LINKER:--wrap=execv,--wrap=posix_spawn)
endif()
