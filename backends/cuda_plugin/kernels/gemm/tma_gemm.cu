// The tiled GEMM for 16-bit or TF32 factors on Hopper, with TMA loads and wgmma. It is chosen when
// TMA can address both factors, unless the persistent kernel applies and the cost model favours it.
//
// A block computes one tile of y over one split of K, and each warpgroup takes 64 rows of it. The
// warps are not specialised: they take turns to issue the TMA loads.
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"
#include "backends/cuda_plugin/kernels/gemm/tma.cuh"

namespace tenon::cuda {
namespace {

template <class Element, class Shape>
class TmaGemm {
 public:
  __device__ TmaGemm(const TmaGemmParams& params, Mbarrier* full)
      : p_(params.tiled),
        own_(p_, blockIdx.x),
        factors_(params.factors, own_.row * Shape::kRows, own_.column * Shape::kColumns),
        first_k_tile_(own_.split * p_.k_tiles_per_split),
        k_tiles_(min(p_.k_tiles_per_split, p_.k_tiles - first_k_tile_)),
        warp_(uniform_warp_index()),
        full_(full) {}

  __device__ void run() {
    if (threadIdx.x == 0) factors_.prefetch_map_of_a();
    TileEpilogue<float, Shape, sizeof(Element) == 2> epilogue(
        p_, {}, own_.row * Shape::kRows, own_.column * Shape::kColumns, own_.split);
    // A constant b is loaded while the kernel that makes a is still running.
    if (!p_.has_constant_b) grid_dependency_sync();
    start_b();
    if (p_.has_constant_bias) epilogue.fetch_bias();
    prefetch_params(p_.gemm.output);
    __syncthreads();
    grid_dependency_sync();
    share_out(0, min(k_tiles_, kStages), [&](int k_tile) { load_a(k_tile, k_tile); });
    if (!p_.has_constant_bias) epilogue.fetch_bias();
    epilogue.fetch_first_residuals();

    multiply();
    __syncthreads();  // The accumulators overwrite the pipeline's stages.
    write_strip<Shape::kAccPitch>(acc_, shared_memory<float>() + warp_ * 16 * Shape::kAccPitch);
    epilogue.write(shared_memory<float>());
  }

 private:
  static constexpr int kStages = Shape::kStages;
  static constexpr int kMostPrefetchedKTiles = 32;
  static constexpr int kWarps = Shape::kThreads / kWarpSize;

  __device__ static uint32_t a_stage(int stage) {
    return shared_address(shared_memory<char>()) + stage * Shape::kStageBytes;
  }
  __device__ static uint32_t b_stage(int stage) {
    return a_stage(stage) + Shape::kRows * kKTileBytes;
  }

  // Calls visit(k_tile) for the k-tiles from `first` to `end`, dealt in turn to one thread of each
  // warp.
  template <class Visit>
  __device__ void share_out(int first, int end, Visit visit) const {
    if (elect_one()) {
#pragma unroll 1
      for (int k_tile = first + warp_; k_tile < end; k_tile += kWarps) {
        visit(k_tile);
      }
    }
    __syncwarp();
  }

  __device__ void load_a(int k_tile, int stage) const {
    factors_.load_a(first_k_tile_ + k_tile, a_stage(stage), full_[stage]);
  }

  // Loads b's k-tile, and makes the stage's barrier expect the bytes of both a and b.
  __device__ void load_b(int k_tile, int stage) const {
    full_[stage].arrive_expect_tx(factors_.bytes());
    factors_.load_b(first_k_tile_ + k_tile, b_stage(stage), full_[stage]);
  }

  __device__ void start_b() const {
    share_out(0, min(k_tiles_, kStages), [&](int k_tile) {
      full_[k_tile].initialise(1);
      fence_proxy_async();
      load_b(k_tile, k_tile);
    });
    if (p_.has_constant_b && own_.row == 0) {
      share_out(kStages, min(k_tiles_, kMostPrefetchedKTiles),
                [&](int k_tile) { factors_.prefetch_b(first_k_tile_ + k_tile); });
    }
  }

  __device__ void multiply() {
    const int row = warp_ / kWarpgroupWarps * kWarpgroupRows;
    __builtin_assume(k_tiles_ > 0);
    fence_accumulators(acc_);
#pragma unroll 1
    for (unsigned k_tile = 0; k_tile < k_tiles_; ++k_tile) {
      const int stage = k_tile % kStages;
      full_[stage].wait(k_tile / kStages);
      wgmma_fence();
      wgmma_k_tile<Element>(acc_, a_stage(stage) + row * kKTileBytes, b_stage(stage));
      wgmma_commit_group();
      const unsigned next = k_tile - 1 + kStages;
      if (k_tile > 0 && next < k_tiles_) {
        wgmma_wait_group<1>();
        __syncthreads();
        if (warp_ == k_tile % kWarps && elect_one()) {
          load_b(next, next % kStages);
          load_a(next, next % kStages);
        }
        __syncwarp();
      }
    }
    wgmma_wait_group<0>();
    fence_accumulators(acc_);
  }

  const TiledParams& p_;
  const WorkTile own_;
  const TmaLoader factors_;
  const int first_k_tile_, k_tiles_, warp_;
  Mbarrier* const full_;
  Accumulators acc_[Shape::kColumns / 8] = {};
};

template <class Element, class Shape>
__global__ void __launch_bounds__(Shape::kThreads, 2)
    tma_gemm(const __grid_constant__ TmaGemmParams p) {
  if constexpr (kHasWgmma) {
    __shared__ Mbarrier full[Shape::kStages];
    TmaGemm<Element, Shape>(p, full).run();
  }
}

template <class Element>
Kernel find_kernel(int tile) {
  return for_exact_size<0, 1, 2, 3>(tile, [](auto index) {
    return address_of(tma_gemm<Element, TileShape<decltype(index)::value>>);
  });
}

}  // namespace

Kernel tma_gemm_kernel(Arithmetic arithmetic, int tile) {
  if (arithmetic == Arithmetic::kTf32) return find_kernel<Tf32>(tile);
  return arithmetic == Arithmetic::kF16 ? find_kernel<__half>(tile)
                                        : find_kernel<__nv_bfloat16>(tile);
}

}  // namespace tenon::cuda
