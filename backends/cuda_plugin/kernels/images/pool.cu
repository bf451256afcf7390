// Pooling in two or three dimensions, of floats and of bytes, with any strides, and the places of
// maxima. It runs what pixel_pool.cu declines. A thread takes a group of channels of one column,
// and slides the window down a band of rows.
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/images/channels.cuh"
#include "backends/cuda_plugin/kernels/images/pool.hpp"

namespace tenon::cuda {
namespace {

// The taps of one window along one axis that lie inside x.
struct Reach {
  __device__ Reach(const PoolAxis& axis, int64_t output) {
    const int64_t origin = output * axis.stride - axis.pad_before;
    const auto taps_below = [&](int64_t limit) {
      const auto distance =
          static_cast<int>(min(max(limit - origin, int64_t{0}), int64_t{axis.reach}));
      return axis.dilation.divide(distance + axis.dilation.value - 1).quotient;
    };
    const int skipped = taps_below(0);
    first = origin + skipped * axis.dilation.value;
    count = taps_below(axis.size) - skipped;
    divisor = axis.counts_padding ? taps_below(axis.size + axis.pad_after) : count;
  }

  int64_t first;  // In x.
  int count;
  int divisor;  // Of an average.
};

template <class Element, bool kLoadsVectors>
class PoolColumn {
 public:
  using Channels = ChannelGroup<Element, kLoadsVectors>;
  using Group = typename Channels::Group;

  __device__ explicit PoolColumn(const PoolParams& p)
      : p_(p),
        band_(p.bands.of_thread(thread_index())),
        plane_(p.output_depth.divide(band_.image)),
        channels_(p.channels, band_.channel_group * Channels::kCount),
        deep_(p.depth, plane_.remainder),
        across_(p.width, band_.column_group) {}

  // Calls pool(reach) for each row of the band, and stores what it returns.
  template <class Result, class Pool>
  __device__ void for_each_window(const Pool& pool) const {
    Result* y = static_cast<Result*>(p_.y) + plane_.quotient * p_.y_image_stride +
                plane_.remainder * p_.depth.y_stride + band_.first_row * p_.height.y_stride +
                band_.column_group * p_.width.y_stride + first_channel() * p_.channels.y_stride;
#pragma unroll 1
    for (int row = 0; row < band_.rows; ++row, y += p_.height.y_stride) {
      channels_.store(y, pool(Reach(p_.height, band_.first_row + row)));
    }
  }

  // Calls visit(values, place in space) for each tap of a window, in row-major order.
  template <class Visit>
  __device__ void for_each_tap(const Reach& down, const Visit& visit) const {
    const PoolAxis &depth = p_.depth, &height = p_.height, &width = p_.width;
    const Element* plane = static_cast<const Element*>(p_.x) + plane_.quotient * p_.x_image_stride +
                           first_channel() * p_.channels.x_stride + deep_.first * depth.x_stride +
                           across_.first * width.x_stride + down.first * height.x_stride;
#pragma unroll 1
    for (int d = 0; d < deep_.count; ++d, plane += depth.tap_stride) {
      const Element* line = plane;
#pragma unroll 1
      for (int h = 0; h < down.count; ++h, line += height.tap_stride) {
        const int64_t row = (deep_.first + d * depth.dilation.value) * height.size + down.first +
                            h * height.dilation.value;
        const Element* tap = line;
#pragma unroll 3
        for (int w = 0; w < across_.count; ++w, tap += width.tap_stride) {
          visit(channels_.load(tap), row * width.size + across_.first + w * width.dilation.value);
        }
      }
    }
  }

  template <class T>
  __device__ T divisor(const Reach& down) const {
    return static_cast<T>(deep_.divisor) * down.divisor * across_.divisor;
  }

 private:
  __device__ int64_t first_channel() const {
    return band_.channel_group * Channels::kCount;
  }

  const PoolParams& p_;
  Band band_;
  FastDivmod<int64_t>::Result plane_;  // The image, and the depth within it.
  Channels channels_;
  Reach deep_, across_;
};

template <class Element, bool kLoadsVectors, bool kAverages>
__global__ void __launch_bounds__(kBlockSize) pool(const __grid_constant__ PoolParams p) {
  using Column = PoolColumn<Element, kLoadsVectors>;
  using Group = typename Column::Group;
  const Column column(p);
  grid_dependency_sync();
  column.template for_each_window<Element>([&](const Reach& down) {
    Group totals = Group::all(kAverages ? 0 : -INFINITY);
    column.for_each_tap(down, [&](const Group& values, int64_t /*place*/) {
#pragma unroll
      for (int i = 0; i < Column::Channels::kCount; ++i) {
        totals[i] = kAverages ? totals[i] + values[i] : larger(totals[i], values[i]);
      }
    });
    if constexpr (kAverages) {
      for (auto& total : totals.of) {
        total /= column.template divisor<Computed<Element>>(down);
      }
    }
    return totals;
  });
}

template <class Element>
__global__ void __launch_bounds__(kBlockSize) find_maxima(const __grid_constant__ PoolParams p) {
  using Column = PoolColumn<Element, false>;
  using Group = typename Column::Group;
  const Column column(p);
  grid_dependency_sync();
  column.template for_each_window<int64_t>([&](const Reach& down) {
    Group best{};
    auto places = Values<int64_t, kQuad>::all(-1);
    bool is_first = true;
    column.for_each_tap(down, [&](const Group& values, int64_t place) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        if (!is_first && (values[i] <= best[i] || backend::is_nan(best[i]))) continue;
        best[i] = values[i];
        places[i] = place;
      }
      is_first = false;
    });
    return places;
  });
}

template <class Element, bool kAverages>
Kernel find_pool_kernel(bool loads_vectors) {
  return address_of(loads_vectors ? pool<Element, true, kAverages>
                                  : pool<Element, false, kAverages>);
}

}  // namespace

Kernel pool_kernel(tenon_dtype dtype, tenon_pool_mode mode, bool loads_vectors) {
  if (mode == TENON_POOL_ARGMAX) {
    const auto pick = [](auto type) { return address_of(find_maxima<decltype(type)>); };
    return dtype == TENON_FLOAT64 ? pick(double{}) : for_float_type(dtype, pick);
  }
  if (dtype == TENON_UINT8) return find_pool_kernel<std::uint8_t, false>(loads_vectors);
  if (dtype == TENON_INT8) return find_pool_kernel<std::int8_t, false>(loads_vectors);
  const bool averages = mode != TENON_POOL_MAX;
  if (dtype == TENON_FLOAT64) {
    return address_of(averages ? pool<double, false, true> : pool<double, false, false>);
  }
  return for_float_type(dtype, [&](auto type) {
    return averages ? find_pool_kernel<decltype(type), true>(loads_vectors)
                    : find_pool_kernel<decltype(type), false>(loads_vectors);
  });
}

}  // namespace tenon::cuda
