// Normalisation of rows that fit in the registers of a warp or a block.
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/rows.hpp"

namespace tenon::cuda {
namespace {

__device__ float sum_in_warp(float value) {
  return across_warp(value, [](float a, float b) { return a + b; });
}

__device__ float sum_in_block(float value) {
  __shared__ float warp_sums[kMostRowThreads / kWarpSize];
  value = sum_in_warp(value);
  __syncthreads();
  if (lane_index() == 0) warp_sums[warp_index()] = value;
  __syncthreads();
  return sum_in_warp(lane_index() < blockDim.x / kWarpSize ? warp_sums[lane_index()] : 0);
}

// A thread's share of a row: every few quads or, where those are not aligned, every few elements.
template <int kQuads, bool kIsAligned, bool kSpansBlock>
struct Share {
  static constexpr int kCount = kQuads;
  static constexpr int kThreads = kSpansBlock ? kMostRowThreads : kShortRowThreads;
  static constexpr int kWarpLength = kQuads * kWarpSize * kQuad;
  static constexpr int kBlocks =
      kSpansBlock ? 1 : short_normalize_blocks(kArchitecture, kWarpLength);
  // Aligned rows of one warp keep memory busy as it is, and are slower with a prefetch.
  static constexpr bool kLooksAhead = kSpansBlock || !kIsAligned;
  static constexpr int kRowsPerBlock = kSpansBlock ? 1 : kThreads / kWarpSize;

  // Each warp takes a stretch of its own, so that a thread's columns differ by constants.
  __device__ static int column(int quad, int i = 0) {
    const int start = ((kSpansBlock ? warp_index() * kQuads : 0) + quad) * kWarpSize * kQuad;
    return start + (kIsAligned ? lane_index() * kQuad : i * kWarpSize + lane_index());
  }

  __device__ static void prefetch_row(const Elements& from, int64_t offset, int length) {
    const int lane = kSpansBlock ? threadIdx.x : lane_index();
    const int64_t own = offset + min(lane * kQuads * kQuad, length - 1);
    with_float_type(from.dtype, [&](auto type) { prefetch(&element<decltype(type)>(from, own)); });
  }

  __device__ static Share of_weights(const Elements& from, int length, float if_absent) {
    Share share;
#pragma unroll
    for (Quad<float>& quad : share.quads) {
      quad = {if_absent, if_absent, if_absent, if_absent};
    }
    if (from.data != nullptr) share.read<Reading::kUsual>(from, 0, length);
    return share;
  }

  // Leaves arbitrary values past `length`. Unaligned loads share lines, and so give no hint.
  template <Reading kReading>
  __device__ void read(const Elements& from, int64_t offset, int length) {
    with_float_type(from.dtype, [&](auto type) {
      const auto* const row = &element<decltype(type)>(from, offset);
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        if constexpr (kIsAligned) {
          quads[q] = load_quad<kReading>(row + min(column(q), length - kQuad));
        } else {
          for (int i = 0; i < kQuad; ++i) {
            decltype(type) value{};
            if (column(q, i) < length) value = row[column(q, i)];
            quads[q][i] = static_cast<float>(value);
          }
        }
      }
    });
  }

  __device__ void write(const Elements& to, int64_t offset, int length) const {
    with_float_type(to.dtype, [&](auto type) {
      auto* const row = &element<decltype(type)>(to, offset);
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        if constexpr (kIsAligned) {
          if (column(q) < length) store_quad(row + column(q), quads[q]);
        } else {
          for (int i = 0; i < kQuad; ++i) {
            if (column(q, i) < length) row[column(q, i)] = static_cast<decltype(type)>(quads[q][i]);
          }
        }
      }
    });
  }

  // Of term(value) over the whole row.
  template <class Term>
  __device__ float sum(int length, Term term) const {
    float total = 0;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const auto at = [&](int i) {
        return kIsAligned || column(q, i) < length ? term(quads[q][i]) : 0;
      };
      const float part = (at(0) + at(1)) + (at(2) + at(3));
      if (column(q) < length) total += part;
    }
    return kSpansBlock ? sum_in_block(total) : sum_in_warp(total);
  }

  Quad<float> quads[kQuads];
};

// For a block that takes one row at a time, so that no two threads need the same weights.
template <class Row>
class WeightsInRegisters {
 public:
  __device__ explicit WeightsInRegisters(const RowParams& p)
      : weights_(Row::of_weights(p.weight, p.length, 1)),
        biases_(Row::of_weights(p.bias, p.length, 0)) {}

