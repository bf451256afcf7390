// What the warp-specialised GEMMs share. In their blocks one producer thread issues TMA loads into
// a pipeline, while two consumer warpgroups multiply and then store through staging boxes.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/persistent.hpp"
#include "backends/cuda_plugin/kernels/gemm/tma.cuh"
#include "backends/cuda_plugin/kernels/gemm/wgmma.cuh"

namespace tenon::cuda {

// A circular buffer of stages in shared memory, each with a "full" and an "empty" mbarrier. K-tiles
// pass through the stages in turn, and are numbered across all the tiles of a block.
template <int kStages, int kStageBytes>
class TmaPipeline {
 public:
  __device__ static uint32_t a(unsigned k_tile) { return start() + stage(k_tile) * kStageBytes; }
  __device__ static uint32_t b(unsigned k_tile) {
    return a(k_tile) + kSpecializedRows * kKTileBytes;
  }
  __device__ static uint32_t end() { return start() + kStages * kStageBytes; }

  // A stage becomes empty after `consumers` arrivals.
  __device__ void initialise(int consumers) {
    for (int i = 0; i < kStages; ++i) {
      full_[i].initialise(1);
      empty_[i].initialise(consumers);
    }
  }

  // Waits until the k-tile's stage is empty, and returns the barrier that its loads must signal.
  __device__ Mbarrier& producer_acquire(unsigned k_tile, int bytes) {
    Mbarrier& full = full_[stage(k_tile)];
    empty_barrier(k_tile).wait(phase(k_tile) - 1);
    full.arrive_expect_tx(bytes);
    return full;
  }

  __device__ void consumer_wait(unsigned k_tile) { full_[stage(k_tile)].wait(phase(k_tile)); }

  __device__ Mbarrier& empty_barrier(unsigned k_tile) { return empty_[stage(k_tile)]; }

 private:
  __device__ static uint32_t start() { return shared_address(shared_memory<char>()); }
  __device__ static int stage(unsigned k_tile) { return k_tile % kStages; }
  __device__ static int phase(unsigned k_tile) { return k_tile / kStages; }

  Mbarrier full_[kStages];
  Mbarrier empty_[kStages];
};

// Calls produce() on one thread, and consume(warp) on the consumer warps. The producer's warpgroup
// hands most of its registers to the other two.
template <class Produce, class Consume>
__device__ void specialize_warps(Produce produce, Consume consume) {
  const int warp = uniform_warp_index();
  if (warp >= kConsumerWarps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == kConsumerWarps && elect_one()) produce();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume(warp);
  }
}

inline constexpr int kAccPerBox = kBoxColumns / 8;

// A warp's staging buffer in shared memory: one TMA box, in which a residual arrives and from which
// results leave. Its functions take kAccPerBox accumulator fragments.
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

  // Rounds the accumulators into the box, and starts a TMA store of it to y. The box is in use
  // until the elected lane has called tma_store_wait.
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

// The instance of a kernel for a 16-bit float type and one of kCount tiles. `pick` is called
// with a value of the type, and with the tile's index as a constant.
template <int kCount, class Pick>
Kernel for_type_and_tile(tenon_dtype dtype, int tile, Pick pick) {
  using Last = std::integral_constant<int, kCount - 1>;
  if constexpr (kCount > 1) {
    if (tile < Last::value) return for_type_and_tile<kCount - 1>(dtype, tile, pick);
  }
  return dtype == TENON_FLOAT16 ? pick(__half{}, Last()) : pick(__nv_bfloat16{}, Last());
}

}  // namespace tenon::cuda
