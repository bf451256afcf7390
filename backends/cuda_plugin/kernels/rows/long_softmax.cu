// Softmax of dense rows of more than 1,024 floats. A block or a cluster takes each row (see
// long_row.cuh), and its first pass is an online softmax, which finds the maximum and the sum
// together.
#include "backends/cuda_plugin/kernels/rows/long_row.cuh"
#include "backends/cuda_plugin/kernels/rows/softmax.cuh"

namespace tenon::cuda {
namespace {

// The sum of exp(value - largest) over some values.
struct OnlineSoftmaxSum {
  __device__ static OnlineSoftmaxSum of_nothing() { return {-INFINITY, 0}; }

  // What to subtract before exp. Minus infinity less itself would be NaN, though a later value may
  // be finite.
  __device__ float shift() const { return largest == -INFINITY ? 0 : largest; }

  __device__ void raise(float top) {
    const float before = largest;
    largest = fmaxf(largest, top);
    sum *= std::exp(before - shift());
  }

  __device__ void merge_across_warp() {
    raise(warp_max(kWarpSize, largest));
    sum = warp_sum(kWarpSize, sum);
  }

  float largest;
  float sum;
};

template <class Element>
__global__ void __launch_bounds__(kMostRowThreads, kLongRowBlocks)
    softmax_long_rows(const __grid_constant__ RowParams p) {
  LongRow<Element> x(p);
  grid_dependency_sync();
  const auto all = x.template summarise<OnlineSoftmaxSum>([](OnlineSoftmaxSum& own,
                                                             const Run& values, RowPlace) {
    own.raise(values.largest());
    own.sum += values.sum([&](float value) { return fast_exp2((value - own.shift()) * kLog2E); });
  });
  const float factor = p.logarithm ? std::log(all.sum) : 1 / all.sum;
  x.finish([&](Run& values, RowPlace place) {
    if (p.logarithm) {
      values.map([&](float value) { return value - all.largest - factor; });
    } else {
      values.map([&](float value) { return exp_for<Element>(value - all.largest) * factor; });
    }
    x.row().write(place, values, &element<Element>(p.y, x.y_offset()));
  });
}

}  // namespace

Kernel long_softmax_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(softmax_long_rows<decltype(type)>); });
}

}  // namespace tenon::cuda
