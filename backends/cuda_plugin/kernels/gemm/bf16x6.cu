// The GEMM for float32 factors on Hopper's tensor cores, with the arithmetic of bf16x6.cuh. It
// takes all that the tiled GEMM does, and is chosen where the cost model favours it.
//
// Blocks are persistent, and their warpgroups specialised. The loader copies k-tiles of floats to
// shared memory, with TMA or else cp.async. The splitter turns those of b into terms, also in
// shared memory, so weights need no second form. One or two consumers take 64 rows each: they split
// a in registers, multiply, and store. A sum that is not finite is computed again with
// multiply-adds, since terms do not keep infinities, and their scaled products overflow early.
#include "backends/cuda_plugin/kernels/gemm/bf16x6.cuh"
#include "backends/cuda_plugin/kernels/gemm/tiled.cuh"
#include "backends/cuda_plugin/kernels/gemm/tma.cuh"

namespace tenon::cuda {

// A tile as device constants. It has external linkage, or nvcc would call its members unused when
// compiling for GPUs without wgmma.
template <int kIndex>
struct Bf16x6Shape {
  static constexpr Tile kTile = kBf16x6Tiles[kIndex];
  static constexpr int kRows = kTile.rows;
  static constexpr int kColumns = kTile.columns;
  static constexpr int kStages = kTile.most_stages;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kConsumerWarps = kTile.warps_down;
  static constexpr int kThreads = bf16x6_threads(kTile);
  static constexpr int kBlocksPerSm = bf16x6_blocks_per_sm(kTile);

  // Each role's registers, which add up to what the block is launched with.
  static constexpr int kLoaderRegisters = kBlocksPerSm == 1 ? 72 : 56;
  static constexpr int kSplitterRegisters = 40;
  static constexpr int kConsumerRegisters = kBlocksPerSm == 1 ? 200 : 144;

  // A consumer warp's rows of the tile, as TileEpilogue sees them.
  struct Strip {
    static constexpr int kRows = 16;
    static constexpr int kColumns = kTile.columns;
    static constexpr int kThreads = kWarpSize;
    static constexpr int kAccPitch = kTile.acc_pitch();
  };
};

namespace {

[[maybe_unused]] constexpr int kFloatsPerKTile = kKTileBytes / sizeof(float);
constexpr int kFloatsPerChunk = kChunkBytes / sizeof(float);

// The mbarriers of a circular buffer. K-tiles pass through its slots in turn, and are numbered
// across all the tiles of a block.
template <int kSlots>
class Ring {
 public:
  __device__ static int slot(unsigned k_tile) { return k_tile % kSlots; }

  __device__ void initialise(int writers, int readers) {
    for (int i = 0; i < kSlots; ++i) {
      full_[i].initialise(writers);
      empty_[i].initialise(readers);
    }
  }

  __device__ Mbarrier& full(unsigned k_tile) { return full_[slot(k_tile)]; }
  __device__ Mbarrier& empty(unsigned k_tile) { return empty_[slot(k_tile)]; }
  __device__ void wait_until_full(unsigned k_tile) { full(k_tile).wait(k_tile / kSlots); }
  __device__ void wait_until_empty(unsigned k_tile) { empty(k_tile).wait(k_tile / kSlots - 1); }

 private:
  Mbarrier full_[kSlots];
  Mbarrier empty_[kSlots];
};

// Arrives once for the whole warp.
[[maybe_unused]] __device__ void arrive_as_warp(Mbarrier& barrier) {
  __syncwarp();
  if (elect_one()) barrier.arrive();
}

// Arrives once this thread's copies so far have landed, and does not wait for that.
[[maybe_unused]] __device__ void arrive_after_cp_async(Mbarrier& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier.address())
               : "memory");
}

// A block's mbarriers, and the layout of its dynamic shared memory.
template <class Shape>
struct SharedStorage {
  static constexpr int kPanelBytes = Shape::kColumns * kKTileBytes;

