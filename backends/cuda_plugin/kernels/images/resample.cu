// Resampling of images in two dimensions at once. A thread takes a vector of the output, along its
// channels or its columns, and walks down a band of rows.
//
// With few taps, it keeps its column weights in registers, and a sliding window of the rows of x
// that it has resampled along the columns. So when enlarging, most outputs load only their row's
// weights. With many taps, and for float64 and bytes, it sums them in plain loops.
#include "backends/cuda_plugin/kernels/images/channels.cuh"
#include "backends/cuda_plugin/kernels/images/resample.hpp"

namespace tenon::cuda {
namespace {

__device__ int first_tap(const ResampleAxis& axis, int output) {
  return axis.first != nullptr ? axis.first[output] : output;
}

// Zero past the axis's own taps.
template <class T>
__device__ T weight_of(const ResampleAxis& axis, int tap, int output) {
  if (tap >= axis.taps) return 0;
  if (axis.weights == nullptr) return 1;
  return static_cast<const T*>(axis.weights)[int64_t{tap} * axis.outputs + output];
}

__device__ int64_t offset_inside(const ResampleAxis& axis, int position) {
  return min(max(position, 0), axis.inputs - 1) * axis.x_stride;
}

// A term with no weight is left out, even if it is not finite.
template <class T, int kCount>
__device__ void add_weighted(T* sums, T weight, const Values<T, kCount>& values) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (weight != 0) sums[i] = fma(weight, values[i], sums[i]);
  }
}

// The outputs of one thread.
template <class Element, ResampledRun kRun>
struct Share {
  static constexpr int kColumns = kRun == ResampledRun::kColumns ? kQuad : 1;
  static constexpr int kChannels =
      kRun == ResampledRun::kChannels ? vector_width(sizeof(Element)) : 1;
  using T = Computed<Element>;
  using Sums = Values<T, kColumns * kChannels>;

  __device__ explicit Share(const ResampleParams& p) {
    const Band band = p.bands.of_thread(thread_index());
    const Offsets<2> starts = p.images.offsets(band.image);
    const int64_t channel = band.channel_group * kChannels;
    column = static_cast<int>(band.column_group) * kColumns;
    row = static_cast<int>(band.first_row);
    end_row = row + band.rows;
    x = static_cast<const Element*>(p.x) + starts[0] + channel * p.channels.x_stride;
    y_offset = starts[1] + channel * p.channels.y_stride + column * p.columns.y_stride +
               row * p.rows.y_stride;
  }

  // Adding to it changes nothing, not even the sign of a zero.
  __device__ static Sums empty_sums() { return Sums::all(-T{0}); }

  // Stores a row, and moves on to the next.
  __device__ void finish_row(const ResampleParams& p, const Sums& sums) {
    if constexpr (std::is_same_v<T, double>) {
      store_packed(&element<double>(p.y, y_offset), sums);
    } else if (p.y.dtype == TENON_UINT8) {
      store_packed(&element<std::uint8_t>(p.y, y_offset), sums);
    } else if (p.y.dtype == TENON_FLOAT32) {
      store_packed(&element<float>(p.y, y_offset), sums);
    } else if constexpr (sizeof(Element) == 2) {
      store_packed(&element<Element>(p.y, y_offset), sums);
    }
    y_offset += p.rows.y_stride;
    ++row;
  }

  const Element* x;
  int64_t y_offset;
  int column, row, end_row;
};

