// Register-resident softmax, for dense rows of 32 to 1,024 floats that lie evenly apart. From 8 to
// 32 lanes of a warp share each row, and read it once.
#include "backends/cuda_plugin/kernels/rows/dense_row.cuh"
#include "backends/cuda_plugin/kernels/rows/rows.hpp"
#include "backends/cuda_plugin/kernels/rows/softmax.cuh"

namespace tenon::cuda {
namespace {

template <class Element, int kQuads, bool kIsLogarithm>
__global__ void __launch_bounds__(kShortRowThreads, kShortSoftmaxBlocks)
    softmax_short_rows(const __grid_constant__ RowParams p) {
  const int lanes = p.lanes.value;
  const RowPlace place{static_cast<int>(threadIdx.x) & (lanes - 1), lanes};
  const int64_t wanted = thread_index() >> p.lanes.shift;
  const int64_t index = min(wanted, p.rows.count - 1);
  const auto& strides = p.rows.axes[0].strides;
  const DenseRow row(&element<Element>(p.x, index * strides[0]), p.length);
  grid_dependency_sync();

  RowValues<kQuads> values;
  row.read(place, values);
  const float largest = warp_max(lanes, values.largest());
  const auto weight = [&](float value) { return exp_for<Element>(value - largest); };
  if constexpr (kIsLogarithm) {
    const float shift = std::log(warp_sum(lanes, values.sum(weight)));
    values.map([&](float value) { return value - largest - shift; });
  } else {
    values.map(weight);
    const float factor = __fdividef(1, warp_sum(lanes, values.sum()));
    values.map([&](float value) { return value * factor; });
  }
  if (index == wanted) row.write(place, values, &element<Element>(p.y, index * strides[1]));
}

template <class Element, bool kIsLogarithm>
Kernel for_quads(int quads) {
  return for_least_size<2, 4, 6, kMostQuadsPerLane>(quads, [](auto size) {
    return address_of(softmax_short_rows<Element, decltype(size)::value, kIsLogarithm>);
  });
}

}  // namespace

Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane, bool logarithm) {
  return for_softmax(dtype, logarithm, [&](auto type, auto is_logarithm) {
    return for_quads<decltype(type), decltype(is_logarithm)::value>(quads_per_lane);
  });
}

}  // namespace tenon::cuda
