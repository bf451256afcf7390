// The tiled GEMM of tiled.cuh for float32, multiplied as TF32 on the tensor cores.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"

namespace tenon::cuda {

Kernel tiled_tf32_kernel(int tile, bool is_im2col) {
  return find_tiled_kernel<Tf32, 0, 2, 4>(tile, is_im2col);
}

}  // namespace tenon::cuda
