# The CUDA plugin: a part of Tenon's build, or a project of its own against an installed Tenon.
cmake_minimum_required(VERSION 3.25)
project(tenon_cuda VERSION 0.1.0 LANGUAGES CXX)

option(TENON_CUDA_NVTX "Mark profiling ranges with NVTX3, if its headers are found" ON)
option(TENON_CUDA_TOOLKIT_RPATH "Let the installed plugin find libcudart in the toolkit too" ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  find_package(tenon REQUIRED)
endif()

cmake_path(SET repository NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
include(GNUInstallDirs)
include("${repository}/cmake/TenonCompileOptions.cmake")
include(toolkit.cmake)
find_package(Threads REQUIRED)
if(NOT TARGET tenon_system)
  add_subdirectory("${repository}/system" system)
endif()

# What any C++ compiler builds: all but the kernels, and the way to find them.
add_library(tenon_cuda_host OBJECT
  entry.cpp
  kernels/attention/attention.cpp
  kernels/attention/decode.cpp
  kernels/attention/packed_mask.cpp
  kernels/bundle/bundle.cpp
  kernels/bundle/small_node.cpp
  kernels/convolution/depthwise.cpp
  kernels/convolution/halo.cpp
  kernels/convolution/narrow.cpp
  kernels/copy.cpp
  kernels/dispatch.cpp
  kernels/elementwise/bound_program.cpp
  kernels/elementwise/elementwise.cpp
  kernels/elementwise/quad_bytecode.cpp
  kernels/elementwise/scalar_bytecode.cpp
  kernels/foreign.cpp
  kernels/fusion.cpp
  kernels/gemm/convolution.cpp
  kernels/gemm/gemm_norm.cpp
  kernels/gemm/gemv_fusion.cpp
  kernels/gemm/patch.cpp
  kernels/gemm/matmul.cpp
  kernels/gemm/mma_gemv.cpp
  kernels/gemm/operands.cpp
  kernels/gemm/persistent.cpp
  kernels/gemm/skinny.cpp
  kernels/gemm/stem.cpp
  kernels/gemm/tensor_maps.cpp
  kernels/gemm/tiling.cpp
  kernels/generated/kernel_writer.cpp
  kernels/generated/launch.cpp
  kernels/generated/plan_map.cpp
  kernels/generated/ptx.cpp
  kernels/generated/scalar_library.cpp
  kernels/generated/write_map.cpp
  kernels/generated/write_reduction.cpp
  kernels/group_norm/group_norm.cpp
  kernels/images/channels.cpp
  kernels/images/pool.cpp
  kernels/images/resample.cpp
  kernels/images/weighted_gather.cpp
  kernels/indexing.cpp
  kernels/layout.cpp
  kernels/linalg/linalg.cpp
  kernels/megakernel/ledger.cpp
  kernels/megakernel/match_attention.cpp
  kernels/megakernel/match_product.cpp
  kernels/megakernel/megakernel.cpp
  kernels/narrow_rows.cpp
  kernels/program_forms.cpp
  kernels/quantized/activations.cpp
  kernels/quantized/block_matmul.cpp
  kernels/quantized/integer_product.cpp
  kernels/quantized/packing.cpp
  kernels/random.cpp
  kernels/recurrent/recurrent.cpp
  kernels/reduce/columns.cpp
  kernels/reduce/map_reduce.cpp
  kernels/reduce/pass.cpp
  kernels/reduce/reduce.cpp
  kernels/rotary/rotary.cpp
  kernels/rows/rows.cpp
  kernels/scan.cpp
  kernels/selection/compact.cpp
  kernels/selection/suppress.cpp
  kernels/selection/top_k.cpp
  kernels/signal/fft.cpp
  kernels/sort.cpp
  kernels/window.cpp
  runtime/context.cpp
  runtime/control_flow.cpp
  runtime/deferred.cpp
  runtime/device.cpp
  runtime/driver.cpp
  runtime/executable.cpp
  runtime/explain.cpp
  runtime/graph_chain.cpp
  runtime/graphs.cpp
  runtime/jit.cpp
  runtime/launcher.cpp
  runtime/memory_pool.cpp
  runtime/pinned_pool.cpp
  runtime/platform_${TENON_SYSTEM}.cpp
  runtime/recording.cpp
  runtime/stream.cpp
  runtime/transient.cpp
  runtime/workers.cpp)
tenon_compile_options(tenon_cuda_host)
target_include_directories(tenon_cuda_host PUBLIC "${repository}")
target_include_directories(tenon_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(tenon_cuda_host PUBLIC tenon::headers)

if(TENON_CUDA_NVTX)
  find_path(TENON_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
    DOC "The folder that holds nvtx3/")
endif()
if(TENON_CUDA_NVTX AND TENON_NVTX_INCLUDE_DIR)
  set(nvtx "with NVTX")
  target_sources(tenon_cuda_host PRIVATE runtime/ranges.cpp)
  target_include_directories(tenon_cuda_host SYSTEM PRIVATE "${TENON_NVTX_INCLUDE_DIR}")
  set_property(SOURCE entry.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENON_HAS_NVTX)
else()
  set(nvtx "without NVTX")
  message(STATUS "Tenon: profiling ranges are left out (TENON_NVTX_INCLUDE_DIR can name NVTX3)")
endif()

list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
string(REPLACE "-real" "" architectures "architectures ${architectures}")
set_property(SOURCE entry.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  "TENON_DESCRIPTION=\"CUDA ${CUDAToolkit_VERSION} for ${architectures}, ${nvtx}\"")
set_property(SOURCE runtime/explain.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  "TENON_ARCHITECTURES=\"${architectures}\"")

add_library(tenon_cuda MODULE)
tenon_compile_options(tenon_cuda)
set_target_properties(tenon_cuda PROPERTIES OUTPUT_NAME tenon-cuda${CUDAToolkit_VERSION_MAJOR})
target_link_libraries(tenon_cuda PRIVATE tenon_cuda_host tenon_system)
target_link_options(tenon_cuda PRIVATE LINKER:--gc-sections)

if(WIN32)
  add_subdirectory(tables)
  target_link_libraries(tenon_cuda PRIVATE tenon_cuda_tables)
  set(destination "${CMAKE_INSTALL_BINDIR}/tenon")
else()
  add_subdirectory(kernels)
  target_sources(tenon_cuda PRIVATE runtime/lookup.cpp)
  target_link_libraries(tenon_cuda PRIVATE tenon_cuda_kernels CUDA::cudart)
  set(destination "${CMAKE_INSTALL_LIBDIR}/tenon")

  # The CUDA runtime keeps pointers into the plugin, so it must never be unmapped.
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(tenon_cuda PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:-z,defs LINKER:--as-needed
    LINKER:--enable-new-dtags)
  set(runpath "$ORIGIN")
  if(TENON_CUDA_TOOLKIT_RPATH)
    list(APPEND runpath "${CUDAToolkit_LIBRARY_DIR}")
  endif()
  set_target_properties(tenon_cuda PROPERTIES
    CUDA_RUNTIME_LIBRARY None
    LINK_DEPENDS "${exports}"
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "${runpath}")
endif()

if(TENON_INSTALL OR NOT DEFINED TENON_INSTALL)
  install(TARGETS tenon_cuda LIBRARY DESTINATION "${destination}" COMPONENT cuda)
endif()
