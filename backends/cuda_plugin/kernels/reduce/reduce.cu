// The general reduction kernel, for any type, combiner and strides. It takes what the kernels of
// short_reduce.cu do not.
//
// A power of two of threads share each output, or each quad of neighbouring outputs, and combine
// their totals in shared memory. A long reduction is split into parts, with blocks of their own,
// which a second launch combines.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/reduce/reduce.hpp"

namespace tenon::cuda {
namespace {

template <class T>
struct Total {
  using Value = T;

  __device__ static Total of(T value, int64_t /*position*/) { return {value}; }

  __device__ void take(tenon_combiner combiner, const Total& next) {
    value = backend::combine(combiner, value, next.value);
  }

  __device__ void write(const ReduceParams& p, int64_t /*x_offset*/, int64_t y_offset) const {
    const bool is_mean = std::is_floating_point_v<T> && p.divisor != 0;
    store<T>(p.y, y_offset, is_mean ? value / static_cast<T>(p.divisor) : value);
  }

  T value;
};

template <class T>
struct Best {
  using Value = T;

  __device__ static Best of(T value, int64_t position) { return {value, position}; }

  __device__ void take(tenon_combiner combiner, const Best& next) {
    if (beats(combiner, next.value, value) ||
        (next.position < position && !beats(combiner, value, next.value))) {
      *this = next;
    }
  }

  __device__ void write(const ReduceParams& p, int64_t x_offset, int64_t y_offset) const {
    if (p.y.data != nullptr) store<T>(p.y, y_offset, value);
    p.positions[y_offset] = p.earlier_positions == nullptr
                                ? position
                                : p.earlier_positions[x_offset + position * p.part_stride];
  }

  T value;
  int64_t position;
};

// Folds the steps first, first + lanes, ... before `end` into the four totals.
template <class State>
__device__ void accumulate(const ReduceParams& p, tenon_combiner combiner, int64_t x_offset,
                           int outputs, int64_t first, int64_t end, State (&totals)[kQuad]) {
  using T = typename State::Value;
  constexpr int kInFlight = std::is_same_v<T, float> ? 4 : 2;
  for (; first < end; first += kInFlight * p.lanes) {
    Fetched<T> fetched[kInFlight];
    int sizes[kInFlight];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int64_t step = first + f * p.lanes;
      sizes[f] = step >= end ? 0 : p.is_across ? outputs : p.reduced.size(step);
      fetched[f] = fetch<T>(p.x, x_offset + p.reduced.offset(step), sizes[f]);
    }
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int64_t step = first + f * p.lanes;
      const Quad<T> values = decode(p.x, fetched[f]);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const int64_t position = p.is_across ? step : step * kQuad + i;
        if (i < sizes[f]) totals[i].take(combiner, State::of(values[i], position));
      }
    }
  }
}

// One thread's running total of floats. The combiner is a constant, so the loop has no switch in
// it.
template <tenon_combiner kCombiner>
struct Running {
  __device__ void take(float next, int turn) {
    if constexpr (!finds_positions(kCombiner)) {
      value = combine_values<kCombiner>(value, next);
    } else if (beats(kCombiner, next, value)) {
      value = next;
      best_turn = turn;
    }
  }

  float value = identity<float>(kCombiner);
  int best_turn = 0;
};

// fold_whole_quads and fold_elements are faster forms of accumulate, for floats in dense quads that
// lie evenly apart.
template <tenon_combiner kCombiner, class Element>
__device__ void fold_whole_quads(const ReduceParams& p, const Element* x, int64_t first,
                                 int64_t end, Running<kCombiner> (&totals)[kQuad]) {
  constexpr int kInFlight = 8;
  const int64_t stride = p.reduced.axes[0].strides[0];
  for (int turn = 0; first < end; first += kInFlight * p.lanes, turn += kInFlight) {
    Quad<float> quads[kInFlight];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      quads[f] = load_quad(x + min(first + f * p.lanes, end - 1) * stride);
    }
#pragma unroll
    for (int i = 0; i < kInFlight * kQuad; ++i) {
      if (first + i / kQuad * p.lanes >= end) continue;
      totals[i % kQuad].take(quads[i / kQuad][i % kQuad], turn + i / kQuad);
    }
  }
}