  __device__ static char* a(unsigned k_tile) {
    return shared_memory<char>() + Ring<Shape::kStages>::slot(k_tile) * Shape::kStageBytes;
  }
  __device__ static char* b(unsigned k_tile) { return a(k_tile) + Shape::kRows * kKTileBytes; }

  // A panel has one term of b, in swizzled rows. Even and odd k-tiles take half of each row.
  __device__ static char* panel(int term) {
    return shared_memory<char>() + Shape::kStages * Shape::kStageBytes + term * kPanelBytes;
  }
  __device__ static int first_chunk(unsigned k_tile) { return k_tile % 2 * kChunksPerTerm; }

  __device__ static float* strip(int warp) {
    return reinterpret_cast<float*>(panel(kBf16Terms)) +
           warp * Shape::Strip::kRows * Shape::Strip::kAccPitch;
  }

  __device__ void initialise(bool uses_tma) {
    floats.initialise(uses_tma ? 1 : kWarpgroupThreads, kWarpgroupWarps + Shape::kConsumerWarps);
    terms.initialise(kWarpgroupWarps, Shape::kConsumerWarps);
    fence_proxy_async();
  }

  Ring<Shape::kStages> floats;
  Ring<2> terms;
};

// One split of K for one tile.
template <class Shape>
struct Work {
  __device__ Work(const TiledParams& p, int index) {
    const WorkTile tile(p, index);
    matrix = tile.matrix;
    row = tile.row * Shape::kRows;
    column = tile.column * Shape::kColumns;
    split = tile.split;
    first_k_tile = split * p.k_tiles_per_split;
    k_tiles = min(p.k_tiles_per_split, p.k_tiles - first_k_tile);
  }

  int matrix, row, column, split, first_k_tile, k_tiles;
};

// A source loads the k-tiles of one Work, b's before a's. This one takes the whole warpgroup.
template <class Shape, template <class, int, int> class LoaderA>
class CpAsyncSource {
 public:
  __device__ CpAsyncSource(const Bf16x6Params& p, const Work<Shape>& work)
      : CpAsyncSource(p.tiled, work, p.tiled.gemm.batch.offsets(work.matrix)) {}

  __device__ void load_b(int k_tile, char* target, Mbarrier& /*full*/) const {
    b_.load(k_tile, shared_address(target));
  }

  __device__ void load_a(int k_tile, char* target, Mbarrier& full) const {
    a_.load(k_tile, shared_address(target));
    arrive_after_cp_async(full);
  }

 private:
  __device__ CpAsyncSource(const TiledParams& p, const Work<Shape>& work,
                           const Offsets<kGemmOperands>& at)
      : a_(p, p.gemm.a, at[kOperandA], work.row, p.gemm.m),
        b_(p, p.gemm.b, at[kOperandB], work.column, p.gemm.n) {}

  LoaderA<float, Shape::kRows, kWarpgroupThreads> a_;
  MatrixLoader<float, Shape::kColumns, kWarpgroupThreads> b_;
};

// This source takes one warp, and leaves the others' instruction slots to the splitting.
template <class Shape>
class TmaSource {
 public:
  __device__ TmaSource(const Bf16x6Params& p, const Work<Shape>& work)
      : factors_(p.factors, work.row, work.column) {}

  __device__ void load_b(int k_tile, char* target, Mbarrier& full) const {
    if (elect_one()) {
      full.arrive_expect_tx(factors_.bytes());
      factors_.load_b(k_tile, shared_address(target), full);
    }
  }

  __device__ void load_a(int k_tile, char* target, Mbarrier& full) const {
    if (elect_one()) factors_.load_a(k_tile, shared_address(target), full);
    __syncwarp();
  }

 private:
  TmaLoader factors_;
};

