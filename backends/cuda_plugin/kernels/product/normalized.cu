#include <utility>

#include "backends/cuda_plugin/kernels/product/box.cuh"
#include "backends/cuda_plugin/kernels/product/normalized.hpp"
#include "backends/cuda_plugin/kernels/product/ring.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// After the lines of the factors, the residual passes through the ring as two more, in slabs of one
// box for each warp. The result leaves from the same place.
template <int kIndex>
struct NormalizedShape {
  static constexpr NormalizedTile kTile = kNormalizedTiles[kIndex];
  static constexpr int kColumns = kTile.columns;
  static constexpr int kPartColumns = kTile.part_columns();
  static constexpr int kParts = kColumns / kPartColumns;
  static constexpr int kStages = kTile.stages;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kSlabs = kColumns / kBoxColumns;
  static constexpr int kSlabsPerLine = (kSlabs + 1) / 2;
  static constexpr int kSlabBytes = kStreamedWarps * kBoxBytes;
  static_assert(kSlabsPerLine * kSlabBytes <= kStageBytes);
};

namespace {

constexpr int kLanesPerRow = 4;
constexpr int kRowsPerLane = 2;

// Of part of a row.
struct Moments {
  float mean;
  float squares;  // The sum of those of the distances from that mean.
};

struct alignas(kChunkBytes) LaneMoments {
  Moments rows[kRowsPerLane];
};

struct ColumnWeights {
  float scale, shift;
};

template <class Shape>
struct TileMemory {
  __device__ void initialise() {
    ring.initialise(kStreamedWarps);
    for (Barrier& barrier : have_moments) {
      barrier.initialise(1);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    publish_shared_memory();
  }

  __device__ uint32_t slab(int lines, int index) const {
    return ring.a(lines + index / Shape::kSlabsPerLine) +
           index % Shape::kSlabsPerLine * Shape::kSlabBytes;
  }

  Ring<Shape::kStages, Shape::kStageBytes> ring;
  Barrier have_moments[kStreamedWarps];
  LaneMoments moments[kStreamedWarps][kMostNormalizedBlocks][kWarpSize / kLanesPerRow];
  alignas(kChunkBytes) float biases[Shape::kColumns];
  alignas(kChunkBytes) ColumnWeights weights[Shape::kColumns];
};

// Which tile a block takes.
template <class Shape>
struct Place {
  __device__ explicit Place(const NormalizedParams& p) {
    const auto [cluster, own_rank] = p.blocks.divide(blockIdx.x);
    rank = own_rank;
    row = (p.goes_back ? p.row_tiles - 1 - cluster : cluster) * kStreamedRows;
    column = rank * Shape::kColumns;
  }

  int rank;  // In its cluster.
  int row, column;
};

template <class Shape>
__device__ void feed(const NormalizedParams& p, TileMemory<Shape>& memory) {
  const Place<Shape> own(p);
#pragma unroll 1
  for (int line = 0; line < p.lines; ++line) {
    Barrier& filled = memory.ring.claim(line, Shape::kStageBytes);
    load_box(memory.ring.a(line), p.a, own.row, line * kBoxColumns, filled);
#pragma unroll
    for (int column = 0; column < Shape::kColumns; column += Shape::kPartColumns) {
      load_box(memory.ring.b(line) + column * kLineBytes, p.b, own.column + column,
               line * kBoxColumns, filled);
    }
  }
#pragma unroll
  for (int first = 0; first < Shape::kSlabs; first += Shape::kSlabsPerLine) {
    const int count = p.has_residual ? min(Shape::kSlabsPerLine, Shape::kSlabs - first) : 0;
    Barrier& filled =
        memory.ring.claim(p.lines + first / Shape::kSlabsPerLine, count * Shape::kSlabBytes);
    for (int slab = first; slab < first + count; ++slab) {
      load_box<Reading::kLast>(memory.slab(p.lines, slab), p.residual, own.row,
                               own.column + slab * kBoxColumns, filled);
    }
  }
}

// One warp's part: 16 rows of the tile.
template <class Element, class Shape>
class Worker {
 public:
  __device__ Worker(const NormalizedParams& params, TileMemory<Shape>& memory, int warp)
      : p_(params), memory_(memory), own_(params), warp_(warp) {}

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
  static constexpr int kThreads = kStreamedWarps * kWarpSize;
  static constexpr int kSums = Shape::kColumns / 8;
  static constexpr int kSumsPerPart = Shape::kPartColumns / 8;

  __device__ Sums* sums(int j) { return &sums_[j / kSumsPerPart][j % kSumsPerPart]; }

  // The first of the lane's two in sums(j).
  __device__ static int column(int j) { return 8 * j + lane_index() % kLanesPerRow * 2; }

  __device__ Box<Element> box(int slab) const {
    return Box<Element>(memory_.slab(p_.lines, slab) + warp_ * kBoxBytes);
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
        memory_.biases[first + i] = biases[i];
        memory_.weights[first + i] = {p_.scale.data != nullptr ? scales[i] : 1, shifts[i]};
      }
    }
    asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
  }

  __device__ void start_from_biases() {
#pragma unroll
    for (int i = 0; i < 4 * kSums; ++i) {
      (*sums(i / 4))[i % 4] = memory_.biases[column(i / 4) + i % 2];
    }
  }

