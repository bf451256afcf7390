// A warp's box of shared memory, in which a residual arrives and from which its sums leave.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tma.cuh"
#include "backends/cuda_plugin/kernels/gemm/wgmma.cuh"

namespace tenon::cuda {

inline constexpr int kAccPerBox = kBoxColumns / 8;

// Each function takes kSumsPerBox sums.
template <class Element>
class StagingBox {
 public:
  __device__ explicit StagingBox(uint32_t address) : address_(address) {}

  __device__ void add_to(Accumulators* acc) const {
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      const Fragment terms = ldmatrix(place_of(f));
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const float2 values = unpack_pair<Element>(terms.words[w]);
        float* const pair = &acc[2 * f + w / 2][w % 2 * 2];
        pair[0] += values.x;
        pair[1] += values.y;
      }
    }
  }

  // The box is in use until the elected lane has called await_stores.
  __device__ void store(const Accumulators* acc, const CUtensorMap& y, int row, int column) const {
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      stmatrix(place_of(f), to_a_fragment<Element>(acc[2 * f], acc[2 * f + 1]));
    }
    fence_proxy_async();
    __syncwarp();
    if (elect_one()) tma_store(address_, y, row, column);
  }

 private:
  static constexpr int kFragments = kAccPerBox / 2;

  __device__ uint32_t place_of(int fragment) const {
    return address_ + swizzled(a_coord().row, 2 * fragment + a_coord().chunk);
  }

  uint32_t address_;
};

}  // namespace tenon::cuda
