// The persistent, warp-specialised GEMM for 16-bit factors on Hopper. It is chosen when TMA can
// address every operand and the cost model favours it, as it does for many tiles.
//
// One block stays on each multiprocessor and takes tile after tile of 128 rows. A producer thread
// keeps the pipeline full with TMA loads, while two consumer warpgroups multiply with wgmma and
// store with TMA. They either take 64 rows each of one tile (cooperative), or alternate tiles
// (ping-pong).
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/warp_specialized.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// A tile as device constants. It has external linkage, or nvcc would call its members unused when
// compiling for GPUs without wgmma.
template <int kIndex>
struct PersistentShape {
  static constexpr PersistentTile kTile = kPersistentTiles[kIndex];
  static constexpr int kColumns = kTile.columns;
  static constexpr int kStages = kTile.stages;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kBoxesPerWarp = kTile.boxes_per_warp();
  static constexpr bool kIsPingPong = kTile.is_ping_pong;
  // The tiles that the consumers work on at once.
  static constexpr int kTilesInFlight = kIsPingPong ? 2 : 1;
  // The strips of 64 rows that a warpgroup multiplies.
  static constexpr int kStrips = kTilesInFlight;
};

namespace {

// A block's mbarriers. The k-tiles of all its tiles pass through one pipeline, and the staging
// boxes follow that in shared memory.
template <class Shape>
struct SharedStorage {
  __device__ uint32_t box(int warp, int index) const {
    return pipeline.end() + (warp * Shape::kBoxesPerWarp + index) * kBoxBytes;
  }

  __device__ void initialise(bool is_multicast) {
    pipeline.initialise((is_multicast ? 2 : 1) * kConsumerWarps / Shape::kTilesInFlight);
    for (Mbarrier& barrier : order_barriers) {
      barrier.initialise(kWarpgroupWarps);
    }
    for (Mbarrier& barrier : residuals) {
      barrier.initialise(1);
    }
    fence_proxy_async();
  }

  // Marks a k-tile's stage as consumed. With multicast the other block writes to this stage too, so
  // it is told as well.
  __device__ void release(unsigned k_tile, bool is_multicast) {
    Mbarrier& barrier = pipeline.empty_barrier(k_tile);
    barrier.arrive();
    if (is_multicast) barrier.arrive_remote(1 - blockIdx.x % 2);
  }

  TmaPipeline<Shape::kStages, Shape::kStageBytes> pipeline;
  // In ping-pong, these let only one warpgroup at a time run its main loop.
  Mbarrier order_barriers[2];
  Mbarrier residuals[kConsumerWarps];
};

// The corner in y of the tile that the block takes in a given wave.
template <class Shape>
struct TileOrigin {
  __device__ TileOrigin(const PersistentParams& p, int wave) {
    const int number = blockIdx.x + wave * gridDim.x;
    const auto [tile_row, tile_column] =
        p.column_tiles.divide(p.is_multicast ? number / 2 : number);
    const TileCoord place = swizzle_tile({tile_row, tile_column}, p.row_tiles, p.column_tiles);
    exists = tile_row < p.row_tiles.value;
    row = (p.reverses_rows ? p.row_tiles.value - 1 - place.row : place.row) * kSpecializedRows;
    if (p.is_multicast) row = 2 * row + blockIdx.x % 2 * kSpecializedRows;
    column = place.column * Shape::kColumns;
  }

