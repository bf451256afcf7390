// The parameters of resample.cu.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/images/bands.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// The neighbouring outputs that a thread computes together.
enum class ResampledRun {
  kChannels,  // A vector of channels, in both x and y.
  kColumns,   // A quad of columns, which is a vector in y.
  kSingle,
};

struct ResampleAxis {
  const std::int32_t* first;  // Null if the dimension stays as it is.
  const void* weights;        // Null for one tap of weight 1.
  int taps, inputs, outputs;
  std::int64_t x_stride, y_stride;
};

struct ResampleParams {
  const void* x;
  Elements y;
  ResampleAxis channels, rows, columns;
  Indexer<2> images;
  Bands bands;
};

// In each dimension.
inline constexpr int kFewTaps = 4;

// For float32 and the 16-bit floats.
Kernel few_taps_resample_kernel(tenon_dtype dtype, ResampledRun run, int taps);
// For any run but kColumns.
Kernel any_taps_resample_kernel(tenon_dtype dtype, ResampledRun run);

}  // namespace tenon::cuda
