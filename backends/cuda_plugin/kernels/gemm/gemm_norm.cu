// A 16-bit GEMM on Hopper, fused with the layer or RMS normalisation of its rows. It is chosen in
// graphs, when a row is two to four tiles wide and the cost model favours one kernel.
//
// A cluster takes 128 whole rows, and each of its blocks one tile of them. Blocks are
// warp-specialised: a producer thread issues TMA loads, and two consumer warpgroups multiply. The
// blocks then exchange the moments of their columns through distributed shared memory.
#include "backends/cuda_plugin/kernels/gemm/gemm_norm.hpp"
#include "backends/cuda_plugin/kernels/gemm/warp_specialized.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// After the k-tiles of the factors, the residual passes through the pipeline as two more stages, in
// slabs of one box for each consumer warp. The result leaves from the same boxes.
template <int kIndex>
struct GemmNormShape {
  static constexpr GemmNormTile kTile = kGemmNormTiles[kIndex];
  static constexpr int kColumns = kTile.columns;
  static constexpr int kPartColumns = kTile.part_columns();
  static constexpr int kParts = kColumns / kPartColumns;
  static constexpr int kStages = kTile.stages;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kSlabs = kColumns / kBoxColumns;
  static constexpr int kSlabsPerStage = (kSlabs + 1) / 2;
  static constexpr int kSlabBytes = kConsumerWarps * kBoxBytes;
  static_assert(kSlabsPerStage * kSlabBytes <= kStageBytes);
};

namespace {

constexpr int kLanesPerRow = 4;
constexpr int kRowsPerLane = 2;

// The moments of part of a row.
struct Moments {
  float mean;
  float squares;  // The sum of squared distances from that mean.
};

struct alignas(kChunkBytes) LaneMoments {
  Moments rows[kRowsPerLane];
};

struct ColumnWeights {
  float scale, shift;
};

template <class Shape>
struct SharedStorage {
  __device__ void initialise() {
    pipeline.initialise(kConsumerWarps);
    for (Mbarrier& barrier : have_moments) {
      barrier.initialise(1);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    fence_proxy_async();
  }

  __device__ uint32_t slab(int k_tiles, int index) const {
    return pipeline.a(k_tiles + index / Shape::kSlabsPerStage) +
           index % Shape::kSlabsPerStage * Shape::kSlabBytes;
  }

  TmaPipeline<Shape::kStages, Shape::kStageBytes> pipeline;
  Mbarrier have_moments[kConsumerWarps];
  LaneMoments moments[kConsumerWarps][kMostGemmNormBlocks][kWarpSize / kLanesPerRow];
  alignas(kChunkBytes) float biases[Shape::kColumns];
  alignas(kChunkBytes) ColumnWeights weights[Shape::kColumns];
};

// Which tile a block takes.
template <class Shape>
struct TileOrigin {
  __device__ explicit TileOrigin(const GemmNormParams& p) {
    const auto [cluster, own_rank] = p.blocks.divide(blockIdx.x);
    rank = own_rank;
    row = (p.reverses_rows ? p.row_tiles - 1 - cluster : cluster) * kSpecializedRows;
    column = rank * Shape::kColumns;
  }

  int rank;  // The block's rank in its cluster.
  int row, column;
};

template <class Shape>
__device__ void produce(const GemmNormParams& p, SharedStorage<Shape>& shared) {
  const TileOrigin<Shape> own(p);
#pragma unroll 1
  for (int k_tile = 0; k_tile < p.k_tiles; ++k_tile) {
    Mbarrier& full = shared.pipeline.producer_acquire(k_tile, Shape::kStageBytes);
    tma_load(shared.pipeline.a(k_tile), p.a, own.row, k_tile * kBoxColumns, full);
#pragma unroll
    for (int column = 0; column < Shape::kColumns; column += Shape::kPartColumns) {
      tma_load(shared.pipeline.b(k_tile) + column * kKTileBytes, p.b, own.column + column,
               k_tile * kBoxColumns, full);
    }
  }
#pragma unroll
  for (int first = 0; first < Shape::kSlabs; first += Shape::kSlabsPerStage) {
    const int count = p.has_residual ? min(Shape::kSlabsPerStage, Shape::kSlabs - first) : 0;
    Mbarrier& full = shared.pipeline.producer_acquire(p.k_tiles + first / Shape::kSlabsPerStage,
                                                      count * Shape::kSlabBytes);
    for (int slab = first; slab < first + count; ++slab) {
      tma_load<CacheHint::kEvictFirst>(shared.slab(p.k_tiles, slab), p.residual, own.row,
                                       own.column + slab * kBoxColumns, full);
    }
  }
}

// One consumer warp, which computes, normalises and stores 16 rows of the tile.
template <class Element, class Shape>
class Consumer {
 public:
  __device__ Consumer(const GemmNormParams& params, SharedStorage<Shape>& shared, int warp)
      : p_(params), shared_(shared), own_(params), warp_(warp) {}