  bool exists;
  int row, column;
};

template <class Shape>
__device__ void produce(const PersistentParams& p, SharedStorage<Shape>& shared) {
  unsigned k_tile = 0;
  for (int wave = 0;; ++wave) {
    const TileOrigin<Shape> origin(p, wave);
    if (!origin.exists) return;
    const TmaLoader factors(p.factors, origin.row, origin.column);
    const int bytes = p.is_multicast ? Shape::kStageBytes : factors.bytes();
#pragma unroll 1
    for (int i = 0; i < p.k_tiles; ++i, ++k_tile) {
      Mbarrier& full = shared.pipeline.producer_acquire(k_tile, bytes);
      factors.load_a(i, shared.pipeline.a(k_tile), full);
      if (p.is_multicast) {
        const int column = blockIdx.x % 2 * (Shape::kColumns / 2);
        factors.multicast_b(i, column, shared.pipeline.b(k_tile) + column * kKTileBytes, full);
      } else {
        factors.load_b(i, shared.pipeline.b(k_tile), full);
      }
    }
  }
}

// One consumer warp, which computes and stores 16 rows of each strip of its tiles.
template <class Element, class Shape>
class Consumer {
 public:
  __device__ Consumer(const PersistentParams& params, SharedStorage<Shape>& shared, int warp)
      : p_(params), shared_(shared), warp_(warp), warpgroup_(warp / kWarpgroupWarps) {}

  __device__ void run() {
    int wave = Shape::kIsPingPong ? warpgroup_ : 0;
    fetch_bias(wave);
    for (;; wave += Shape::kTilesInFlight) {
      const TileOrigin<Shape> origin(p_, wave);
      if (!origin.exists) break;
      const int own_tile = wave / Shape::kTilesInFlight;
      start_from_bias();
      fetch_bias(wave + Shape::kTilesInFlight);
      if (Shape::kIsPingPong) shared_.order_barriers[warpgroup_].wait(own_tile + warpgroup_ - 1);
      multiply(origin, static_cast<unsigned>(wave) * p_.k_tiles);
      if (p_.has_residual) shared_.residuals[warp_].wait(own_tile);
      write(origin);
    }
    if (elect_one()) tma_store_wait();
  }

 private:
  static constexpr int kBoxesPerStrip = Shape::kColumns / kBoxColumns;
  static constexpr int kBiasRuns = Shape::kColumns / kWarpSize;

  __device__ int strip_row(int strip) const {
    return (Shape::kIsPingPong ? strip : warpgroup_) * kWarpgroupRows;
  }
  __device__ int box_row(const TileOrigin<Shape>& origin, int box) const {
    return origin.row + strip_row(box / kBoxesPerStrip) + warp_ % kWarpgroupWarps * kBoxRows;
  }
  __device__ static int box_column(const TileOrigin<Shape>& origin, int box) {
    return origin.column + box % kBoxesPerStrip * kBoxColumns;
  }

  // Starts to load a later tile's bias. It leaves the bits unconverted, so that nothing waits for
  // them until that tile begins.
  __device__ void fetch_bias(int wave) {
    if (p_.bias.data == nullptr) return;
    const int first = TileOrigin<Shape>(p_, wave).column + lane_index();
#pragma unroll
    for (int i = 0; i < kBiasRuns; ++i) {
      const int64_t offset = min(first + i * kWarpSize, p_.n - 1) * p_.bias.step;
      bias_bits_[i] = p_.bias.dtype == TENON_FLOAT32 ? element<uint32_t>(p_.bias, offset)
                                                     : element<std::uint16_t>(p_.bias, offset);
    }
  }

  __device__ void start_from_bias() {
    float runs[kBiasRuns];
#pragma unroll
    for (int i = 0; i < kBiasRuns; ++i) {
      runs[i] = decode(p_.bias, uint4{bias_bits_[i]})[0];
    }
#pragma unroll
    for (int i = 0; i < Shape::kColumns / 4; ++i) {
      const int j = i / 2;
      const float bias =
          __shfl_sync(kFullMask, runs[j / 4], j % 4 * 8 + lane_index() % 4 * 2 + i % 2);
#pragma unroll
      for (auto& strip : acc_) {
        strip[j][i % 2] = strip[j][2 + i % 2] = bias;
      }
    }
  }

