// The tiled GEMM of tiled.cuh for float16.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"

namespace tenon::cuda {

Kernel tiled_f16_kernel(int tile, bool is_im2col) {
  return find_tiled_kernel<__half, 0, 1, 2, 3, 4>(tile, is_im2col);
}

}  // namespace tenon::cuda