  __device__ void run() {
    read_weights();
    start_from_biases();
    multiply();
    add_residual();
    const LaneMoments own = center_and_measure();
    exchange(own);
    write(own);
  }

 private:
  static constexpr int kThreads = kConsumerWarps * kWarpSize;
  static constexpr int kAccCount = Shape::kColumns / 8;
  static constexpr int kAccPerPart = Shape::kPartColumns / 8;

  __device__ Accumulators* acc(int j) { return &acc_[j / kAccPerPart][j % kAccPerPart]; }

  // The first of the lane's two columns in acc(j).
  __device__ static int column(int j) { return 8 * j + lane_index() % kLanesPerRow * 2; }

  __device__ StagingBox<Element> box(int slab) const {
    return StagingBox<Element>(shared_.slab(p_.k_tiles, slab) + warp_ * kBoxBytes);
  }

  __device__ void read_weights() const {
    const int first = threadIdx.x * kQuad;
    if (first < Shape::kColumns) {
      const auto fetch_from = [&](const Quads& from) {
        const int size = from.data != nullptr ? kQuad : 0;
        return fetch<float>(from, (own_.column + first) * from.step, size);
      };
      const uint4 bits[] = {fetch_from(p_.bias), fetch_from(p_.scale), fetch_from(p_.shift)};
      const Quad<float> biases = decode(p_.bias, bits[0]);
      const Quad<float> scales = decode(p_.scale, bits[1]);
      const Quad<float> shifts = decode(p_.shift, bits[2]);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        shared_.biases[first + i] = biases[i];
        shared_.weights[first + i] = {p_.scale.data != nullptr ? scales[i] : 1, shifts[i]};
      }
    }
    asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
  }

  __device__ void start_from_biases() {
#pragma unroll
    for (int i = 0; i < 4 * kAccCount; ++i) {
      (*acc(i / 4))[i % 4] = shared_.biases[column(i / 4) + i % 2];
    }
  }

  __device__ void multiply() {
    auto& pipeline = shared_.pipeline;
    const int row = warp_ / kWarpgroupWarps * kWarpgroupRows;
    __builtin_assume(p_.k_tiles > 0);
    fence_accumulators(acc_);
#pragma unroll 1
    for (int k_tile = 0; k_tile < p_.k_tiles; ++k_tile) {
      pipeline.consumer_wait(k_tile);
      wgmma_fence();
#pragma unroll
      for (int part = 0; part < Shape::kParts; ++part) {
        wgmma_k_tile<Element>(acc_[part], pipeline.a(k_tile) + row * kKTileBytes,
                              pipeline.b(k_tile) + part * Shape::kPartColumns * kKTileBytes);
      }
      wgmma_commit_group();
      wgmma_wait_group<1>();
      if (k_tile > 0 && elect_one()) pipeline.empty_barrier(k_tile - 1).arrive();
      __syncwarp();
    }
    wgmma_wait_group<0>();
    fence_accumulators(acc_);
  }

  __device__ void add_residual() {
#pragma unroll
    for (int slab = 0; slab < Shape::kSlabs; ++slab) {
      if (slab % Shape::kSlabsPerStage == 0) {
        shared_.pipeline.consumer_wait(p_.k_tiles + slab / Shape::kSlabsPerStage);
      }
      if (p_.has_residual) box(slab).add_to(acc(slab * kAccPerBox));
    }
  }

  // Sums term(value) over the tile's columns, for one of the lane's rows.
  template <class Term>
  __device__ float sum_of_row(int row, Term term) {
    float totals[2] = {};
#pragma unroll
    for (int i = 0; i < 2 * kAccCount; ++i) {
      totals[i % 2] += term((*acc(i / 2))[2 * row + i % 2]);
    }
    return warp_sum(kLanesPerRow, totals[0] + totals[1]);
  }