template <tenon_combiner kCombiner, class Element>
__device__ void fold_elements(const ReduceParams& p, const Element* x, int outputs, int64_t first,
                              int64_t end, Running<kCombiner> (&totals)[kQuad]) {
  constexpr int kInFlight = 8;
  const int64_t stride = p.reduced.axes[0].strides[0];
  const int64_t hop = p.lanes * stride;
  // Both counts start from the thread's next quad.
  int steps = end - first;
  int elements = p.is_across ? outputs : min(p.reduced.row_size, end * kQuad) - first * kQuad;
  x += first * stride;
  for (int turn = 0; steps > 0; turn += kInFlight) {
    Element values[kInFlight * kQuad];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int size = steps > 0 ? elements : 0;
      for (int i = 0; i < kQuad; ++i) {
        values[f * kQuad + i] = i < size ? x[i] : Element(identity<float>(kCombiner));
      }
      x += hop;
      steps -= p.lanes;
      if (!p.is_across) elements -= p.lanes * kQuad;
    }
#pragma unroll
    for (int i = 0; i < kInFlight * kQuad; ++i) {
      totals[i % kQuad].take(static_cast<float>(values[i]), turn + i / kQuad);
    }
  }
}

template <tenon_combiner kCombiner, class State>
__device__ void fold_floats(const ReduceParams& p, int64_t x_offset, int outputs, int64_t first,
                            int64_t end, State (&totals)[kQuad]) {
  if (p.reduced.rank > 1 || p.x.step != 1) {
    return accumulate(p, kCombiner, x_offset, outputs, first, end, totals);
  }
  const bool is_whole = p.is_across ? outputs == kQuad : p.reduced.row_size % kQuad == 0;
  Running<kCombiner> running[kQuad];
  with_float_type(p.x.dtype, [&](auto type) {
    const auto* const x = &element<decltype(type)>(p.x, x_offset);
    if (is_whole && p.x.is_vector) return fold_whole_quads(p, x, first, end, running);
    fold_elements(p, x, outputs, first, end, running);
  });
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const int64_t step = first + int64_t{running[i].best_turn} * p.lanes;
    totals[i] = State::of(running[i].value, p.is_across ? step : step * kQuad + i);
  }
}

template <class State>
__device__ void accumulate_quickly(const ReduceParams& p, int64_t x_offset, int outputs,
                                   int64_t first, int64_t end, State (&totals)[kQuad]) {
  if (first >= end) return;
  const auto fold = [&](auto combiner) {
    fold_floats<decltype(combiner)::value>(p, x_offset, outputs, first, end, totals);
  };
  if constexpr (std::is_same_v<State, Total<float>>) {
    with_value_combiner(p.combiner, fold);
  } else if constexpr (std::is_same_v<State, Best<float>>) {
    with_position_combiner(p.combiner, fold);
  } else {
    accumulate(p, p.combiner, x_offset, outputs, first, end, totals);
  }
}

template <class State>
__global__ void __launch_bounds__(kBlockSize, 4) reduce(const __grid_constant__ ReduceParams p) {
  using T = typename State::Value;
  __shared__ State shared[kQuad][kBlockSize];
  const int items = kBlockSize / p.lanes;
  const int lane = p.is_across ? threadIdx.x / items : threadIdx.x % p.lanes;
  const int lane_stride = p.is_across ? items : 1;
  const auto [block, part] = p.parts.divide(blockIdx.x);
  const int64_t item = block * items + (p.is_across ? threadIdx.x % items : threadIdx.x / p.lanes);
  const int outputs = p.kept.size(item);
  const Offsets at = p.kept.offsets(item);
  const int64_t first = part * p.part_size + lane;
  const int64_t end = outputs == 0 ? 0 : min((part + 1) * p.part_size, p.reduced.count);

  State totals[kQuad];
  for (State& total : totals) {
    total = State::of(identity<T>(p.combiner), INT64_MAX);
  }
  grid_dependency_sync();
  accumulate_quickly(p, at[0], outputs, first, end, totals);

#pragma unroll
  for (int i = kQuad - 1; i >= 0; --i) {
    if (i > 0 && !p.is_across) totals[0].take(p.combiner, totals[i]);
    shared[i][threadIdx.x] = totals[i];
  }
  for (int half = p.lanes / 2; half > 0; half /= 2) {
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < outputs && lane < half; ++i) {
      shared[i][threadIdx.x].take(p.combiner, shared[i][threadIdx.x + half * lane_stride]);
    }
  }
#pragma unroll 1
  for (int i = 0; i < outputs && lane == 0; ++i) {
    shared[i][threadIdx.x].write(p, at[0] + i, at[1] + i * p.y.step + part * p.part_stride);
  }
}

}  // namespace

Kernel reduce_kernel(tenon_dtype value_type, bool has_positions) {
  return for_value_type(value_type, [&](auto type) {
    using T = decltype(type);
    return has_positions ? address_of(reduce<Best<T>>) : address_of(reduce<Total<T>>);
  });
}

}  // namespace tenon::cuda