template <class Source, class Shape>
__device__ void load_from(const Bf16x6Params& p, SharedStorage<Shape>& shared) {
  unsigned k_tile = 0;
  for (int index = blockIdx.x; index < p.work_tiles; index += gridDim.x) {
    const Work<Shape> work(p.tiled, index);
    const Source source(p, work);
    // A constant b is loaded while the kernel that makes a is still running.
    const int early = k_tile == 0 && p.tiled.has_constant_b ? min(Shape::kStages, work.k_tiles) : 0;
#pragma unroll 1
    for (int i = 0; i < early; ++i) {
      source.load_b(work.first_k_tile + i, shared.b(i), shared.floats.full(i));
    }
    if (k_tile == 0) grid_dependency_sync();
#pragma unroll 1
    for (int i = 0; i < work.k_tiles; ++i, ++k_tile) {
      Mbarrier& full = shared.floats.full(k_tile);
      if (i >= early) {
        shared.floats.wait_until_empty(k_tile);
        source.load_b(work.first_k_tile + i, shared.b(k_tile), full);
      }
      source.load_a(work.first_k_tile + i, shared.a(k_tile), full);
    }
  }
}

template <class Shape>
__device__ void load_factors(const Bf16x6Params& p, SharedStorage<Shape>& shared, int warp) {
  if (p.uses_tma) {
    if (warp != 0) return grid_dependency_sync();
    return load_from<TmaSource<Shape>>(p, shared);
  }
  if (p.is_im2col) {
    load_from<CpAsyncSource<Shape, Im2colLoader>>(p, shared);
  } else {
    load_from<CpAsyncSource<Shape, MatrixLoader>>(p, shared);
  }
  cp_async_commit();
  cp_async_wait<0>();
}

// A thread turns two chunks of a column into a chunk of each term. Neighbouring lanes take
// neighbouring columns, which the swizzle keeps in different banks.
template <class Shape>
__device__ void split_k_tile(unsigned k_tile) {
  using Shared = SharedStorage<Shape>;
  constexpr int kChunksPerPass = kWarpgroupThreads / Shape::kColumns;
  const int column = threadIdx.x % Shape::kColumns;
  const auto floats = [&](int chunk) {
    return *reinterpret_cast<const uint4*>(Shared::b(k_tile) + swizzled(column, chunk));
  };
#pragma unroll
  for (int first = 0; first < kChunksPerTerm; first += kChunksPerPass) {
    const int chunk = first + threadIdx.x % kWarpgroupThreads / Shape::kColumns;
    const Terms terms = split_chunks(floats(2 * chunk), floats(2 * chunk + 1));
    const int place = swizzled(column, Shared::first_chunk(k_tile) + chunk);
#pragma unroll
    for (int term = 0; term < kBf16Terms; ++term) {
      *reinterpret_cast<uint4*>(Shared::panel(term) + place) =
          detail::bit_cast<uint4>(terms.of[term]);
    }
  }
}

template <class Shape>
__device__ void split_b(const Bf16x6Params& params, SharedStorage<Shape>& shared) {
  grid_dependency_sync();
  unsigned k_tile = 0;
  for (int index = blockIdx.x; index < params.work_tiles; index += gridDim.x) {
    const unsigned end = k_tile + Work<Shape>(params.tiled, index).k_tiles;
#pragma unroll 1
    for (; k_tile != end; ++k_tile) {
      shared.floats.wait_until_full(k_tile);
      shared.terms.wait_until_empty(k_tile);
      split_k_tile<Shape>(k_tile);
      fence_proxy_async();
      arrive_as_warp(shared.terms.full(k_tile));
      arrive_as_warp(shared.floats.empty(k_tile));
    }
  }
}