template <class Element, ResampledRun kRun, int kTaps>
__global__ void __launch_bounds__(kBlockSize)
    resample_few_taps(const __grid_constant__ ResampleParams p) {
  using Mine = Share<Element, kRun>;
  using Sums = typename Mine::Sums;
  Mine share(p);
  grid_dependency_sync();
  if (share.row == share.end_row) return;

  const Element* columns[Mine::kColumns][kTaps];
  float weights[Mine::kColumns][kTaps];
#pragma unroll
  for (int i = 0; i < Mine::kColumns; ++i) {
    const int first = first_tap(p.columns, share.column + i);
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      // A tap with no weight is still loaded, so it had better be one that is needed anyway.
      columns[i][tap] = share.x + offset_inside(p.columns, first + min(tap, p.columns.taps - 1));
      weights[i][tap] = weight_of<float>(p.columns, tap, share.column + i);
    }
  }
  const auto resample_columns = [&](int row) {
    const int64_t offset = offset_inside(p.rows, row);
    Sums sums = Mine::empty_sums();
#pragma unroll
    for (int i = 0; i < Mine::kColumns * kTaps; ++i) {
      add_weighted(&sums[i / kTaps], weights[i / kTaps][i % kTaps],
                   load_packed<Mine::kChannels>(columns[i / kTaps][i % kTaps] + offset));
    }
    return sums;
  };

  // The window ends with the row `newest`. The axis's own taps are its last ones.
  Sums window[kTaps] = {};
  const int unused = kTaps - p.rows.taps;
  int newest = INT32_MAX;
#pragma unroll 1
  while (share.row < share.end_row) {
    const int first = first_tap(p.rows, share.row);
    const int last = first + p.rows.taps - 1;
    float row_weights[kTaps];
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      row_weights[tap] = tap >= unused ? weight_of<float>(p.rows, tap - unused, share.row) : 0;
    }
    if (newest < first || newest > last) newest = first - 1;
#pragma unroll 1
    while (newest < last) {
#pragma unroll
      for (int tap = 1; tap < kTaps; ++tap) {
        window[tap - 1] = window[tap];
      }
      window[kTaps - 1] = resample_columns(++newest);
    }
    Sums sums = Mine::empty_sums();
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      add_weighted(&sums[0], row_weights[tap], window[tap]);
    }
    share.finish_row(p, sums);
  }
}

template <class Element, ResampledRun kRun>
__global__ void __launch_bounds__(kBlockSize)
    resample_any_taps(const __grid_constant__ ResampleParams p) {
  using Mine = Share<Element, kRun>;
  using Sums = typename Mine::Sums;
  using T = typename Mine::T;
  Mine share(p);
  grid_dependency_sync();
  if (share.row == share.end_row) return;

  const int first_column = first_tap(p.columns, share.column);
#pragma unroll 1
  while (share.row < share.end_row) {
    const int first_row = first_tap(p.rows, share.row);
    Sums sums = Mine::empty_sums();
#pragma unroll 1
    for (int across = 0; across < p.columns.taps; ++across) {
      const Element* const column = share.x + offset_inside(p.columns, first_column + across);
      Sums blend = Mine::empty_sums();
#pragma unroll 4
      for (int down = 0; down < p.rows.taps; ++down) {
        add_weighted(
            &blend[0], weight_of<T>(p.rows, down, share.row),
            load_packed<Mine::kChannels>(column + offset_inside(p.rows, first_row + down)));
      }
      add_weighted(&sums[0], weight_of<T>(p.columns, across, share.column), blend);
    }
    share.finish_row(p, sums);
  }
}

template <class Element, int kTaps>
Kernel find_few_taps_kernel(ResampledRun run) {
  using enum ResampledRun;
  if (run == kChannels) return address_of(resample_few_taps<Element, kChannels, kTaps>);
  if (run == kColumns) return address_of(resample_few_taps<Element, kColumns, kTaps>);
  return address_of(resample_few_taps<Element, kSingle, kTaps>);
}

}  // namespace

Kernel few_taps_resample_kernel(tenon_dtype dtype, ResampledRun run, int taps) {
  return for_float_type(dtype, [&](auto type) {
    return for_least_size<2, kFewTaps>(taps, [&](auto size) {
      return find_few_taps_kernel<decltype(type), decltype(size)::value>(run);
    });
  });
}

Kernel any_taps_resample_kernel(tenon_dtype dtype, ResampledRun run) {
  const auto pick = [&](auto type) {
    using Element = decltype(type);
    return address_of(run == ResampledRun::kChannels
                          ? resample_any_taps<Element, ResampledRun::kChannels>
                          : resample_any_taps<Element, ResampledRun::kSingle>);
  };
  if (dtype == TENON_FLOAT64) return pick(double{});
  return dtype == TENON_UINT8 ? pick(std::uint8_t{}) : for_float_type(dtype, pick);
}

}  // namespace tenon::cuda
