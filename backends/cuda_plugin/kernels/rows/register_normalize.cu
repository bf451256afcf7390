// Register-resident layer and RMS normalisation, which reads each element once. It is chosen for
// dense rows of 32 to 8,192 floats that lie evenly apart, or up to 1,024 if the rows are few.
//
// From 4 to 32 lanes share a row of up to 1,024, and a block shares a longer one. They loop over
// rows, keeping the weights and biases in registers or shared memory.
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/row_cut.cuh"
#include "backends/cuda_plugin/kernels/rows/rows.hpp"

namespace tenon::cuda {
namespace {

constexpr int kWholeBlock = 0;  // As kLanes, this says that a whole block shares a row.

__device__ float block_sum(float value) {
  __shared__ float warp_sums[kMostRowThreads / kWarpSize];
  value = warp_sum(kWarpSize, value);
  __syncthreads();
  if (lane_index() == 0) warp_sums[warp_index()] = value;
  __syncthreads();
  return warp_sum(kWarpSize, lane_index() < blockDim.x / kWarpSize ? warp_sums[lane_index()] : 0);
}

// A thread's share of a row: every few quads and, unless the row is aligned, an element of its
// edges.
template <int kLanes, int kQuads, bool kIsAligned>
struct Share {
  static constexpr bool kSpansBlock = kLanes == kWholeBlock;
  static constexpr bool kHasEdges = !kIsAligned;
  static constexpr int kCount = kQuads;
  static constexpr int kSpacing = kSpansBlock ? kWarpSize : kLanes;
  static constexpr int kThreads = kSpansBlock ? kMostRowThreads : kShortRowThreads;
  static constexpr int kRowsPerBlock = kSpansBlock ? 1 : kThreads / kSpacing;
  static constexpr int kBlocks =
      kSpansBlock ? 1 : short_normalize_blocks(kArchitecture, kLanes, kQuads, kIsAligned);
  static constexpr bool kSharesWeights =
      !kSpansBlock && can_share_weights(kArchitecture, kLanes, kIsAligned);

  // The threads that share a row are a team.
  __device__ static int team() {
    if (kSpansBlock) return 0;
    return kLanes == kWarpSize ? uniform_warp_index() : threadIdx.x / kSpacing;
  }
  __device__ static int thread() { return kSpansBlock ? threadIdx.x : threadIdx.x % kSpacing; }

  // Each warp takes a contiguous range of the row, so that a thread's quads are constant distances
  // apart.
  __device__ static int first_quad() {
    return (kSpansBlock ? warp_index() * kQuads * kWarpSize : 0) + threadIdx.x % kSpacing;
  }

  __device__ static bool has(const RowCut& cut, int quad) {
    return quad * kSpacing < cut.quads - first_quad();
  }

  __device__ static bool has_edge(const RowCut& cut) { return kHasEdges && thread() < cut.edges; }

  __device__ static void prefetch_row(const Elements& from, int64_t offset, int length) {
    const int64_t own = offset + min(thread() * kQuads * kQuad, length - 1);
    with_float_type(from.dtype, [&](auto type) { prefetch(&element<decltype(type)>(from, own)); });
  }

  __device__ static Share of_weights(const Elements& from, const RowCut& cut, float if_absent) {
    Share share{{}, if_absent};
#pragma unroll
    for (Quad<float>& quad : share.quads) {
      quad = {if_absent, if_absent, if_absent, if_absent};
    }
    if (from.data != nullptr) share.read<CacheHint::kNormal>(from, 0, cut, kIsAligned);
    return share;
  }

  // `is_in_phase` says that the quads of the cut are aligned in this row too.
  template <CacheHint kHint>
  __device__ void read(const Elements& from, int64_t offset, const RowCut& cut, bool is_in_phase) {
    with_float_type(from.dtype, [&](auto type) {
      using Element = decltype(type);
      const Element* const row = &element<Element>(from, offset);
      const Element* const first = row + cut.quad_column(first_quad());
      Element own_edge{};
      if (has_edge(cut)) own_edge = row[cut.edge_column(thread())];
      if (is_in_phase) {
        read_quads<kHint>(first, cut);
      } else {
        read_each(first, cut);
      }
      edge = static_cast<float>(own_edge);
    });
  }

  // Converts nothing until all is fetched, so that the loads overlap.
  template <CacheHint kHint, class Element>
  __device__ void read_quads(const Element* first, const RowCut& cut) {
    using Words = QuadWords<Element>;
    Words words[kQuads] = {};
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (has(cut, q)) words[q] = load_words<kHint, Words>(first + q * kSpacing * kQuad);
    }
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      quads[q] = widen_quad<Element>(words[q]);
    }
  }

