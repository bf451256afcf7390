// The two GEMMs of attention, q k^T and p v, with Hopper's wgmma, for one warpgroup's 64 queries.
#pragma once

#include "backends/cuda_plugin/kernels/attention/attention.hpp"
#include "backends/cuda_plugin/kernels/attention/padded_rows.cuh"
#include "backends/cuda_plugin/kernels/gemm/wgmma.cuh"

namespace tenon::cuda {

// In shared memory a matrix is cut into panels of columns, each 128 bytes wide and swizzled. The
// panels lie one after the other.
template <class Element, int kHeadDim, int kQueries>
class WgmmaProducts {
 public:
  __device__ static int place(int rows, int row, int byte) {
    return byte / kKTileBytes * rows * kKTileBytes +
           swizzled(row, byte % kKTileBytes / kChunkBytes) + byte % kChunkBytes;
  }

  __device__ static void fence_loads() { fence_proxy_async(); }

  __device__ WgmmaProducts(const char* queries, int /*warp_query*/, HeadWidths /*widths*/)
      : queries_(shared_address(queries) +
                 uniform_warp_index() / kWarpgroupWarps * kWarpgroupRows * kKTileBytes) {}

  // Calls `meanwhile` while the tensor cores work, so that the next tile's loads overlap them.
  template <class Meanwhile>
  __device__ void add_scores(Accumulators (&scores)[kKeysPerTile / 8], const char* keys,
                             Meanwhile meanwhile) const {
    fence_accumulators(scores);
    wgmma_fence();
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      wgmma_k_tile<Element>(scores, queries_ + panel * kQueries * kKTileBytes,
                            shared_address(keys) + panel * kKeysPerTile * kKTileBytes);
    }
    wgmma_commit_group();
    meanwhile();
    finish(scores);
  }

  __device__ static void add_values(Accumulators (&outputs)[kHeadDim / 8],
                                    const Accumulators (&weights)[kKeysPerTile / 8],
                                    const char* values) {
    constexpr int kKeysPerFragment = 16;
    Fragment left[kKeysPerTile / kKeysPerFragment];
#pragma unroll
    for (int j = 0; j < kKeysPerTile / kKeysPerFragment; ++j) {
      left[j] = to_a_fragment<Element>(weights[2 * j], weights[2 * j + 1]);
      for (uint32_t& word : left[j].words) {
        asm volatile("" : "+r"(word)::"memory");
      }
    }
    fence_accumulators(outputs);
    wgmma_fence();
#pragma unroll
    for (int key = 0; key < kKeysPerTile; key += kKeysPerFragment) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        wgmma_from_registers<Element>(
            &outputs[panel * kChunksPerKTile], left[key / kKeysPerFragment],
            shared_address(values) + (panel * kKeysPerTile + key) * kKTileBytes);
      }
    }
    wgmma_commit_group();
    finish(outputs);
  }

 private:
  static constexpr int kPanels = kHeadDim * sizeof(Element) / kKTileBytes;

  template <int kCount>
  __device__ static void finish(Accumulators (&acc)[kCount]) {
    wgmma_wait_group<0>();
    fence_accumulators(acc);
  }

  uint32_t queries_;
};

}  // namespace tenon::cuda
