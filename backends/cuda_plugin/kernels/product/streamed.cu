#include <utility>

#include "backends/cuda_plugin/kernels/product/activations.cuh"
#include "backends/cuda_plugin/kernels/product/box.cuh"
#include "backends/cuda_plugin/kernels/product/ring.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// With internal linkage, nvcc would call its members unused on GPUs that lack warpgroups.
template <int kIndex>
struct StreamedShape {
  static constexpr StreamedTile kTile = kStreamedTiles[kIndex];
  static constexpr int kColumns = kTile.columns;
  static constexpr int kStages = kTile.stages;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kBoxesPerWarp = kTile.boxes_per_warp();
  static constexpr bool kTakesTurns = kTile.takes_turns;
  static constexpr int kTeams = kTakesTurns ? 2 : 1;  // A team is the warps that share a tile.
  static constexpr int kStrips = kTeams;              // Of 64 rows, that a warpgroup multiplies.
};

namespace {

// The lines of all a block's tiles pass through one ring.
template <class Shape>
struct Pipeline {
  __device__ uint32_t box(int warp, int index) const {
    return ring.end() + (warp * Shape::kBoxesPerWarp + index) * kBoxBytes;
  }

  __device__ void initialise(bool is_paired) {
    ring.initialise((is_paired ? 2 : 1) * kStreamedWarps / Shape::kTeams);
    for (Barrier& barrier : turns) {
      barrier.initialise(kWarpgroupWarps);
    }
    for (Barrier& barrier : residuals) {
      barrier.initialise(1);
    }
    publish_shared_memory();
  }

  // In a pair, each block fills a part of the other's stages too.
  __device__ void release(unsigned line, bool is_paired) {
    Barrier& barrier = ring.emptied(line);
    barrier.arrive();
    if (is_paired) barrier.arrive_in(1 - blockIdx.x % 2);
  }

  Ring<Shape::kStages, Shape::kStageBytes> ring;
  Barrier turns[2];
  Barrier residuals[kStreamedWarps];
};

// The corner in y of a block's tile number `round`.
template <class Shape>
struct Corner {
  __device__ Corner(const StreamedParams& p, int round) {
    const int number = blockIdx.x + round * gridDim.x;
    const auto [tile_row, tile_column] = p.column_tiles.divide(p.is_paired ? number / 2 : number);
    const TilePlace place = in_bands({tile_row, tile_column}, p.row_tiles, p.column_tiles);
    exists = tile_row < p.row_tiles.value;
    row = (p.goes_back ? p.row_tiles.value - 1 - place.row : place.row) * kStreamedRows;
    if (p.is_paired) row = 2 * row + blockIdx.x % 2 * kStreamedRows;
    column = place.column * Shape::kColumns;
  }

  bool exists;
  int row, column;
};

template <class Shape>
__device__ void feed(const StreamedParams& p, Pipeline<Shape>& pipeline) {
  unsigned line = 0;
  for (int round = 0;; ++round) {
    const Corner<Shape> corner(p, round);
    if (!corner.exists) return;
    const FactorBoxes factors(p.factors, corner.row, corner.column);
#pragma unroll 1
    for (int i = 0; i < p.lines; ++i, ++line) {
      Barrier& filled = pipeline.ring.claim(line, Shape::kStageBytes);
      factors.read_a(i, pipeline.ring.a(line), filled);
      if (p.is_paired) {
        const int column = blockIdx.x % 2 * (Shape::kColumns / 2);
        factors.read_b_for_pair(i, column, pipeline.ring.b(line) + column * kLineBytes, filled);
      } else {
        factors.read_b(i, pipeline.ring.b(line), filled);
      }
    }
  }
}

// One warp's part in multiplying and writing tiles: 16 rows of each strip.
template <class Element, class Shape>
class Worker {
 public:
  __device__ Worker(const StreamedParams& params, Pipeline<Shape>& pipeline, int warp)
      : p_(params), pipeline_(pipeline), warp_(warp), group_(warp / kWarpgroupWarps) {}

  __device__ void run() {
    int round = Shape::kTakesTurns ? group_ : 0;
    fetch_bias(round);
    for (;; round += Shape::kTeams) {
      const Corner<Shape> corner(p_, round);
      if (!corner.exists) break;
      const int own_round = round / Shape::kTeams;
      start_from_bias();
      fetch_bias(round + Shape::kTeams);
      if (Shape::kTakesTurns) pipeline_.turns[group_].wait(own_round + group_ - 1);
      multiply(corner, static_cast<unsigned>(round) * p_.lines);
      if (p_.has_residual) pipeline_.residuals[warp_].wait(own_round);
      write(corner);
    }
    if (is_elected()) await_stores();
  }

 private:
  static constexpr int kBoxesPerStrip = Shape::kColumns / kBoxColumns;
  static constexpr int kBiasRuns = Shape::kColumns / kWarpSize;