// Element k of a row of an implicit GEMM's a.
[[maybe_unused]] __device__ float gathered(const Im2colImage& image, const float* data, int row,
                                           int k) {
  const auto [image_row, output_x] = image.width.outputs.divide(row);
  const auto [number, output_y] = image.height.outputs.divide(image_row);
  const auto [tap, chunk] = image.chunks_per_tap.divide(k / kFloatsPerChunk);
  const auto [tap_y, tap_x] = image.window_width.divide(tap);
  const auto coordinate = [](const Im2colImage::Axis& axis, int output, int offset) {
    return output * axis.stride + offset * axis.dilation - axis.padding;
  };
  const int y = coordinate(image.height, output_y, tap_y);
  const int x = coordinate(image.width, output_x, tap_x);
  const int byte = chunk * kChunkBytes + k % kFloatsPerChunk * sizeof(float);
  if (y < 0 || y >= image.height.size || x < 0 || x >= image.width.size ||
      byte >= image.channel_bytes) {
    return 0;
  }
  const int64_t pixel = number * image.image_bytes + y * image.height.bytes + x * image.width.bytes;
  return data[(pixel + byte) / sizeof(float)];
}

// Computes again, with multiply-adds from global memory, each sum of a warp's strip that is not
// finite. Inlined, it would keep registers busy throughout the main loop.
template <class Shape>
__device__ __noinline__ void redo_sums(const Bf16x6Params& params, int index, int warp) {
  using Strip = typename Shape::Strip;
  const GemmParams& gemm = params.tiled.gemm;
  const Work<Shape> work(params.tiled, index);
  const Offsets at = gemm.batch.offsets(work.matrix);
  const float* const a = &element<float>(gemm.a.elements, at[kOperandA]);
  const float* const b = &element<float>(gemm.b.elements, at[kOperandB]);
  const int first_k = work.first_k_tile * kFloatsPerKTile;
  const int end_k = min(first_k + work.k_tiles * kFloatsPerKTile, static_cast<int>(gemm.k));
#pragma unroll 1
  for (int i = lane_index(); i < Strip::kRows * Strip::kColumns; i += kWarpSize) {
    const int down = i / Strip::kColumns;
    const int across = i % Strip::kColumns;
    const int row = work.row + warp * Strip::kRows + down;
    const int column = work.column + across;
    float& staged = SharedStorage<Shape>::strip(warp)[down * Strip::kAccPitch + across];
    if (isfinite(staged) || row >= gemm.m || column >= gemm.n) continue;
    float sum = 0;
#pragma unroll 1
    for (int k = first_k; k < end_k && !isnan(sum); ++k) {
      const float left =
          params.is_im2col ? gathered(params.tiled.image, a, row, k) : a[row * gemm.a.pitch + k];
      sum = fmaf(left, b[column * gemm.b.pitch + k], sum);
    }
    staged = sum;
  }
}

// One consumer warp, which computes and stores 16 rows of each of the block's tiles.
template <class Shape>
class Consumer {
 public:
  __device__ Consumer(const Bf16x6Params& params, SharedStorage<Shape>& shared, int warp)
      : params_(params), shared_(shared), warp_(warp) {}

  __device__ void run() {
    const TiledParams& p = params_.tiled;
    prefetch_params(p.gemm.output);
    grid_dependency_sync();
    for (int index = blockIdx.x; index < params_.work_tiles; index += gridDim.x) {
      const Work<Shape> work(p, index);
      Epilogue epilogue(p, p.gemm.batch.offsets(work.matrix), work.row + warp_ * Strip::kRows,
                        work.column, work.split);
      epilogue.fetch_bias();
      epilogue.prefetch_residuals();
      Sums sums = {};
      multiply(work.k_tiles, sums);
      wait_for_stores();
      write_strip<Strip::kAccPitch>(sums, shared_.strip(warp_));
      if (__any_sync(kFullMask, !are_finite(sums))) {
        __syncwarp();
        redo_sums<Shape>(params_, index, warp_);
      }
      epilogue.fetch_first_residuals();
      if (params_.stores_rows) {
        epilogue.finish_in_place(shared_.strip(warp_));
        store_rows(epilogue);
      } else {
        epilogue.write(shared_.strip(warp_));
      }
    }
    wait_for_stores();
  }

 private:
  using Strip = typename Shape::Strip;
  using Epilogue = TileEpilogue<float, Strip, false>;
  using Sums = Accumulators[Shape::kColumns / 8];