  // Subtracts from each accumulator the mean of its row in this tile, and returns the moments.
  __device__ LaneMoments center_and_measure() {
    LaneMoments own;
#pragma unroll
    for (int row = 0; row < kRowsPerLane; ++row) {
      const float total = sum_of_row(row, [](float value) { return value; });
      own.rows[row].mean =
          p_.center ? fast_divide(total, Shape::kColumns, 1.0F / Shape::kColumns) : 0;
    }
#pragma unroll
    for (int row = 0; row < kRowsPerLane; ++row) {
      own.rows[row].squares = sum_of_row(row, [&](float& value) {
        value -= own.rows[row].mean;
        return value * value;
      });
    }
    return own;
  }

  __device__ LaneMoments& moments_from(int block) const {
    return shared_.moments[warp_][block][lane_index() / kLanesPerRow];
  }

  // Sends the warp's moments to every block of the cluster, its own included, and waits for theirs.
  // Each lane of a row sends to one block.
  __device__ void exchange(const LaneMoments& own) const {
    static_assert(kMostGemmNormBlocks <= kLanesPerRow);
    Mbarrier& barrier = shared_.have_moments[warp_];
    const int block = lane_index() % kLanesPerRow;
    if (elect_one()) barrier.arrive_expect_tx(p_.blocks.value * sizeof shared_.moments[0][0]);
    cluster_wait();
    if (block < p_.blocks.value) {
      st_async(block, &moments_from(own_.rank), detail::bit_cast<uint4>(own), barrier);
    }
    barrier.wait(0);
  }

  __device__ Moments moments_of_whole(int row) const {
    const int blocks = p_.blocks.value;
    Moments whole{};
    for (int block = 0; block < kMostGemmNormBlocks; ++block) {
      if (block < blocks) whole.mean += moments_from(block).rows[row].mean;
    }
    whole.mean = fast_divide(whole.mean, blocks, __fdividef(1, blocks));
    for (int block = 0; block < kMostGemmNormBlocks; ++block) {
      const auto [mean, squares] = moments_from(block).rows[row];
      const float distance = mean - whole.mean;
      if (block < blocks) whole.squares += squares + Shape::kColumns * distance * distance;
    }
    return whole;
  }

  __device__ void write(const LaneMoments& own) {
    float factors[kRowsPerLane], offsets[kRowsPerLane];
#pragma unroll
    for (int row = 0; row < kRowsPerLane; ++row) {
      const auto [mean, squares] = moments_of_whole(row);
      factors[row] = rsqrt(__fdividef(squares, p_.blocks.value * Shape::kColumns) + p_.epsilon);
      offsets[row] = (own.rows[row].mean - mean) * factors[row];
    }
#pragma unroll
    for (int slab = 0; slab < Shape::kSlabs; ++slab) {
      const int first = slab * kAccPerBox;
#pragma unroll
      for (int i = 4 * first; i < 4 * (first + kAccPerBox); ++i) {
        const int row = i % 4 / 2;
        const auto [scale, shift] = shared_.weights[column(i / 4) + i % 2];
        float& value = (*acc(i / 4))[i % 4];
        value = (value * factors[row] + offsets[row]) * scale + shift;
      }
      box(slab).store(acc(first), p_.y, own_.row + warp_ * kBoxRows,
                      own_.column + slab * kBoxColumns);
    }
    if (elect_one()) tma_store_wait();
  }

  const GemmNormParams& p_;
  SharedStorage<Shape>& shared_;
  const TileOrigin<Shape> own_;
  const int warp_;
  Accumulators acc_[Shape::kParts][kAccPerPart];
};

template <class Element, class Shape>
__global__ void __launch_bounds__(kSpecializedThreads, 1)
    gemm_norm(const __grid_constant__ GemmNormParams p) {
  if constexpr (kHasWgmma) {
    __shared__ SharedStorage<Shape> shared;
    if (threadIdx.x == 0) {
      prefetch_tensor_map(p.a);
      prefetch_tensor_map(p.b);
      prefetch_tensor_map(p.y);
      shared.initialise();
    }
    __syncthreads();
    cluster_arrive_relaxed();  // From here on, other blocks may send their moments.
    grid_dependency_sync();
    specialize_warps([&] { produce(p, shared); },
                     [&](int warp) { Consumer<Element, Shape>(p, shared, warp).run(); });
  }
}

}  // namespace

Kernel gemm_norm_kernel(tenon_dtype dtype, int tile) {
  return for_type_and_tile<kGemmNormTileCount>(dtype, tile, [](auto type, auto index) {
    return address_of(gemm_norm<decltype(type), GemmNormShape<decltype(index)::value>>);
  });
}

}  // namespace tenon::cuda