  __device__ int strip_row(int strip) const {
    return (Shape::kTakesTurns ? strip : group_) * kWarpgroupRows;
  }
  __device__ int box_row(const Corner<Shape>& corner, int box) const {
    return corner.row + strip_row(box / kBoxesPerStrip) + warp_ % kWarpgroupWarps * kBoxRows;
  }
  __device__ static int box_column(const Corner<Shape>& corner, int box) {
    return corner.column + box % kBoxesPerStrip * kBoxColumns;
  }

  // Leaves the bits as they are, so that nothing waits for them until the tile begins.
  __device__ void fetch_bias(int round) {
    if (p_.bias.data == nullptr) return;
    const int first = Corner<Shape>(p_, round).column + lane_index();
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
          __shfl_sync(kWholeWarp, runs[j / 4], j % 4 * 8 + lane_index() % 4 * 2 + i % 2);
#pragma unroll
      for (auto& strip : sums_) {
        strip[j][i % 2] = strip[j][2 + i % 2] = bias;
      }
    }
  }

  __device__ void multiply(const Corner<Shape>& corner, unsigned line) {
    __builtin_assume(p_.lines > 0);
    pin_sums(sums_);
#pragma unroll 1
    for (int i = 0; i < p_.lines; ++i, ++line) {
      pipeline_.ring.await(line);
      begin_warpgroup_batch();
#pragma unroll
      for (int strip = 0; strip < Shape::kStrips; ++strip) {
        multiply_line<Element>(sums_[strip], pipeline_.ring.a(line) + strip_row(strip) * kLineBytes,
                               pipeline_.ring.b(line));
      }
      commit_warpgroup_batch();
      await_warpgroup_batches<1>();
      if (is_elected()) {
        if (i > 0) pipeline_.release(line - 1, p_.is_paired);
        if (i == min(1, p_.lines - 1)) prepare_boxes(corner);
      }
      __syncwarp();
    }
    if (Shape::kTakesTurns && is_elected()) pipeline_.turns[1 - group_].arrive();
    await_warpgroup_batches<0>();
    pin_sums(sums_);
    if (is_elected()) pipeline_.release(line - 1, p_.is_paired);
  }

  // Lets the tile before leave them, and has the residual loaded in its place. A residual is seldom
  // read again.
  __device__ void prepare_boxes(const Corner<Shape>& corner) {
    await_stores();
    if (!p_.has_residual) return;
    Barrier& loaded = pipeline_.residuals[warp_];
    loaded.arrive_expecting(Shape::kBoxesPerWarp * kBoxBytes);
#pragma unroll
    for (int box = 0; box < Shape::kBoxesPerWarp; ++box) {
      load_box<Reading::kLast>(pipeline_.box(warp_, box), p_.residual, box_row(corner, box),
                               box_column(corner, box), loaded);
    }
  }

  __device__ void write(const Corner<Shape>& corner) {
#pragma unroll
    for (int index = 0; index < Shape::kBoxesPerWarp; ++index) {
      Sums* const sums = &sums_[index / kBoxesPerStrip][index % kBoxesPerStrip * kSumsPerBox];
      const Box<Element> box(pipeline_.box(warp_, index));
      if (p_.has_residual) box.add_to(sums);
      with_quick_activation(p_.epilogue, [&](auto activate) {
#pragma unroll
        for (int i = 0; i < 4 * kSumsPerBox; ++i) {
          sums[i / 4][i % 4] = activate(sums[i / 4][i % 4]);
        }
      });
      box.send(sums, p_.y, box_row(corner, index), box_column(corner, index));
    }
  }

  const StreamedParams& p_;
  Pipeline<Shape>& pipeline_;
  int warp_, group_;
  uint32_t bias_bits_[kBiasRuns] = {};
  Sums sums_[Shape::kStrips][Shape::kColumns / 8];
};

template <class Element, class Shape>
__global__ void __launch_bounds__(kStreamedThreads, 1)
    streamed_product(const __grid_constant__ StreamedParams p) {
  if constexpr (kHasWarpgroups) {
    __shared__ Pipeline<Shape> pipeline;
    if (threadIdx.x == 0) {
      prefetch_map(p.factors.a);
      prefetch_map(p.factors.b);
      prefetch_map(p.y);
      pipeline.initialise(p.is_paired);
    }
    __syncthreads();
    if (p.is_paired) meet_cluster();
    await_inputs();
    divide_roles([&] { feed(p, pipeline); },
                 [&](int warp) { Worker<Element, Shape>(p, pipeline, warp).run(); });
    if (p.is_paired) meet_cluster();  // The other block may still signal this one.
  }
}

template <class Element, int... kIndices>
Kernel find_kernel(int tile, std::integer_sequence<int, kIndices...> /*indices*/) {
  const Kernel kernels[] = {address_of(streamed_product<Element, StreamedShape<kIndices>>)...};
  return kernels[tile];
}

}  // namespace

Kernel streamed_kernel(tenon_dtype dtype, int tile) {
  constexpr auto kIndices = std::make_integer_sequence<int, kStreamedTileCount>();
  return dtype == TENON_FLOAT16 ? find_kernel<__half>(tile, kIndices)
                                : find_kernel<__nv_bfloat16>(tile, kIndices);
}

}  // namespace tenon::cuda
