// Random numbers from Philox, for an output of any size. take_draw, on one thread, advances the
// generator's counter on the device, so that each replay of a graph draws anew. In fill_random a
// thread turns one Philox block into outputs, and a lone thread block takes the draw itself.
#include "backends/common/philox.hpp"
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/random.hpp"

namespace tenon::cuda {
namespace {

__global__ void take_draw(const RandomParams p) {
  grid_dependency_sync();
  *p.draw = atomicAdd(&p.state[1], 1);
}

template <class T>
__global__ void fill_random(const RandomParams p) {
  constexpr int kCount = backend::RandomValues<T>::kCount;
  grid_dependency_sync();
  if (gridDim.x == 1) {
    if (threadIdx.x == 0) *p.draw = atomicAdd(&p.state[1], 1);
    __syncthreads();
  }
  const auto block = backend::random_values<T>(backend::philox(p.state[0], *p.draw, thread_index()),
                                               p.distribution);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int64_t index = thread_index() * kCount + i;
    if (index < p.count) static_cast<T*>(p.y)[index] = block.values[i];
  }
}

}  // namespace

Kernel take_draw_kernel() {
  return address_of(take_draw);
}

Kernel random_kernel(tenon_dtype dtype) {
  if (dtype == TENON_FLOAT32) return address_of(fill_random<float>);
  return address_of(dtype == TENON_FLOAT64 ? fill_random<double> : fill_random<uint64_t>);
}

}  // namespace tenon::cuda
