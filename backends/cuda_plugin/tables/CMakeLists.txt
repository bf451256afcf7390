# The kernels for a host compiler that nvcc cannot use. The tabulator, a program for the building
# machine, writes all that the .cu files hold as plain C++: their fat binaries, and a table for each
# selector.
set(folder "${CMAKE_CURRENT_BINARY_DIR}/tabulator")
set(tables "${folder}/kernel_tables.cpp")

if(TARGET tenon_cuda_kernels)
  add_subdirectory(tabulator)
else()
  foreach(name IN ITEMS CMAKE_CUDA_FLAGS CMAKE_CUDA_HOST_COMPILER)
    if(DEFINED ${name})
      list(APPEND users_settings "-D${name}:STRING=${${name}}")
    endif()
  endforeach()
  include(ExternalProject)
  ExternalProject_Add(tenon_kernel_tables
    SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/tabulator"
    BINARY_DIR "${folder}"
    CMAKE_CACHE_ARGS
      -DCMAKE_BUILD_TYPE:STRING=Release
      "-DCMAKE_CUDA_ARCHITECTURES:STRING=${CMAKE_CUDA_ARCHITECTURES}"
      "-DCMAKE_CUDA_COMPILER:FILEPATH=${CMAKE_CUDA_COMPILER}"
      "-DTENON_WERROR:BOOL=${TENON_WERROR}"
      ${users_settings}
    BUILD_ALWAYS ON
    BUILD_BYPRODUCTS "${tables}"
    USES_TERMINAL_BUILD ON
    INSTALL_COMMAND "")
endif()

add_library(tenon_cuda_tables OBJECT lookup.cpp "${tables}")
set_source_files_properties("${tables}" PROPERTIES GENERATED ON SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(tenon_cuda_tables tenon_kernel_tables)
tenon_compile_options(tenon_cuda_tables)
target_link_libraries(tenon_cuda_tables PRIVATE tenon_cuda_host)