  __device__ void multiply() {
    auto& ring = memory_.ring;
    const int row = warp_ / kWarpgroupWarps * kWarpgroupRows;
    __builtin_assume(p_.lines > 0);
    pin_sums(sums_);
#pragma unroll 1
    for (int line = 0; line < p_.lines; ++line) {
      ring.await(line);
      begin_warpgroup_batch();
#pragma unroll
      for (int part = 0; part < Shape::kParts; ++part) {
        multiply_line<Element>(sums_[part], ring.a(line) + row * kLineBytes,
                               ring.b(line) + part * Shape::kPartColumns * kLineBytes);
      }
      commit_warpgroup_batch();
      await_warpgroup_batches<1>();
      if (line > 0 && is_elected()) ring.emptied(line - 1).arrive();
      __syncwarp();
    }
    await_warpgroup_batches<0>();
    pin_sums(sums_);
  }

  __device__ void add_residual() {
#pragma unroll
    for (int slab = 0; slab < Shape::kSlabs; ++slab) {
      if (slab % Shape::kSlabsPerLine == 0) {
        memory_.ring.await(p_.lines + slab / Shape::kSlabsPerLine);
      }
      if (p_.has_residual) box(slab).add_to(sums(slab * kSumsPerBox));
    }
  }

  // Of term(value) over the tile's part of one of the lane's rows.
  template <class Term>
  __device__ float sum_of_row(int row, Term term) {
    float totals[2] = {};
#pragma unroll
    for (int i = 0; i < 2 * kSums; ++i) {
      totals[i % 2] += term((*sums(i / 2))[2 * row + i % 2]);
    }
    return sum_among(kLanesPerRow, totals[0] + totals[1]);
  }

  // Leaves each sum less the mean of its row in this tile.
  __device__ LaneMoments center_and_measure() {
    LaneMoments own;
#pragma unroll
    for (int row = 0; row < kRowsPerLane; ++row) {
      const float total = sum_of_row(row, [](float value) { return value; });
      own.rows[row].mean =
          p_.center ? quick_divide(total, Shape::kColumns, 1.0F / Shape::kColumns) : 0;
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
    return memory_.moments[warp_][block][lane_index() / kLanesPerRow];
  }

  // Each lane of a row tells one block, its own included.
  __device__ void exchange(const LaneMoments& own) const {
    static_assert(kMostNormalizedBlocks <= kLanesPerRow);
    Barrier& barrier = memory_.have_moments[warp_];
    const int block = lane_index() % kLanesPerRow;
    if (is_elected()) barrier.arrive_expecting(p_.blocks.value * sizeof memory_.moments[0][0]);
    await_cluster();
    if (block < p_.blocks.value) {
      send_chunk(block, &moments_from(own_.rank), detail::bit_cast<uint4>(own), barrier);
    }
    barrier.wait(0);
  }

  __device__ Moments moments_of_whole(int row) const {
    const int blocks = p_.blocks.value;
    Moments whole{};
    for (int block = 0; block < kMostNormalizedBlocks; ++block) {
      if (block < blocks) whole.mean += moments_from(block).rows[row].mean;
    }
    whole.mean = quick_divide(whole.mean, blocks, __fdividef(1, blocks));
    for (int block = 0; block < kMostNormalizedBlocks; ++block) {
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
      const int first = slab * kSumsPerBox;
#pragma unroll
      for (int i = 4 * first; i < 4 * (first + kSumsPerBox); ++i) {
        const int row = i % 4 / 2;
        const auto [scale, shift] = memory_.weights[column(i / 4) + i % 2];
        float& value = (*sums(i / 4))[i % 4];
        value = (value * factors[row] + offsets[row]) * scale + shift;
      }
      box(slab).send(sums(first), p_.y, own_.row + warp_ * kBoxRows,
                     own_.column + slab * kBoxColumns);
    }
    if (is_elected()) await_stores();
  }

  const NormalizedParams& p_;
  TileMemory<Shape>& memory_;
  const Place<Shape> own_;
  const int warp_;
  Sums sums_[Shape::kParts][kSumsPerPart];
};

template <class Element, class Shape>
__global__ void __launch_bounds__(kStreamedThreads, 1)
    normalized_product(const __grid_constant__ NormalizedParams p) {
  if constexpr (kHasWarpgroups) {
    __shared__ TileMemory<Shape> memory;
    if (threadIdx.x == 0) {
      prefetch_map(p.a);
      prefetch_map(p.b);
      prefetch_map(p.y);
      memory.initialise();
    }
    __syncthreads();
    arrive_in_cluster();  // From here on, other blocks may send their moments.
    await_inputs();
    divide_roles([&] { feed(p, memory); },
                 [&](int warp) { Worker<Element, Shape>(p, memory, warp).run(); });
  }
}

template <class Element, int... kIndices>
Kernel find_kernel(int tile, std::integer_sequence<int, kIndices...> /*indices*/) {
  const Kernel kernels[] = {address_of(normalized_product<Element, NormalizedShape<kIndices>>)...};
  return kernels[tile];
}

}  // namespace

Kernel normalized_kernel(tenon_dtype dtype, int tile) {
  constexpr auto kIndices = std::make_integer_sequence<int, kNormalizedTileCount>();
  return dtype == TENON_FLOAT16 ? find_kernel<__half>(tile, kIndices)
                                : find_kernel<__nv_bfloat16>(tile, kIndices);
}

}  // namespace tenon::cuda
