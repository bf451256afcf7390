// The tiled GEMM of tiled.cuh for bfloat16.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"

namespace tenon::cuda {

Kernel tiled_bf16_kernel(int tile, bool is_im2col) {
  return find_tiled_kernel<__nv_bfloat16, 0, 1, 2, 3, 4>(tile, is_im2col);
}

}  // namespace tenon::cuda
