// A warp's box of shared memory, in which a residual arrives and from which its sums leave.
#pragma once

#include "backends/cuda_plugin/kernels/product/bulk.cuh"
#include "backends/cuda_plugin/kernels/product/warpgroup.cuh"

namespace tenon::cuda {

inline constexpr int kSumsPerBox = kBoxColumns / 8;

// Each function takes kSumsPerBox sums.
template <class Element>
class Box {
 public:
  __device__ explicit Box(uint32_t address) : address_(address) {}

  __device__ void add_to(Sums* sums) const {
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      const Fragment terms = load_fragment(place_of(f));
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const float2 values = unpack_pair<Element>(terms.words[w]);
        float* const pair = &sums[2 * f + w / 2][w % 2 * 2];
        pair[0] += values.x;
        pair[1] += values.y;
      }
    }
  }

  // The box is in use until the elected lane has called await_stores.
  __device__ void send(const Sums* sums, const CUtensorMap& y, int row, int column) const {
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      store_fragment(place_of(f), as_left_factor<Element>(sums[2 * f], sums[2 * f + 1]));
    }
    publish_shared_memory();
    __syncwarp();
    if (is_elected()) store_box(address_, y, row, column);
  }

 private:
  static constexpr int kFragments = kSumsPerBox / 2;

  __device__ uint32_t place_of(int fragment) const {
    return address_ + swizzled(left_place().row, 2 * fragment + left_place().chunk);
  }

  uint32_t address_;
};

}  // namespace tenon::cuda