  template <class Element>
  __device__ void read_each(const Element* first, const RowCut& cut) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      for (int i = 0; i < kQuad; ++i) {
        Element value{};
        if (has(cut, q)) value = first[q * kSpacing * kQuad + i];
        quads[q][i] = static_cast<float>(value);
      }
    }
  }

  __device__ void write(const Elements& to, int64_t offset, const RowCut& cut) const {
    with_float_type(to.dtype, [&](auto type) {
      auto* const row = &element<decltype(type)>(to, offset);
      if (has_edge(cut)) row[cut.edge_column(thread())] = static_cast<decltype(type)>(edge);
      auto* const first = row + cut.quad_column(first_quad());
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        if (has(cut, q)) store_quad(first + q * kSpacing * kQuad, quads[q]);
      }
    });
  }

  // Sums term(value) over the whole row. Every thread of the team must call it.
  template <class Term>
  __device__ float sum(const RowCut& cut, Term term) const {
    float total = has_edge(cut) ? term(edge) : 0;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const auto at = [&](int i) { return term(quads[q][i]); };
      const float part = (at(0) + at(1)) + (at(2) + at(3));
      if (has(cut, q)) total += part;
    }
    return kSpansBlock ? block_sum(total) : warp_sum(kLanes, total);
  }

  Quad<float> quads[kQuads];
  float edge;
};

enum Kind { kWeights, kBiases, kKinds };

template <class Row>
__device__ Row read_weights(Kind kind, const RowParams& p, const RowCut& cut) {
  return kind == kWeights ? Row::of_weights(p.weight, cut, 1) : Row::of_weights(p.bias, cut, 0);
}

template <class Row>
class WeightsInRegisters {
 public:
  __device__ WeightsInRegisters(const RowParams& p, const RowCut& cut)
      : kinds_{read_weights<Row>(kWeights, p, cut), read_weights<Row>(kBiases, p, cut)} {}

  __device__ Quad<float> quad(Kind kind, int number) const { return kinds_[kind].quads[number]; }
  __device__ float edge(Kind kind) const { return kinds_[kind].edge; }

 private:
  Row kinds_[kKinds];
};

// The weights and biases in shared memory, for blocks that take several rows at a time. That frees
// registers, so more blocks are resident. Every thread must construct it.
template <class Row>
class SharedWeights {
 public:
  __device__ SharedWeights(const RowParams& p, const RowCut& cut) {
    if (threadIdx.x < kPlaces) {
      const WeightsInRegisters<Row> own(p, cut);
#pragma unroll
      for (const Kind kind : {kWeights, kBiases}) {
        if (Row::kHasEdges) edge(kind) = own.edge(kind);
#pragma unroll
        for (int q = 0; q < Row::kCount; ++q) {
          quad(kind, q) = own.quad(kind, q);
        }
      }
    }
    __syncthreads();
  }

  __device__ static Quad<float>& quad(Kind kind, int number) {
    __shared__ Quad<float> quads[kKinds][Row::kCount][kPlaces];
    // Keeps the compiler from loading them all ahead, into registers.
    asm volatile("" ::: "memory");
    return quads[kind][number][threadIdx.x % kPlaces];
  }

  __device__ static float& edge(Kind kind) {
    __shared__ float edges[kKinds][kPlaces];
    return edges[kind][threadIdx.x % kPlaces];
  }

 private:
  // Teams whose rows are cut alike share their weights.
  static constexpr int kPlaces = (Row::kHasEdges ? kQuad : 1) * Row::kSpacing;
};

// A team's walk over every `spacing`-th row, forwards or backwards.
class RowWalk {
 public:
  __device__ RowWalk(const RowParams& p, int first, int spacing)
      : rows_left_(p.rows.count - first), spacing_(spacing) {
    const auto& strides = p.rows.axes[0].strides;
    const int64_t row = p.reverses_rows ? rows_left_ - 1 : first;
    const int step = p.reverses_rows ? -spacing : spacing;
    x_offset = row * strides[0];
    y_offset = row * strides[1];
    x_step_ = step * strides[0];
    y_step_ = step * strides[1];
  }

  __device__ bool has_row() const { return rows_left_ > 0; }

  __device__ void advance() {
    rows_left_ -= spacing_;
    x_offset += x_step_;
    y_offset += y_step_;
    // Without this the compiler advances each address on its own, and runs out of registers.
    asm("" : "+l"(x_offset), "+l"(y_offset));
  }