  __device__ void multiply(int k_tiles, Sums& sums) {
    __builtin_assume(k_tiles > 0);
#pragma unroll 1
    for (int i = 0; i < k_tiles; ++i, ++k_tile_) {
      shared_.floats.wait_until_full(k_tile_);
      RowTerms rows = load_and_split_rows(shared_address(shared_.a(k_tile_)) +
                                          warp_ * Strip::kRows * kKTileBytes);
      arrive_as_warp(shared_.floats.empty(k_tile_));

      Sums product;
      shared_.terms.wait_until_full(k_tile_);
      multiply_terms(product, rows,
                     shared_address(shared_.panel(0)) + shared_.first_chunk(k_tile_) * kChunkBytes);
      arrive_as_warp(shared_.terms.empty(k_tile_));
      promote_product(product, sums);
    }
  }

  // Starts to copy the strip's results to y. They leave while the next tile is multiplied, where
  // plain stores would wait for those of all the other blocks.
  __device__ void store_rows(const Epilogue& epilogue) const {
    fence_proxy_async();
    __syncwarp();
    if (elect_one()) {
#pragma unroll 4
      for (int row = 0; row < epilogue.rows(); ++row) {
        bulk_store(shared_address(shared_.strip(warp_) + row * Strip::kAccPitch),
                   epilogue.row_of_y(row), epilogue.columns() * sizeof(float));
      }
      tma_store_commit();
    }
    __syncwarp();
  }

  __device__ static void wait_for_stores() {
    if (elect_one()) tma_store_wait();
    __syncwarp();
  }

  // Their total is finite only if each of them is.
  __device__ static bool are_finite(const Sums& sums) {
    Accumulators totals = {};
#pragma unroll
    for (int i = 0; i < Shape::kColumns / 2; ++i) {
      totals[i % 4] += sums[i / 4][i % 4];
    }
    return isfinite(totals[0] + totals[1] + totals[2] + totals[3]);
  }

  const Bf16x6Params& params_;
  SharedStorage<Shape>& shared_;
  int warp_;
  unsigned k_tile_ = 0;
};

template <int kRegisters>
__device__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// With split-K in a cluster, a block has one tile, and every thread must pass the two cluster
// barriers of its epilogue.
__device__ void pass_cluster_barriers(const TiledParams& p) {
  if (!p.is_cluster) return;
  cluster_sync();
  cluster_arrive_relaxed();
  cluster_wait();
}

template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, kHasWgmma ? Shape::kBlocksPerSm : 1)
    bf16x6_gemm(const __grid_constant__ Bf16x6Params p) {
  if constexpr (kHasWgmma) {
    __shared__ SharedStorage<Shape> shared;
    if (threadIdx.x == 0) {
      if (p.uses_tma) {
        prefetch_tensor_map(p.factors.a.whole);
        prefetch_tensor_map(p.factors.b.whole);
      }
      shared.initialise(p.uses_tma);
    }
    __syncthreads();
    const int warp = uniform_warp_index();
    if (warp < kWarpgroupWarps) {
      lower_registers<Shape::kLoaderRegisters>();
      load_factors(p, shared, warp);
      pass_cluster_barriers(p.tiled);
    } else if (warp < 2 * kWarpgroupWarps) {
      lower_registers<Shape::kSplitterRegisters>();
      split_b(p, shared);
      pass_cluster_barriers(p.tiled);
    } else {
      raise_registers<Shape::kConsumerRegisters>();
      Consumer<Shape>(p, shared, warp - 2 * kWarpgroupWarps).run();
    }
  }
}

}  // namespace

Kernel bf16x6_gemm_kernel(int tile) {
  return for_least_size<0, 1, 2, 3>(tile, [](auto index) {
    return address_of(bf16x6_gemm<Bf16x6Shape<decltype(index)::value>>);
  });
}

}  // namespace tenon::cuda
