// Softmax of rows that some lanes of a warp can keep in their registers.
#include "backends/cuda_plugin/kernels/rows.hpp"
#include "backends/cuda_plugin/kernels/softmax_row.cuh"

namespace tenon::cuda {
namespace {

template <class Element, int kQuads>
__global__ void __launch_bounds__(kShortRowThreads, kShortSoftmaxBlocks)
    softmax_short_rows(const __grid_constant__ RowParams p) {
  const int lanes = p.lanes.value;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t wanted = thread_index() >> p.lanes.shift;
  const int64_t index = min(wanted, p.rows.count - 1);
  const auto& strides = p.rows.axes[0].strides;
  const SoftmaxRow row(&element<Element>(p.x, index * strides[0]),
                       &element<Element>(p.y, index * strides[1]), p.length);
  await_inputs();

  RowValues<kQuads> values;
  row.read(lane, lanes, values);
  const float largest = largest_among(lanes, values.largest());
  values.map([&](float value) { return exp_for<Element>(value - largest); });
  const float factor = __fdividef(1, sum_among(lanes, values.sum()));
  values.map([&](float value) { return value * factor; });
  if (index == wanted) row.write(lane, lanes, values);
}

}  // namespace

Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane) {
  return for_float_type(dtype, [&](auto type) {
    using Element = decltype(type);
    if (quads_per_lane <= 2) return address_of(softmax_short_rows<Element, 2>);
    if (quads_per_lane <= 4) return address_of(softmax_short_rows<Element, 4>);
    if (quads_per_lane <= 6) return address_of(softmax_short_rows<Element, 6>);
    return address_of(softmax_short_rows<Element, kMostQuadsPerLane>);
  });
}

}  // namespace tenon::cuda