  int64_t x_offset, y_offset;

 private:
  int64_t rows_left_;
  int spacing_;
  int64_t x_step_, y_step_;
};

// Unless rows are aligned, a team takes rows a multiple of kQuad apart, so that one RowCut serves
// them all.
template <class Row>
__global__ void __launch_bounds__(Row::kThreads, Row::kBlocks)
    normalize_rows_in_registers(const __grid_constant__ RowParams p) {
  const int length = p.length;
  const float epsilon = p.epsilon;
  RowWalk walk(p, blockIdx.x * Row::kRowsPerBlock + Row::team(), gridDim.x * Row::kRowsPerBlock);
  uint64_t start = 0;
  if (Row::kHasEdges) {
    with_float_type(p.y.dtype, [&](auto type) {
      start = address_in_elements(&element<decltype(type)>(p.y, 0)) + walk.y_offset;
    });
  }
  RowCut cut(start, length);
  const float reciprocal = 1.0F / length;
  if (!p.has_constant_weights) grid_dependency_sync();
  const std::conditional_t<Row::kSharesWeights, SharedWeights<Row>, WeightsInRegisters<Row>> affine(
      p, cut);
  grid_dependency_sync();

  // Lanes that have no row left still take part in the shuffles of their warp.
  constexpr bool kSharesWarp = Row::kSpacing < kWarpSize;
#pragma unroll 1
  while (kSharesWarp ? __any_sync(kFullMask, walk.has_row()) : walk.has_row()) {
    if (kSharesWarp && !walk.has_row()) cut.quads = cut.edges = 0;
    const int64_t x_offset = walk.x_offset, y_offset = walk.y_offset;
    walk.advance();
    // Short rows keep memory busy as it is, and are slower with a prefetch.
    if (Row::kSpansBlock && walk.has_row()) Row::prefetch_row(p.x, walk.x_offset, length);
    // Rows with edges share cache lines with their neighbours, and so give no hint.
    constexpr CacheHint kHint = Row::kHasEdges ? CacheHint::kNormal : CacheHint::kEvictFirst;
    Row x;
    x.template read<kHint>(p.x, x_offset, cut, !Row::kHasEdges || p.is_in_phase);
    const float sum = p.center ? x.sum(cut, [](float value) { return value; }) : 0;
    const float mean = fast_divide(sum, length, reciprocal);
    const float squares = x.sum(cut, [&](float value) { return (value - mean) * (value - mean); });
    const float scale = rsqrt(squares * reciprocal + epsilon);
    const auto finish = [&](float& value, float weight, float bias) {
      value = (value - mean) * scale * weight + bias;
    };
    if (Row::kHasEdges) finish(x.edge, affine.edge(kWeights), affine.edge(kBiases));
#pragma unroll
    for (int q = 0; q < Row::kCount; ++q) {
      const Quad<float> weights = affine.quad(kWeights, q), biases = affine.quad(kBiases, q);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        finish(x.quads[q][i], weights[i], biases[i]);
      }
    }
    x.write(p.y, y_offset, cut);
  }
}

template <bool kIsAligned, int kLanes, int... kChoices>
Kernel for_quads(int quads) {
  return for_least_size<kChoices...>(quads, [](auto size) {
    return address_of(
        normalize_rows_in_registers<Share<kLanes, decltype(size)::value, kIsAligned>>);
  });
}

Kernel for_aligned_rows(int lanes, int quads) {
  switch (lanes) {
    case 4: return for_quads<true, 4, 2, 4>(quads);
    case 8: return for_quads<true, 8, 3, 4>(quads);
    case 16: return for_quads<true, 16, 3, 4>(quads);
    case kWarpSize: return for_quads<true, kWarpSize, 3, 4, 6, 8>(quads);
    default: return for_quads<true, kWholeBlock, 6, 8>(quads);
  }
}

Kernel for_rows_with_edges(int lanes, int quads) {
  switch (lanes) {
    case 8: return for_quads<false, 8, 3, 4, 6>(quads);
    case 16: return for_quads<false, 16, 4, 6>(quads);
    case kWarpSize: return for_quads<false, kWarpSize, 4, 6, 8>(quads);
    default: return for_quads<false, kWholeBlock, 6, 8>(quads);
  }
}

}  // namespace

Kernel register_normalize_kernel(int lanes, int quads_per_lane, bool is_aligned) {
  return (is_aligned ? for_aligned_rows : for_rows_with_edges)(lanes, quads_per_lane);
}

}  // namespace tenon::cuda
