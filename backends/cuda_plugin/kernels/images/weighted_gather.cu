// Weighted gathers of any floats, with any strides. A thread takes a group of channels at one
// position, and walks the combinations of its taps. With the channels last, neighbouring threads
// share a position, so they read its tables together and its pixels in whole lines.
#include "backends/cuda_plugin/kernels/images/channels.cuh"
#include "backends/cuda_plugin/kernels/images/weighted_gather.hpp"

namespace tenon::cuda {
namespace {

using GatherPlace = Offsets<backend::kGatherOperands>;

// Calls visit(offset, weight) for each combination of the taps from kDimension on that lies inside
// x. `offset` and `weight` are those of the dimensions before.
template <int kDimension, class T, class Visit>
__device__ void for_each_tap(const WeightedGatherParams& p, const GatherPlace& place,
                             int64_t offset, T weight, const Visit& visit) {
  if constexpr (kDimension == backend::kMostGatherDimensions) {
    visit(offset, weight);
  } else {
    if (kDimension > 0 && kDimension == p.rank) return visit(offset, weight);
    constexpr int kOperand = backend::kGatherTables + 2 * kDimension;
    const GatherTable& table = p.tables[kDimension];
    const std::int32_t* indices = table.indices + place[kOperand];
    const T* weights = static_cast<const T*>(table.weights) + place[kOperand + 1];
#pragma unroll 1
    for (int tap = 0; tap < table.taps; ++tap) {
      const int index = *indices;
      const T factor = *weights;
      indices += table.index_stride;
      weights += table.weight_stride;
      if (index < 0 || index >= table.size) continue;
      for_each_tap<kDimension + 1>(p, place, offset + index * table.x_stride, weight * factor,
                                   visit);
    }
  }
}

template <class Element, bool kLoadsVectors>
__global__ void __launch_bounds__(kBlockSize)
    weighted_gather(const __grid_constant__ WeightedGatherParams p) {
  using Channels = ChannelGroup<Element, kLoadsVectors>;
  using Group = typename Channels::Group;
  using T = Computed<Element>;
  const auto [outer, inner] = p.inner_count.divide(thread_index());
  const int64_t position = p.has_inner_channels ? outer : inner;
  const int64_t channel = (p.has_inner_channels ? inner : outer) * Channels::kCount;
  const GatherPlace place = p.positions.offsets(position);
  const Channels channels(p.channels, channel);
  const Element* const x = static_cast<const Element*>(p.x) + place[backend::kGatherImage] +
                           channel * p.channels.x_stride;
  grid_dependency_sync();
  if (position >= p.positions.count || channel >= p.channels.count) return;

  Group totals{};
  bool is_first = true;
  for_each_tap<0>(p, place, 0, T{1}, [&](int64_t offset, T weight) {
    Group values{};
    if (weight != 0) values = channels.load(x + offset);
    if (p.sums || is_first) {
#pragma unroll
      for (int i = 0; i < Channels::kCount; ++i) {
        totals[i] = fma(weight, values[i], totals[i]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Channels::kCount; ++i) {
        totals[i] = larger(totals[i], weight * values[i]);
      }
    }
    is_first = false;
  });
  channels.store(
      static_cast<Element*>(p.y) + place[backend::kGatherResult] + channel * p.channels.y_stride,
      totals);
}

}  // namespace

Kernel weighted_gather_kernel(tenon_dtype dtype, bool loads_vectors) {
  if (dtype == TENON_FLOAT64) return address_of(weighted_gather<double, false>);
  return for_float_type(dtype, [&](auto type) {
    using Element = decltype(type);
    return address_of(loads_vectors ? weighted_gather<Element, true>
                                    : weighted_gather<Element, false>);
  });
}

}  // namespace tenon::cuda