  __device__ Quad<float> weights(int quad) const { return weights_.quads[quad]; }
  __device__ Quad<float> biases(int quad) const { return biases_.quads[quad]; }

 private:
  Row weights_, biases_;
};

// For warps that take a row each, of which more fit with the weights out of their registers. Every
// thread must construct it: the first warp loads the weights, and the second the biases.
template <class Row>
class SharedWeights {
 public:
  __device__ explicit SharedWeights(const RowParams& p) {
    if (warp_index() == 0) keep(kWeights, Row::of_weights(p.weight, p.length, 1));
    if (warp_index() == 1) keep(kBiases, Row::of_weights(p.bias, p.length, 0));
    __syncthreads();
  }

  __device__ Quad<float> weights(int quad) const { return place(kWeights, quad); }
  __device__ Quad<float> biases(int quad) const { return place(kBiases, quad); }

 private:
  enum Kind { kWeights, kBiases, kKinds };

  __device__ static Quad<float>& place(Kind kind, int quad) {
    __shared__ Quad<float> quads[kKinds][Row::kCount][kWarpSize];
    // Keeps the compiler from loading them all ahead, into registers.
    asm volatile("" ::: "memory");
    return quads[kind][quad][lane_index()];
  }

  __device__ static void keep(Kind kind, const Row& share) {
#pragma unroll
    for (int q = 0; q < Row::kCount; ++q) {
      place(kind, q) = share.quads[q];
    }
  }
};

template <class Row>
__global__ void __launch_bounds__(Row::kThreads, Row::kBlocks)
    normalize_held_rows(const __grid_constant__ RowParams p) {
  const int length = p.length;
  const float epsilon = p.epsilon;
  constexpr int kRows = Row::kRowsPerBlock;
  if (!p.has_constant_weights) await_inputs();
  const std::conditional_t<kRows == 1, WeightsInRegisters<Row>, SharedWeights<Row>> held(p);
  await_inputs();

  const auto& strides = p.rows.axes[0].strides;
  const auto row_of = [&](int64_t turn) { return p.goes_back ? p.rows.count - 1 - turn : turn; };
#pragma unroll 1
  for (int64_t turn = blockIdx.x * kRows + warp_index() % kRows; turn < p.rows.count;) {
    const int64_t row = row_of(turn);
    turn += gridDim.x * kRows;
    if (Row::kLooksAhead && turn < p.rows.count)
      Row::prefetch_row(p.x, row_of(turn) * strides[0], length);
    Row x;
    x.template read<Reading::kLast>(p.x, row * strides[0], length);
    const float mean = p.center ? x.sum(length, [](float value) { return value; }) / length : 0;
    const float squares =
        x.sum(length, [&](float value) { return (value - mean) * (value - mean); });
    const float scale = rsqrt(squares / length + epsilon);
#pragma unroll
    for (int q = 0; q < Row::kCount; ++q) {
      const Quad<float> weights = held.weights(q), biases = held.biases(q);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        x.quads[q][i] = (x.quads[q][i] - mean) * scale * weights[i] + biases[i];
      }
    }
    x.write(p.y, row * strides[1], length);
  }
}

template <bool kIsAligned>
Kernel for_length(int length) {
  const int warps = divide_up(length, kLongestShortRow);
  const int quads = divide_up(length, warps * kWarpSize * kQuad);
  if (warps > 1) {
    return quads <= 6 ? address_of(normalize_held_rows<Share<6, kIsAligned, true>>)
                      : address_of(normalize_held_rows<Share<8, kIsAligned, true>>);
  }
  switch (quads) {
    case 1: return address_of(normalize_held_rows<Share<1, kIsAligned, false>>);
    case 2: return address_of(normalize_held_rows<Share<2, kIsAligned, false>>);
    case 3: return address_of(normalize_held_rows<Share<3, kIsAligned, false>>);
    case 4: return address_of(normalize_held_rows<Share<4, kIsAligned, false>>);
    case 5:
    case 6: return address_of(normalize_held_rows<Share<6, kIsAligned, false>>);
    default: return address_of(normalize_held_rows<Share<8, kIsAligned, false>>);
  }
}

}  // namespace

Kernel held_normalize_kernel(int length, bool is_aligned) {
  return is_aligned ? for_length<true>(length) : for_length<false>(length);
}

}  // namespace tenon::cuda
