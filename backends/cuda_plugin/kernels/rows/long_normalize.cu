// Layer and RMS normalisation of dense rows of more than 8,192 floats. A block or a cluster takes
// each row (see long_row.cuh), and its first pass finds the mean and the variance together.
#include "backends/cuda_plugin/kernels/rows/long_row.cuh"

namespace tenon::cuda {
namespace {

// Welford's running moments of some values, which merge by Chan's formula.
struct Welford {
  __device__ static Welford of_nothing() { return {0, 0, 0}; }

  __device__ void merge(const Welford& other) {
    const float distance = other.mean - mean;
    const float share = __fdividef(other.count, count + other.count);
    squares += other.squares + count * share * distance * distance;
    mean += share * distance;
    count += other.count;
  }

  // Merges the warp's moments. It counts from the first lane's mean, so that equal means stay
  // exactly as they are.
  __device__ void merge_across_warp() {
    const float origin = __shfl_sync(kFullMask, mean, 0);
    const float all = warp_sum(kWarpSize, count);
    const float middle = origin + warp_sum(kWarpSize, count * (mean - origin)) / fmaxf(all, 1);
    squares = warp_sum(kWarpSize, squares + count * (mean - middle) * (mean - middle));
    mean = middle;
    count = all;
  }

  float count;
  float mean;
  float squares;  // The sum of squared distances from the mean.
};

template <class Element>
__device__ Welford welford_of(const DenseRow<Element>& row, RowPlace place, const Run& values,
                              bool center) {
  const auto sum = [&](auto term) { return row.sum(place, values, term); };
  const float count = sum([](float) { return 1.0F; });
  const float total = center ? sum([](float value) { return value; }) : 0;
  const float mean = fast_divide(total, count, __fdividef(1, count));
  return {count, mean, sum([&](float value) { return (value - mean) * (value - mean); })};
}

template <class Element>
__global__ void __launch_bounds__(kMostRowThreads, kLongRowBlocks)
    normalize_long_rows(const __grid_constant__ RowParams p) {
  LongRow<Element> x(p);
  grid_dependency_sync();
  const auto all = x.template summarise<Welford>([&](Welford& own, const Run& run, RowPlace place) {
    own.merge(welford_of(x.row(), place, run, p.center));
  });
  const float scale = rsqrt(all.squares / all.count + static_cast<float>(p.epsilon));
  x.finish([&](Run& values, RowPlace place) {
    const auto apply = [&](const Quads& operand, auto function) {
      if (operand.data == nullptr) return;
      with_float_type(operand.dtype, [&](auto type) {
        x.row().combine(place, values, &element<decltype(type)>(operand, 0), function);
      });
    };
    values.map([&](float value) { return (value - all.mean) * scale; });
    apply(p.weight, [](float value, float weight) { return value * weight; });
    apply(p.bias, [](float value, float bias) { return value + bias; });
    with_float_type(p.y.dtype, [&](auto type) {
      x.row().write(place, values, &element<decltype(type)>(p.y, x.y_offset()));
    });
  });
}

}  // namespace

Kernel long_normalize_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(normalize_long_rows<decltype(type)>); });
}

}  // namespace tenon::cuda
