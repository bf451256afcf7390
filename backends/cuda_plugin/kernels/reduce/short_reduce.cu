// Reductions of many dense rows of floats, each of at most 1,536 elements.
//
// In reduce_short_rows 8, 16 or 32 lanes share a row, and take several rows at once if that leaves
// them few quads each. reduce_narrow_rows is for rows narrower than 64 that lie end to end: a block
// stages a tile of them in shared memory, and a thread takes whole rows.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/narrow_rows.cuh"
#include "backends/cuda_plugin/kernels/reduce/reduce.hpp"
#include "backends/cuda_plugin/kernels/row_cut.cuh"

namespace tenon::cuda {
namespace {

constexpr int kNowhere = kLongestShortReduce;  // A column past all.

// Argmax and argmin first find the best value, and then where it is. If any value of a row is NaN,
// so is its best.
__device__ bool is_best(float value, float best) {
  return value == best || isnan(value);
}

__device__ void write(const ShortReduceParams& p, int64_t row, float total) {
  store<float>(p.y, row * p.y_pitch, p.combiner == TENON_COMBINE_MEAN ? total / p.length : total);
}

__device__ void write(const ShortReduceParams& p, int64_t row, int position) {
  element<int64_t>(p.y, row * p.y_pitch) = position;
}

// A lane's share of a row, as it is stored, so that the loads of several overlap.
template <class Element, int kLanes, int kQuads>
class FetchedShare {
 public:
  __device__ void fetch(const Element* row, int length, int lane) {
    const RowCut cut(address_in_elements(row), length);
    edge_column_ = lane < cut.edges ? cut.edge_column(lane) : kNowhere;
    if (has_edge()) edge_ = row[edge_column_];
    first_column_ = cut.quad_column(lane);
    quads_left_ = cut.quads - lane;
    const auto* const first = reinterpret_cast<const Words*>(row + first_column_);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (q * kLanes < quads_left_) words_[q] = first[q * kLanes];
    }
  }

  template <tenon_combiner kCombiner>
  __device__ float fold() const {
    float total = has_edge() ? static_cast<float>(edge_) : identity<float>(kCombiner);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const float part = combine_quad<kCombiner>(widen_quad<Element>(words_[q]));
      if (q * kLanes < quads_left_) total = combine_values<kCombiner>(total, part);
    }
    return total;
  }

  // The first column that holds the best of the whole row, if this lane has any.
  template <tenon_combiner kCombiner>
  __device__ int find(float best) const {
    Words words{};
    int column = kNowhere;
#pragma unroll
    for (int q = kQuads - 1; q >= 0; --q) {
      const float part = combine_quad<kCombiner>(widen_quad<Element>(words_[q]));
      if (q * kLanes >= quads_left_ || !is_best(part, best)) continue;
      words = words_[q];
      column = q * kLanes * kQuad;
    }
    const Quad<float> quad = widen_quad<Element>(words);
    int place = kQuad - 1;
#pragma unroll
    for (int i = kQuad - 2; i >= 0; --i) {
      if (is_best(quad[i], best)) place = i;
    }
    column += first_column_ + place;
    return is_best(static_cast<float>(edge_), best) ? min(column, edge_column_) : column;
  }

 private:
  using Words = QuadWords<Element>;

  __device__ bool has_edge() const {
    return edge_column_ != kNowhere;
  }

  Words words_[kQuads] = {};
  Element edge_{};
  int edge_column_, first_column_;
  int quads_left_;
};

template <tenon_combiner kCombiner, int kLanes, int kQuads, class Element>
__device__ void reduce_rows_of(const ShortReduceParams& p, const Element* x) {
  constexpr int kRows = short_rows_at_once(kQuads);
  constexpr int kTeams = kShortReduceThreads / kLanes;
  const auto combine = [](float a, float b) { return combine_values<kCombiner>(a, b); };
  const int lane = threadIdx.x % kLanes;
  const int64_t first = int64_t{blockIdx.x} * kRows * kTeams + threadIdx.x / kLanes;
  FetchedShare<Element, kLanes, kQuads> shares[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    shares[r].fetch(x + min(first + r * kTeams, p.rows - 1) * p.x_pitch, p.length, lane);
  }
  // The result of the row with this lane's number.
  std::conditional_t<finds_positions(kCombiner), int, float> own = 0;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float part = shares[r].template fold<kCombiner>();
    const float total = warp_reduce(part, kLanes, combine);
    if constexpr (finds_positions(kCombiner)) {
      const auto earlier = [](int a, int b) { return min(a, b); };
      const int position = warp_reduce(shares[r].template find<kCombiner>(total), kLanes, earlier);
      if (lane == r) own = position;
    } else if (lane == r) {
      own = total;
    }
  }
  const int64_t row = first + lane * kTeams;
  if (lane < kRows && row < p.rows) write(p, row, own);
}

template <int kLanes, int kQuads, bool kHasPositions>
__global__ void __launch_bounds__(kShortReduceThreads, 8)
    reduce_short_rows(const __grid_constant__ ShortReduceParams p) {
  grid_dependency_sync();
  with_float_type(p.x.dtype, [&](auto type) {
    const auto reduce = [&](auto combiner) {
      reduce_rows_of<decltype(combiner)::value, kLanes, kQuads>(p,
                                                                &element<decltype(type)>(p.x, 0));
    };
    if constexpr (kHasPositions) {
      with_position_combiner(p.combiner, reduce);
    } else {
      with_value_combiner(p.combiner, reduce);
    }
  });
}

template <tenon_combiner kCombiner>
__device__ void reduce_row_tile(const ShortReduceParams& p, const RowTile& tile) {
  tile.for_each_row([&](const auto& row, int64_t number) {
    float total = identity<float>(kCombiner);
    row.for_each([&](float value, int) { total = combine_values<kCombiner>(total, value); });
    if constexpr (finds_positions(kCombiner)) {
      int position = kNowhere;
      row.for_each([&](float value, int column) {
        if (is_best(value, total)) position = min(position, column);
      });
      write(p, number, position);
    } else {
      write(p, number, total);
    }
  });
}

__global__ void __launch_bounds__(kNarrowRowThreads, kNarrowRowBlocks)
    reduce_narrow_rows(const __grid_constant__ ShortReduceParams p) {
  const RowTile tile(p.rows, p.length);
  grid_dependency_sync();
  tile.read(p.x);
  const auto reduce = [&](auto combiner) { reduce_row_tile<decltype(combiner)::value>(p, tile); };
  if (finds_positions(p.combiner)) {
    with_position_combiner(p.combiner, reduce);
  } else {
    with_value_combiner(p.combiner, reduce);
  }
}

template <int kLanes, int... kChoices>
Kernel for_quads(int quads, bool has_positions) {
  return for_exact_size<kChoices...>(quads, [&](auto size) {
    constexpr int kQuads = decltype(size)::value;
    return address_of(has_positions ? reduce_short_rows<kLanes, kQuads, true>
                                    : reduce_short_rows<kLanes, kQuads, false>);
  });
}

}  // namespace

Kernel short_reduce_kernel(int lanes, int quads_per_lane, bool has_positions) {
  switch (lanes) {
    case 8: return for_quads<8, 2, 4, kQuadsInFlight>(quads_per_lane, has_positions);
    case 16: return for_quads<16, kQuadsInFlight>(quads_per_lane, has_positions);
    default:
      return for_quads<kWarpSize, kQuadsInFlight, kMostShortReduceQuads>(quads_per_lane,
                                                                         has_positions);
  }
}

Kernel narrow_reduce_kernel() {
  return address_of(reduce_narrow_rows);
}

}  // namespace tenon::cuda
