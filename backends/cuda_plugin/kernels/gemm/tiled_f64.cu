// The tiled GEMM of tiled.cuh for float64.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"

namespace tenon::cuda {

Kernel tiled_f64_kernel(int tile, bool is_im2col) {
  return find_tiled_kernel<double, 2, 4>(tile, is_im2col);
}

}  // namespace tenon::cuda
