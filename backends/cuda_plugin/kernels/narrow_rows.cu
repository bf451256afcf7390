// Softmax and normalisation of many narrow rows that lie end to end. A block moves a stretch of
// them through shared memory, where each is one thread's.
#include "backends/cuda_plugin/kernels/rows.hpp"
#include "backends/cuda_plugin/kernels/softmax_row.cuh"

namespace tenon::cuda {
namespace {

template <class Element>
__device__ void read_stretch(const Element* from, int count) {
  constexpr int kInFlight = 8;
  const int quads = count / kQuad;
  for (int first = threadIdx.x; first < quads; first += kInFlight * kShortRowThreads) {
    Quad<float> values[kInFlight];
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      values[f] = load_quad(from + min(first + f * kShortRowThreads, quads - 1) * kQuad);
    }
#pragma unroll
    for (int f = 0; f < kInFlight; ++f) {
      const int quad = first + f * kShortRowThreads;
      if (quad < quads) shared_memory<Quad<float>>()[quad] = values[f];
    }
  }
  const int last = quads * kQuad + threadIdx.x;
  if (last < count) shared_memory<float>()[last] = from[last];
}

template <class Element>
__device__ void write_stretch(Element* to, int count) {
  const int quads = count / kQuad;
#pragma unroll 4
  for (int quad = threadIdx.x; quad < quads; quad += kShortRowThreads) {
    const Quad<float> values = shared_memory<Quad<float>>()[quad];
    store_quad(to + quad * kQuad, values);
  }
  const int last = quads * kQuad + threadIdx.x;
  if (last < count) to[last] = shared_memory<float>()[last];
}

// Where this lane begins in a row of `count` pairs, so that no two of a half-warp meet in a bank.
__device__ int staggered_start(int count) {
  constexpr int kBanks = 16;  // Of a pair each.
  const int lanes_to_a_bank = min(count & -count, kBanks);
  return lane_index() % kBanks * lanes_to_a_bank / kBanks;
}

// A row of even length is taken in pairs.
template <int kWidth>
class NarrowRow {
 public:
  __device__ NarrowRow(float* values, int length)
      : units_(reinterpret_cast<Unit*>(values)),
        count_(length / kWidth),
        start_(kWidth > 1 ? staggered_start(count_) : 0) {}

  template <class Use>
  __device__ void for_each(Use use) const {
    for_each_unit([&](const Unit unit, int /*number*/) {
      for (const float value : unit.values) {
        use(value);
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

// Calls change(row) for each of the block's rows.
template <class Change>
__device__ void change_rows(const RowParams& p, Change change) {
  const int length = p.length;
  const int64_t first = int64_t{blockIdx.x} * p.rows_per_block;
  const int rows = count_before(p.rows.count, first, p.rows_per_block);
  with_float_type(p.x.dtype, [&](auto type) {
    read_stretch(&element<decltype(type)>(p.x, first * length), rows * length);
  });
  __syncthreads();
  for (int row = threadIdx.x; row < rows; row += kShortRowThreads) {
    float* const values = shared_memory<float>() + row * length;
    if (length % 2 == 0) {
      change(NarrowRow<2>(values, length));
    } else {
      change(NarrowRow<1>(values, length));
    }
  }
  __syncthreads();
  with_float_type(p.y.dtype, [&](auto type) {
    write_stretch(&element<decltype(type)>(p.y, first * length), rows * length);
  });
}

template <class Element>
__global__ void __launch_bounds__(kShortRowThreads)
    softmax_narrow_rows(const __grid_constant__ RowParams p) {
  await_inputs();
  change_rows(p, [](const auto& row) {
    float largest = -INFINITY, sum = 0;
    row.for_each([&](float value) { largest = fmaxf(largest, value); });
    row.update([&](float value, int /*column*/) {
      const float weight = exp_for<Element>(value - largest);
      sum += weight;
      return weight;
    });
    const float factor = __fdividef(1, sum);
    row.update([&](float weight, int /*column*/) { return weight * factor; });
  });
}

__global__ void __launch_bounds__(kShortRowThreads)
    normalize_narrow_rows(const __grid_constant__ RowParams p) {
  __shared__ float2 weights_and_biases[kLongestNarrowRow];
  await_inputs();
  if (threadIdx.x < p.length) {
    const auto read = [](const Elements& from, float if_absent) {
      return from.data != nullptr ? load<float>(from, threadIdx.x) : if_absent;
    };
    weights_and_biases[threadIdx.x] = {read(p.weight, 1), read(p.bias, 0)};
  }
  const float length = p.length, reciprocal = 1 / length, epsilon = p.epsilon;
  change_rows(p, [&](const auto& row) {
    float sum = 0, squares = 0;
    if (p.center) row.for_each([&](float value) { sum += value; });
    const float mean = quick_divide(sum, length, reciprocal);
    row.for_each([&](float value) { squares += (value - mean) * (value - mean); });
    const float scale = rsqrt(squares * reciprocal + epsilon);
    row.update([&](float value, int column) {
      const auto [weight, bias] = weights_and_biases[column];
      return (value - mean) * scale * weight + bias;
    });
  });
}

}  // namespace

Kernel narrow_softmax_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(softmax_narrow_rows<decltype(type)>); });
}

Kernel narrow_normalize_kernel() {
  return address_of(normalize_narrow_rows);
}

}  // namespace tenon::cuda
