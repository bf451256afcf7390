// Gather and scatter along one axis, for any shapes. Scatter uses no atomics, so it is
// deterministic.
//
// In gather a thread moves one word, or a few that share the work of finding them. In scatter a
// thread applies a whole line of up to 32 updates or, after longer lines have been sorted by index,
// one run of equal indices. scatter_by_search is for long lines with few targets: a block takes one
// element of y.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/indexing.hpp"

namespace tenon::cuda {
namespace {

template <class Word, int kWords>
__global__ void gather(const __grid_constant__ GatherParams p, Fault* fault) {
  const int64_t own_word = thread_index();
  const auto exists = [&](int i) { return own_word + i * p.words.count < p.all_words; };
  const Offsets<3> first = p.words.offsets(own_word);
  const auto offset = [&](int i, int operand) { return first[operand] + i * p.part_step[operand]; };
  grid_dependency_sync();
  if (own_word >= p.words.count) return;
  int64_t indices[kWords] = {};
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (exists(i)) indices[i] = load_index(p.indices, offset(i, 2));
  }
  Word words[kWords] = {};
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (!exists(i)) break;
    const int64_t position = checked_position(indices[i], p.axis_size, p.label, fault);
    if (position >= 0)
      words[i] = static_cast<const Word*>(p.x)[offset(i, 0) + position * p.axis_stride];
  }
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (exists(i)) static_cast<Word*>(p.y)[offset(i, 1)] = words[i];
  }
}

template <class T>
__global__ void scatter(const __grid_constant__ ScatterParams p, Fault* fault) {
  grid_dependency_sync();
  const auto [first, line] = p.line_count.divide(thread_index());
  if (first >= (p.order == nullptr ? 1 : p.length)) return;
  const Offsets at = p.lines.offsets(line);
  const auto update = [&](int64_t j) { return load<T>(p.updates, at[0] + j * p.update_step); };
  const auto target = [&](int64_t j) {
    return checked_position(load_index(p.indices, at[2] + j * p.index_step), p.axis_size, p.label,
                            fault);
  };

  if (p.order == nullptr) {
    for (int64_t j = 0; j < p.length; ++j) {
      const int64_t position = target(j);
      if (position < 0) continue;
      const int64_t offset = at[1] + position * p.y_step;
      store(p.y, offset, backend::combine(p.combiner, load<T>(p.y, offset), update(j)));
    }
    return;
  }

  const int64_t* const order = p.order + at[3];
  const int64_t position = target(order[first]);
  if (position < 0 || (first > 0 && target(order[first - 1]) == position)) return;
  const int64_t offset = at[1] + position * p.y_step;
  T total = load<T>(p.y, offset);
  for (int64_t i = first; i < p.length && target(order[i]) == position; ++i) {
    total = backend::combine(p.combiner, total, update(order[i]));
  }
  store(p.y, offset, total);
}

template <class T>
__global__ void __launch_bounds__(kSearchThreads)
    scatter_by_search(const __grid_constant__ ScatterParams p, Fault* fault) {
  constexpr int kInFlight = 4;
  __shared__ T totals[kSearchThreads];
  const auto [position, line] = p.line_count.divide(blockIdx.x);
  const Offsets at = p.lines.offsets(line);
  T total = identity<T>(p.combiner);
  bool is_hit = false;
  grid_dependency_sync();
  for (int64_t first = threadIdx.x; first < p.length; first += kInFlight * kSearchThreads) {
    int64_t indices[kInFlight];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int64_t j = min(first + f * kSearchThreads, p.length - 1);
      indices[f] = load_index(p.indices, at[2] + j * p.index_step);
    }
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int64_t j = first + f * kSearchThreads;
      if (j >= p.length || checked_position(indices[f], p.axis_size, p.label, fault) != position)
        continue;
      total = backend::combine(p.combiner, total, load<T>(p.updates, at[0] + j * p.update_step));
      is_hit = true;
    }
  }
  totals[threadIdx.x] = total;
  if (!__syncthreads_or(is_hit)) return;
  for (int half = kSearchThreads / 2; half > 0; half /= 2) {
    T& own = totals[threadIdx.x];
    if (threadIdx.x < half) own = backend::combine(p.combiner, own, totals[threadIdx.x + half]);
    __syncthreads();
  }
  if (threadIdx.x > 0) return;
  const int64_t offset = at[1] + position * p.y_step;
  store(p.y, offset, backend::combine(p.combiner, load<T>(p.y, offset), totals[0]));
}

__global__ void route_faults(Fault* from, Fault* to) {
  from->target = to;
}

}  // namespace

Kernel gather_kernel(int word_bytes, int words_per_thread) {
  return for_word_size(word_bytes, [&]<class Word>(Word) {
    return address_of(words_per_thread == 1 ? gather<Word, 1> : gather<Word, kManyGatheredWords>);
  });
}

Kernel scatter_kernel(tenon_dtype value_type) {
  return for_value_type(value_type, [](auto type) { return address_of(scatter<decltype(type)>); });
}

Kernel scatter_by_search_kernel(tenon_dtype value_type) {
  return for_value_type(value_type,
                        [](auto type) { return address_of(scatter_by_search<decltype(type)>); });
}

Kernel route_faults_kernel() {
  return address_of(route_faults);
}

}  // namespace tenon::cuda
