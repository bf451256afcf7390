// The parameters of the pooling kernels.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/images/bands.hpp"
#include "backends/cuda_plugin/kernels/images/channels.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct PoolAxis {
  std::int64_t size = 1, x_stride = 0, y_stride = 0;
  std::int64_t tap_stride = 0;  // In x.
  int reach = 1, stride = 1, pad_before = 0, pad_after = 0;
  FastDivmod<int> dilation{1};
  bool counts_padding = false;
};

// The parameters of pool.cu. Two dimensions of space are given a depth of 1.
struct PoolParams {
  const void* x;
  void* y;
  ChannelLayout channels;
  Bands bands;  // Each depth of the output counts as an image.
  FastDivmod<std::int64_t> output_depth;
  std::int64_t x_image_stride, y_image_stride;
  PoolAxis depth, height, width;
};

// The places of maxima need floats. They and float64 have no kernel that loads vectors.
Kernel pool_kernel(tenon_dtype dtype, tenon_pool_mode mode, bool loads_vectors);

// The parameters of pixel_pool.cu, for undilated windows, two dimensions of space, and a dense y.
// Distances count chunks.
struct PixelPoolParams {
  struct Axis {
    int size, taps, stride, pad_before, pad_after;
    FastDivmod<int> outputs;
    std::int64_t chunks;  // From one pixel of x to the next.
  };

  const void* x;
  void* y;
  Axis height, width;
  std::int64_t image_chunks;
  FastDivmod<int> chunks_per_pixel;
  int chunks;  // The size of y.
  bool counts_padding;
};

Kernel pixel_pool_kernel(tenon_dtype dtype, bool is_max);

}  // namespace tenon::cuda
