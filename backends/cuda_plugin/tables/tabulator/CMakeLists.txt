# Writes kernel_tables.cpp. A cross build makes this a project of its own, for the building machine.
cmake_minimum_required(VERSION 3.25)
project(tenon_tabulator LANGUAGES CXX)

cmake_path(SET repository NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../../../..")
set(plugin "${repository}/backends/cuda_plugin")
include("${repository}/cmake/TenonCompileOptions.cmake")
include("${plugin}/toolkit.cmake")
if(PROJECT_IS_TOP_LEVEL)
  add_library(tenon::headers INTERFACE IMPORTED)
  target_include_directories(tenon::headers INTERFACE "${repository}/include")
  add_subdirectory("${plugin}/kernels" kernels)
endif()

# selectors.hpp lists each function that a header declares as `Kernel name(`, and includes it.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${repository}" "${plugin}/kernels/*.hpp")
foreach(header IN LISTS headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${repository}/${header}")
  file(READ "${repository}/${header}" text)
  string(REGEX MATCHALL "\nKernel [a-z0-9_]+\\(" declarations "${text}")
  list(FILTER declarations EXCLUDE REGEX "address_of")
  if(declarations)
    string(APPEND includes "#include \"${header}\"\n")
    list(TRANSFORM declarations REPLACE "\nKernel (.*)\\(" " X(\\1)")
    string(APPEND selectors ${declarations})
  endif()
endforeach()
file(CONFIGURE OUTPUT selectors.hpp CONTENT "${includes}#define TENON_SELECTORS(X)${selectors}\n")

add_executable(tenon_tabulator main.cpp registry.cpp)
tenon_compile_options(tenon_tabulator)
target_include_directories(tenon_tabulator PRIVATE "${repository}" "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tenon_tabulator PRIVATE tenon::headers tenon_cuda_kernels CUDA::cudart)
target_link_options(tenon_tabulator PRIVATE
  LINKER:--wrap=__cudaRegisterFatBinary,--wrap=__cudaRegisterFunction)
set_target_properties(tenon_tabulator PROPERTIES CUDA_RUNTIME_LIBRARY None)

add_custom_command(OUTPUT kernel_tables.cpp
  COMMAND tenon_tabulator kernel_tables.cpp
  DEPENDS tenon_tabulator
  VERBATIM)
add_custom_target(tenon_kernel_tables ALL DEPENDS kernel_tables.cpp)
