include("${CMAKE_CURRENT_LIST_DIR}/TenonToolkit.cmake")

# tenon_add_extension(NAME SOURCES file... [CUDA_SOURCES file...])
#
# Makes the object library NAME, for a program to link beside tenon::tenon or tenon::static. Where
# there is a CUDA toolkit it also makes NAME_cuda, the module libNAME-cuda.so, in the folder
# CMAKE_RUNTIME_OUTPUT_DIRECTORY or else the project's. That carries its own CUDA runtime, so it need
# not share a version with the plugin.
#
# It is a macro because a language can only be enabled at the level of a folder.
macro(tenon_add_extension name)
  cmake_parse_arguments(tenon_extension "" "" "SOURCES;CUDA_SOURCES" ${ARGN})
  add_library(${name} OBJECT ${tenon_extension_SOURCES})
  target_link_libraries(${name} PUBLIC tenon::headers)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)

  if(tenon_extension_CUDA_SOURCES AND MINGW)
    message(STATUS "Tenon: ${name} gets no CUDA half, because nvcc cannot use MinGW")
  elseif(tenon_extension_CUDA_SOURCES)
    if(NOT DEFINED CMAKE_CUDA_COMPILER)
      tenon_find_nvcc(tenon_extension_nvcc)
      if(tenon_extension_nvcc)
        set(CMAKE_CUDA_COMPILER "${tenon_extension_nvcc}" CACHE FILEPATH "CUDA compiler")
      endif()
    endif()
    if(CMAKE_CUDA_COMPILER)
      if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
        set(CMAKE_CUDA_ARCHITECTURES all-major)
      endif()
      enable_language(CUDA)
      tenon_add_cuda_half(${name} ${tenon_extension_CUDA_SOURCES})
    else()
      message(STATUS "Tenon: ${name} gets no CUDA half, because no CUDA toolkit was found")
    endif()
  endif()
endmacro()

function(tenon_add_cuda_half name)
  add_library(${name}_cuda MODULE ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/extension_entry.cu")
  target_link_libraries(${name}_cuda PRIVATE tenon::headers)
  target_compile_features(${name}_cuda PRIVATE cuda_std_17)
  target_link_options(${name}_cuda PRIVATE LINKER:--no-undefined)
  set_target_properties(${name}_cuda PROPERTIES
    OUTPUT_NAME ${name}-cuda
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    CUDA_RUNTIME_LIBRARY Static
    CUDA_VISIBILITY_PRESET hidden)
  if(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    set_target_properties(${name}_cuda PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  endif()
  add_dependencies(${name} ${name}_cuda)
endfunction()
