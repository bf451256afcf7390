# Finds the toolkit that the user chose, settles CMAKE_CUDA_ARCHITECTURES, and enables CUDA.

include("${repository}/cmake/TenonToolkit.cmake")
tenon_find_nvcc(nvcc)
if(NOT nvcc)
  message(FATAL_ERROR "No nvcc was found: CUDAToolkit_ROOT must name a folder with bin/nvcc")
endif()
set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "CUDA compiler")
tenon_nvcc_version("${nvcc}" toolkit_version)

# Left unset, the list would be cached as nvcc's default, and look chosen on the next run.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  string(COMPARE EQUAL "${TENON_ARCHITECTURE}" aarch64 is_arm)
  if(is_arm)
    # A Jetson runs no machine code but its own: sm_87 for Orin, and sm_110 for Thor.
    set(CMAKE_CUDA_ARCHITECTURES 80-virtual 87-real 90a-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80 90a-real)
  endif()
  if(toolkit_version VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
  if(is_arm AND toolkit_version VERSION_GREATER_EQUAL 13.0)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 110-real)
  endif()
endif()

if(WIN32)
  # nvcc refuses MinGW as its host compiler, so this build takes only the toolkit's headers.
  tenon_nvcc_headers("${nvcc}" CUDAToolkit_INCLUDE_DIRS)
  set(CUDAToolkit_VERSION ${toolkit_version})
  string(REGEX MATCH "^[0-9]+" CUDAToolkit_VERSION_MAJOR ${toolkit_version})
  return()
endif()

enable_language(CUDA)
find_package(CUDAToolkit 12.0 REQUIRED)

# CMake learns this in 3.25.2, and Debian 12 has 3.25.1.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
