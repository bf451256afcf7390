// Host-side arithmetic on shapes and strides, for choosing and configuring kernels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <span>

#include "backends/common/operands.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

using backend::element_count;
using backend::is_present;
using backend::merge_dimensions;

// An operand that owns its shape and strides, so that they can be changed.
class View : public tenon_operand {
 public:
  explicit View(const tenon_operand& operand);
  View(const View& other) : View(static_cast<const tenon_operand&>(other)) {}
  View& operator=(const View&) = delete;

  View& resize(int dimension, std::int64_t size);
  View& restride(int dimension, std::int64_t stride);
  View& split(int dimension, std::int64_t parts);  // Into [parts, the rest].
  View& move_last(int dimension);
  View& make_row_major();

  // Gives size 1 to those of the first `count` dimensions that only repeat.
  View& drop_repeats(int count);

  // Undoes drop_repeats, after the strides have changed.
  View& repeat_to(const std::int64_t* sizes);

 private:
  std::array<std::int64_t, TENON_MAX_RANK> shape_{};
  std::array<std::int64_t, TENON_MAX_RANK> strides_{};
};

inline int elements_per_chunk(const tenon_operand& operand) {
  return kChunkBytes / size_of(operand.dtype);
}

// The stride of a dimension, counted from the end if negative. 0 where it is never used.
std::int64_t stride_of(const tenon_operand& operand, int dimension);

// Whether every stride but that of `dimension` is a multiple of `elements`, and that one is 1.
bool has_aligned_runs(const tenon_operand& operand, int dimension, int elements);

// The operand as quads that run along `dimension`, each starting at a multiple of kQuad.
Quads quads_of(const tenon_operand& operand, int dimension);

// Whether the last dimension of operand i can be moved `elements` at a time.
template <int N>
bool is_vector(const Elements& data, const Dimensions<N>& dimensions, int i, int elements) {
  const std::span strides(dimensions.strides[i], dimensions.rank);
  return data.data != nullptr && strides.back() == 1 &&
         is_aligned(data.data, elements * size_of(data.dtype)) &&
         std::all_of(strides.begin(), strides.end() - 1,
                     [&](std::int64_t stride) { return stride % elements == 0; });
}

// Operand i as quads that run along the last dimension.
template <int N>
Quads quads_of(const Elements& data, const Dimensions<N>& dimensions, int i) {
  return {data, is_vector(data, dimensions, i, kQuad), dimensions.strides[i][dimensions.rank - 1]};
}

// Recounts operands 0 and 1, which have one type, in the widest words that both can be moved in.
// Returns the bytes in a word.
template <int N>
int widen_words(Dimensions<N>& dimensions, const Elements& first, const Elements& second) {
  std::int64_t& row_size = dimensions.shape[dimensions.rank - 1];
  int elements = kChunkBytes / size_of(first.dtype);
  while (elements > 1 && (row_size % elements != 0 || !is_vector(first, dimensions, 0, elements) ||
                          !is_vector(second, dimensions, 1, elements))) {
    elements /= 2;
  }
  row_size /= elements;
  dimensions.count /= elements;
  for (int d = 0; d + 1 < dimensions.rank; ++d) {
    dimensions.strides[0][d] /= elements;
    dimensions.strides[1][d] /= elements;
  }
  return elements * size_of(first.dtype);
}

// The dimensions in the order in which operand i lies in memory. Those that it repeats come first.
template <int N>
Dimensions<N> in_memory_order(const Dimensions<N>& dimensions, int i) {
  const auto distance = [&](int d) {
    const std::int64_t stride = dimensions.strides[i][d];
    return stride == 0 ? INT64_MAX : std::abs(stride);
  };
  std::array<int, TENON_MAX_RANK> order{};
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + dimensions.rank,
                   [&](int a, int b) { return distance(a) > distance(b); });
  Dimensions<N> sorted = dimensions;
  for (int d = 0; d < dimensions.rank; ++d) {
    sorted.shape[d] = dimensions.shape[order[d]];
    for (int operand = 0; operand < N; ++operand) {
      sorted.strides[operand][d] = dimensions.strides[operand][order[d]];
    }
  }
  return sorted;
}

}  // namespace tenon::cuda