  __device__ void multiply(const TileOrigin<Shape>& origin, unsigned k_tile) {
    __builtin_assume(p_.k_tiles > 0);
    fence_accumulators(acc_);
#pragma unroll 1
    for (int i = 0; i < p_.k_tiles; ++i, ++k_tile) {
      shared_.pipeline.consumer_wait(k_tile);
      wgmma_fence();
#pragma unroll
      for (int strip = 0; strip < Shape::kStrips; ++strip) {
        wgmma_k_tile<Element>(acc_[strip],
                              shared_.pipeline.a(k_tile) + strip_row(strip) * kKTileBytes,
                              shared_.pipeline.b(k_tile));
      }
      wgmma_commit_group();
      wgmma_wait_group<1>();
      if (elect_one()) {
        if (i > 0) shared_.release(k_tile - 1, p_.is_multicast);
        if (i == min(1, p_.k_tiles - 1)) prepare_boxes(origin);
      }
      __syncwarp();
    }
    if (Shape::kIsPingPong && elect_one()) shared_.order_barriers[1 - warpgroup_].arrive();
    wgmma_wait_group<0>();
    fence_accumulators(acc_);
    if (elect_one()) shared_.release(k_tile - 1, p_.is_multicast);
  }

  // Waits until the previous tile's stores have left the staging boxes, then loads the residual
  // into them. A residual is seldom read again, so it is marked for early eviction.
  __device__ void prepare_boxes(const TileOrigin<Shape>& origin) {
    tma_store_wait();
    if (!p_.has_residual) return;
    Mbarrier& loaded = shared_.residuals[warp_];
    loaded.arrive_expect_tx(Shape::kBoxesPerWarp * kBoxBytes);
#pragma unroll
    for (int box = 0; box < Shape::kBoxesPerWarp; ++box) {
      tma_load<CacheHint::kEvictFirst>(shared_.box(warp_, box), p_.residual, box_row(origin, box),
                                       box_column(origin, box), loaded);
    }
  }

  __device__ void write(const TileOrigin<Shape>& origin) {
#pragma unroll
    for (int index = 0; index < Shape::kBoxesPerWarp; ++index) {
      Accumulators* const acc = &acc_[index / kBoxesPerStrip][index % kBoxesPerStrip * kAccPerBox];
      const StagingBox<Element> box(shared_.box(warp_, index));
      if (p_.has_residual) box.add_to(acc);
      with_fast_activation(p_.epilogue, [&](auto activate) {
#pragma unroll
        for (int i = 0; i < 4 * kAccPerBox; ++i) {
          acc[i / 4][i % 4] = activate(acc[i / 4][i % 4]);
        }
      });
      box.store(acc, p_.y, box_row(origin, index), box_column(origin, index));
    }
  }

  const PersistentParams& p_;
  SharedStorage<Shape>& shared_;
  int warp_, warpgroup_;
  uint32_t bias_bits_[kBiasRuns] = {};
  Accumulators acc_[Shape::kStrips][Shape::kColumns / 8];
};

template <class Element, class Shape>
__global__ void __launch_bounds__(kSpecializedThreads, 1)
    persistent_gemm(const __grid_constant__ PersistentParams p) {
  if constexpr (kHasWgmma) {
    __shared__ SharedStorage<Shape> shared;
    if (threadIdx.x == 0) {
      prefetch_tensor_map(p.factors.a.whole);
      prefetch_tensor_map(p.factors.b.whole);
      prefetch_tensor_map(p.y);
      shared.initialise(p.is_multicast);
    }
    __syncthreads();
    if (p.is_multicast) cluster_sync();
    grid_dependency_sync();
    specialize_warps([&] { produce(p, shared); },
                     [&](int warp) { Consumer<Element, Shape>(p, shared, warp).run(); });
    if (p.is_multicast) cluster_sync();  // The other block may still signal this one.
  }
}

}  // namespace

Kernel persistent_gemm_kernel(tenon_dtype dtype, int tile) {
  return for_type_and_tile<kPersistentTileCount>(dtype, tile, [](auto type, auto index) {
    return address_of(persistent_gemm<decltype(type), PersistentShape<decltype(index)::value>>);
  });
}

}  // namespace tenon::cuda
