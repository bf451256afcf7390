// The tiled GEMM of tiled.cuh for float32, without tensor cores.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"

namespace tenon::cuda {

Kernel tiled_f32_kernel(int tile, bool is_im2col) {
  return find_tiled_kernel<float, 0, 1, 2, 3, 4>(tile, is_im2col);
}

}  // namespace tenon::cuda
