# Finds nvcc where the user pointed, and only failing such a pointer in the usual places.
function(tenon_find_nvcc result)
  if(NOT CUDAToolkit_ROOT)
    set(CUDAToolkit_ROOT "$ENV{CUDAToolkit_ROOT}")
  endif()
  if(CMAKE_CUDA_COMPILER)
    find_program(tenon_nvcc "${CMAKE_CUDA_COMPILER}" NO_CACHE)
  elseif(CUDAToolkit_ROOT)
    find_program(tenon_nvcc nvcc PATHS "${CUDAToolkit_ROOT}/bin" NO_DEFAULT_PATH NO_CACHE)
  else()
    find_program(tenon_nvcc NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin NO_CACHE)
  endif()
  set(${result} "${tenon_nvcc}" PARENT_SCOPE)
endfunction()

# Gives nvcc's version, such as 13.0.88.
function(tenon_nvcc_version nvcc result)
  execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE banner)
  string(REGEX MATCH "release [0-9.]+, V([0-9.]+)" release "${banner}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# Gives the folder of the toolkit's headers, or nothing if they lie among the system's.
function(tenon_nvcc_headers nvcc result)
  execute_process(COMMAND "${nvcc}" --dryrun -c any.cu OUTPUT_QUIET ERROR_VARIABLE steps)
  string(REGEX MATCH " INCLUDES=\"-I([^\"]+)\"" setting "${steps}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
