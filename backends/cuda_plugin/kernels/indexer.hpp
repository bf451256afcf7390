// Turns a flat index into the offsets of several operands, without dividing on the GPU.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/common/operands.hpp"
#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

using backend::Dimensions;

// Division of a non-negative int32_t or int64_t by a divisor known on the host, as a multiplication
// and a shift.
template <class T>
struct FastDivmod {
  using Unsigned = std::make_unsigned_t<T>;

  struct Result {
    T quotient;
    T remainder;
  };

  FastDivmod() = default;
  explicit FastDivmod(std::int64_t divisor) : value(divisor), shift(0) {
    while ((std::uint64_t{1} << shift) < static_cast<std::uint64_t>(divisor)) {
      ++shift;
    }
    multiplier = divide_up(__uint128_t{1} << (8 * sizeof(T) - 1 + shift), divisor);
  }

#ifdef __CUDACC__
  __device__ Result divide(T dividend) const {
    const Unsigned twice = 2 * static_cast<Unsigned>(dividend);
    const T quotient =
        (sizeof(T) == 4 ? __umulhi(twice, multiplier) : __umul64hi(twice, multiplier)) >> shift;
    return {quotient, dividend - quotient * value};
  }
#endif

  T value;
  Unsigned multiplier;
  int shift;
};

template <int N>
struct Offsets {
  TENON_HOST_DEVICE std::int64_t operator[](int operand) const { return of[operand]; }

  std::int64_t of[N];
};

template <int N>
struct Indexer {
  Indexer() = default;
  explicit Indexer(const Dimensions<N>& dimensions)
      : count(dimensions.count), rank(dimensions.rank), axes{} {
    for (int d = 0; d < rank; ++d) {
      axes[d].size = FastDivmod<std::int64_t>(dimensions.shape[d]);
      for (int i = 0; i < N; ++i) {
        axes[d].strides[i] = dimensions.strides[i][d];
      }
    }
  }

#ifdef __CUDACC__
  // Calls visit(strides, coordinate) for each dimension.
  template <class Visit>
  __device__ void unravel(std::int64_t index, Visit visit) const {
#pragma unroll 1
    for (int d = rank - 1; d > 0; --d) {
      const auto [outer, coordinate] = axes[d].size.divide(index);
      visit(axes[d].strides, coordinate);
      index = outer;
    }
    visit(axes[0].strides, index);
  }

  __device__ std::int64_t offset(std::int64_t index, int operand = 0) const {
    std::int64_t sum = 0;
    unravel(index, [&](const auto& strides, std::int64_t at) { sum += at * strides[operand]; });
    return sum;
  }

  __device__ Offsets<N> offsets(std::int64_t index) const {
    Offsets<N> sums{};
    unravel(index, [&](const auto& strides, std::int64_t at) {
      for (int i = 0; i < N; ++i) {
        sums.of[i] += at * strides[i];
      }
    });
    return sums;
  }
#endif

  struct Axis {
    FastDivmod<std::int64_t> size;
    std::int64_t strides[N];
  };

  std::int64_t count;
  int rank;
  Axis axes[TENON_MAX_RANK];
};

// An indexer over the quads of the last dimension, of which the last in a row may be short.
template <int N>
struct QuadIndexer : Indexer<N> {
  QuadIndexer() = default;
  explicit QuadIndexer(Dimensions<N> dimensions, int width = kQuad)
      : row_size(dimensions.shape[dimensions.rank - 1]), width(width) {
    const int last = dimensions.rank - 1;
    dimensions.shape[last] = divide_up(row_size, width);
    dimensions.count = dimensions.count / row_size * dimensions.shape[last];
    for (auto& strides : dimensions.strides) {
      strides[last] *= width;
    }
    static_cast<Indexer<N>&>(*this) = Indexer<N>(dimensions);
  }

#ifdef __CUDACC__
  // The number of elements in quad `index`, which is 0 past the end.
  __device__ int size(std::int64_t index) const {
    if (index >= this->count) return 0;
    if (row_size % kQuad == 0) return width;
    const std::int64_t left =
        row_size - width * this->axes[this->rank - 1].size.divide(index).remainder;
    return left < width ? left : width;
  }
#endif

  std::int64_t row_size;
  int width;  // kQuad, or 1 for single elements.
};

}  // namespace tenon::cuda
