// How a block stages a tile of narrow rows in shared memory. Global loads and stores are coalesced
// over the whole tile, and in between each row belongs to one thread.
#pragma once

#include "backends/cuda_plugin/kernels/narrow_rows.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// The blocks for each multiprocessor in __launch_bounds__. A higher number would leave the compiler
// too few registers to overlap the loads.
inline constexpr int kNarrowRowBlocks = 8;

template <class Element>
__device__ void read_row_tile(const Element* from, int count) {
  constexpr int kInFlight = 8;
  const int quads = count / kQuad;
  for (int first = threadIdx.x; first < quads; first += kInFlight * kNarrowRowThreads) {
    QuadWords<Element> words[kInFlight];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int quad = min(first + f * kNarrowRowThreads, quads - 1);
      words[f] = reinterpret_cast<const QuadWords<Element>*>(from)[quad];
    }
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int quad = first + f * kNarrowRowThreads;
      if (quad < quads) shared_memory<Quad<float>>()[quad] = widen_quad<Element>(words[f]);
    }
  }
  const int last = quads * kQuad + threadIdx.x;
  if (last < count) shared_memory<float>()[last] = from[last];
}

template <class Element>
__device__ void write_row_tile(Element* to, int count) {
  const int quads = count / kQuad;
#pragma unroll 4
  for (int quad = threadIdx.x; quad < quads; quad += kNarrowRowThreads) {
    const Quad<float> values = shared_memory<Quad<float>>()[quad];
    store_quad(to + quad * kQuad, values);
  }
  const int last = quads * kQuad + threadIdx.x;
  if (last < count) to[last] = shared_memory<float>()[last];
}

// Where this lane begins in a row of `count` pairs, so that no two of a half-warp meet in a bank.
__device__ inline int staggered_start(int count) {
  constexpr int kBanks = 16;  // Of a pair each.
  const int lanes_to_a_bank = min(count & -count, kBanks);
  return lane_index() % kBanks * lanes_to_a_bank / kBanks;
}

// One row in shared memory. kWidth is 2 for a row of even length, which is accessed in pairs.
template <int kWidth>
class NarrowRow {
 public:
  __device__ NarrowRow(float* values, int length)
      : units_(reinterpret_cast<Unit*>(values)),
        count_(length / kWidth),
        start_(kWidth > 1 ? staggered_start(count_) : 0) {}

  // Calls use(value, its column), in any order.
  template <class Use>
  __device__ void for_each(Use use) const {
    for_each_unit([&](const Unit unit, int number) {
      for (int i = 0; i < kWidth; ++i) {
        use(unit.values[i], number * kWidth + i);
      }
    });
  }

  // Sets each value to function(itself, its column).
  template <class Function>
  __device__ void update(Function function) const {
    for_each_unit([&](Unit unit, int number) {
      for (int i = 0; i < kWidth; ++i) {
        unit.values[i] = function(unit.values[i], number * kWidth + i);
      }
      units_[number] = unit;
    });
  }

 private:
  struct alignas(kWidth * sizeof(float)) Unit {
    float values[kWidth];
  };

  template <class Use>
  __device__ void for_each_unit(Use use) const {
    int number = start_;
#pragma unroll 4
    for (int i = 0; i < count_; ++i) {
      use(units_[number], number);
      if (++number == count_ && kWidth > 1) number = 0;
    }
  }

  Unit* units_;
  int count_;
  int start_;
};

// The rows that one block takes, as floats in shared memory.
class RowTile {
 public:
  __device__ RowTile(int64_t all_rows, int length)
      : length_(length),
        first_(int64_t{blockIdx.x} * narrow_rows_per_block(length)),
        rows_(count_before(all_rows, first_, narrow_rows_per_block(length))) {}

  __device__ void read(const Elements& x) const {
    with_float_type(x.dtype, [&](auto type) {
      read_row_tile(&element<decltype(type)>(x, first_ * length_), rows_ * length_);
    });
    __syncthreads();
  }

  // Calls use(row, its number among all) for each of the thread's rows.
  template <class Use>
  __device__ void for_each_row(Use use) const {
    for (int row = threadIdx.x; row < rows_; row += kNarrowRowThreads) {
      float* const values = shared_memory<float>() + row * length_;
      if (length_ % 2 == 0) {
        use(NarrowRow<2>(values, length_), first_ + row);
      } else {
        use(NarrowRow<1>(values, length_), first_ + row);
      }
    }
  }

  __device__ void write(const Elements& y) const {
    __syncthreads();
    with_float_type(y.dtype, [&](auto type) {
      write_row_tile(&element<decltype(type)>(y, first_ * length_), rows_ * length_);
    });
  }

 private:
  int length_;
  int64_t first_;
  int rows_;
};

}  // namespace tenon::cuda
