// How the threads of a pool or a resampling share out images. Each takes some channels of some
// columns and walks down a band of rows, which spreads the cost of finding its place.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// The output, with its channels and columns counted in the groups that a thread takes.
struct BandedShape {
  std::int64_t images, channel_groups, rows, column_groups;
  bool has_inner_channels;  // Whether neighbouring threads take channels, and not columns.
};

struct Band {
  std::int64_t image, channel_group, column_group, first_row;
  int rows;  // None for a thread past the last.
};

class Bands {
 public:
  Bands(const GpuInfo& gpu, const BandedShape& shape) : shape_(shape) {
    // Bands are long, as far as enough threads remain to hide the latency of their loads.
    constexpr std::int64_t kMostRows = 16;
    constexpr std::int64_t kThreadsPerMultiprocessor = 1024;
    const std::int64_t across = shape.images * shape.channel_groups * shape.column_groups;
    const std::int64_t rows =
        across * shape.rows / (gpu.multiprocessors * kThreadsPerMultiprocessor);
    const std::int64_t bands = divide_up(shape.rows, std::clamp<std::int64_t>(rows, 1, kMostRows));
    band_rows_ = static_cast<int>(divide_up(shape.rows, bands));
    blocks_ = divide_up(across * bands, kBlockSize);
    const bool inner = shape.has_inner_channels;
    counts_[0] = FastDivmod<std::int64_t>(inner ? shape.channel_groups : shape.column_groups);
    counts_[1] = FastDivmod<std::int64_t>(inner ? shape.column_groups : bands);
    counts_[2] = FastDivmod<std::int64_t>(inner ? bands : shape.channel_groups);
  }

  std::int64_t blocks() const { return blocks_; }

#ifdef __CUDACC__
  __device__ Band of_thread(std::int64_t thread) const {
    const auto [above_first, first] = counts_[0].divide(thread);
    const auto [above_second, second] = counts_[1].divide(above_first);
    const auto [image, third] = counts_[2].divide(above_second);
    const bool inner = shape_.has_inner_channels;
    const std::int64_t first_row = (inner ? third : second) * band_rows_;
    const auto rows = static_cast<int>(min(shape_.rows - first_row, std::int64_t{band_rows_}));
    return {image, inner ? first : third, inner ? second : first, first_row,
            image < shape_.images ? rows : 0};
  }
#endif

 private:
  BandedShape shape_;
  int band_rows_;
  std::int64_t blocks_;
  FastDivmod<std::int64_t> counts_[3];  // Of what a thread's index counts, innermost first.
};

}  // namespace tenon::cuda
