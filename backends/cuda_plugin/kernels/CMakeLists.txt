# What nvcc compiles: the kernels and their selectors.
add_library(tenon_cuda_kernels OBJECT
  attention/attention.cu
  attention/decode.cu
  attention/packed_mask.cu
  bundle/bundle.cu
  condition.cu
  convolution/depthwise.cu
  convolution/narrow.cu
  copy.cu
  elementwise/quad_interpreter.cu
  elementwise/scalar_interpreter.cu
  elementwise/simple.cu
  gemm/bf16x6.cu
  gemm/gemm_norm.cu
  gemm/patch.cu
  gemm/mma_gemv.cu
  gemm/persistent.cu
  gemm/plain.cu
  gemm/skinny.cu
  gemm/stem.cu
  gemm/tiled_bf16.cu
  gemm/tiled_f16.cu
  gemm/tiled_f32.cu
  gemm/tiled_f64.cu
  gemm/tiled_tf32.cu
  gemm/tma_gemm.cu
  group_norm/group_norm.cu
  images/pixel_pool.cu
  images/pool.cu
  images/resample.cu
  images/weighted_gather.cu
  indexing.cu
  linalg/cholesky.cu
  linalg/lu.cu
  linalg/solve_triangular.cu
  megakernel/megakernel.cu
  probe.cu
  quantized/activations.cu
  quantized/block_gemm.cu
  quantized/depthwise.cu
  quantized/dequantize.cu
  quantized/integer_gemm.cu
  quantized/integer_gemv.cu
  quantized/packing.cu
  random.cu
  recurrent/persistent.cu
  recurrent/step.cu
  reduce/map_reduce.cu
  reduce/reduce.cu
  reduce/short_reduce.cu
  rotary/rotary.cu
  rows/long_normalize.cu
  rows/long_softmax.cu
  rows/narrow_rows.cu
  rows/register_normalize.cu
  rows/rows.cu
  rows/short_softmax.cu
  rows/strided_softmax.cu
  scan.cu
  selection/compact.cu
  selection/suppress.cu
  selection/top_k.cu
  signal/fft.cu
  sort.cu
  window.cu)
tenon_compile_options(tenon_cuda_kernels)
target_include_directories(tenon_cuda_kernels PRIVATE "${repository}")
target_link_libraries(tenon_cuda_kernels PRIVATE tenon::headers)
set_target_properties(tenon_cuda_kernels PROPERTIES
  CUDA_STANDARD 20
  CUDA_STANDARD_REQUIRED ON
  CUDA_RUNTIME_LIBRARY None
  CUDA_VISIBILITY_PRESET hidden)
set(nvcc_options -Xfatbin=-compress-all $<$<BOOL:${TENON_WERROR}>:-Werror=all-warnings>)
target_compile_options(tenon_cuda_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")

# Generated kernels use these functions, which the plugin carries as PTX for the oldest GPU.
add_library(tenon_cuda_scalars OBJECT generated/scalar_functions.cu)
target_include_directories(tenon_cuda_scalars PRIVATE "${repository}")
target_link_libraries(tenon_cuda_scalars PRIVATE tenon::headers)
set_target_properties(tenon_cuda_scalars PROPERTIES
  CUDA_ARCHITECTURES 75-virtual
  CUDA_PTX_COMPILATION ON
  CUDA_STANDARD 20
  CUDA_STANDARD_REQUIRED ON)
set(embed "${CMAKE_CURRENT_SOURCE_DIR}/generated/embed.cmake")
add_custom_command(OUTPUT scalar_functions.cpp
  COMMAND "${CMAKE_COMMAND}" "-DINPUT=$<TARGET_OBJECTS:tenon_cuda_scalars>"
          -DOUTPUT=scalar_functions.cpp -P "${embed}"
  DEPENDS tenon_cuda_scalars $<TARGET_OBJECTS:tenon_cuda_scalars> "${embed}"
  VERBATIM)
target_sources(tenon_cuda_kernels PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/scalar_functions.cpp")

# All kernels that run elementwise programs must give the same bits, so in none of them may the
# compiler choose where to fuse a multiplication with an addition.
set_property(SOURCE
  bundle/bundle.cu
  elementwise/quad_interpreter.cu
  elementwise/scalar_interpreter.cu
  elementwise/simple.cu
  generated/scalar_functions.cu
  reduce/map_reduce.cu
  APPEND PROPERTY COMPILE_OPTIONS -fmad=false)
