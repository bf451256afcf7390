// Sums, maxima and minima of many short and dense rows of floats. Some lanes of a warp share a row,
// and take several at once if that leaves them few quads each.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/reduce.hpp"
#include "backends/cuda_plugin/kernels/row_cut.cuh"

namespace tenon::cuda {
namespace {

// A lane's share of a row, as it is stored, so that the loads of several overlap.
template <class Element, int kLanes, int kQuads>
class FetchedShare {
 public:
  __device__ void fetch(const Element* row, int length, int lane) {
    const RowCut cut(address_in_elements(row), length);
    has_edge_ = lane < cut.edges;
    if (has_edge_) edge_ = row[cut.edge_column(lane)];
    quads_left_ = cut.quads - lane;
    const auto* const first = reinterpret_cast<const Words*>(row + cut.quad_column(lane));
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (q * kLanes < quads_left_) words_[q] = first[q * kLanes];
    }
  }

  template <class Combine>
  __device__ float fold(float total, Combine combine) const {
    if (has_edge_) total = combine(total, static_cast<float>(edge_));
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<float> quad = widen_quad<Element>(words_[q]);
      const float part = combine(combine(quad[0], quad[1]), combine(quad[2], quad[3]));
      if (q * kLanes < quads_left_) total = combine(total, part);
    }
    return total;
  }

 private:
  using Words = QuadWords<Element>;

  Words words_[kQuads] = {};
  Element edge_{};
  bool has_edge_;
  int quads_left_;
};

template <tenon_combiner kCombiner, int kLanes, int kQuads, class Element>
__device__ void reduce_rows_of(const ShortReduceParams& p, const Element* x) {
  constexpr int kRows = kShortReduceQuads / kQuads;
  constexpr int kTeams = kShortReduceThreads / kLanes;
  const auto combine = [](float a, float b) { return backend::combine(kCombiner, a, b); };
  const int lane = threadIdx.x % kLanes;
  const int64_t first = int64_t{blockIdx.x} * kRows * kTeams + threadIdx.x / kLanes;
  FetchedShare<Element, kLanes, kQuads> shares[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    shares[r].fetch(x + min(first + r * kTeams, p.rows - 1) * p.x_pitch, p.length, lane);
  }
  float own = 0;  // The total of the row with this lane's number.
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float part = shares[r].fold(identity<float>(kCombiner), combine);
    const float total = across_lanes(part, kLanes, combine);
    if (lane == r) own = total;
  }
  const int64_t row = first + lane * kTeams;
  if (lane >= kRows || row >= p.rows) return;
  store<float>(p.y, row * p.y_pitch, p.combiner == TENON_COMBINE_MEAN ? own / p.length : own);
}

template <int kLanes, int kQuads>
__global__ void __launch_bounds__(kShortReduceThreads, 8)
    reduce_short_rows(const __grid_constant__ ShortReduceParams p) {
  await_inputs();
  with_float_type(p.x.dtype, [&](auto type) {
    const auto* const x = &element<decltype(type)>(p.x, 0);
    switch (p.combiner) {
      case TENON_COMBINE_MAX: return reduce_rows_of<TENON_COMBINE_MAX, kLanes, kQuads>(p, x);
      case TENON_COMBINE_MIN: return reduce_rows_of<TENON_COMBINE_MIN, kLanes, kQuads>(p, x);
      default: return reduce_rows_of<TENON_COMBINE_SUM, kLanes, kQuads>(p, x);
    }
  });
}

template <int kLanes, int kQuads>
ShortReducer reducer() {
  return {address_of(reduce_short_rows<kLanes, kQuads>),
          kShortReduceThreads / kLanes * (kShortReduceQuads / kQuads)};
}

}  // namespace

ShortReducer short_reducer(int length) {
  const int quads = length / kQuad;
  if (quads <= 8 * 2) return reducer<8, 2>();
  if (quads <= 8 * 4) return reducer<8, 4>();
  if (quads <= 8 * kShortReduceQuads) return reducer<8, kShortReduceQuads>();
  if (quads <= 16 * kShortReduceQuads) return reducer<16, kShortReduceQuads>();
  return reducer<kWarpSize, kShortReduceQuads>();
}

}  // namespace tenon::cuda
