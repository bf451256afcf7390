#include "backends/cuda_plugin/kernels/narrow_rows.hpp"

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

bool are_many_narrow_rows(const GpuInfo& gpu, const Elements& x, std::int64_t rows,
                          std::int64_t length, std::int64_t pitch) {
  return length <= kLongestNarrowRow && pitch == length &&
         rows >= gpu.multiprocessors * kNarrowRowThreads &&
         is_aligned(x.data, kQuad * size_of(x.dtype));
}

Launch narrow_rows_launch(Kernel kernel, std::int64_t rows, int length) {
  const int rows_per_block = narrow_rows_per_block(length);
  return {kernel, divide_up(rows, rows_per_block), kNarrowRowThreads,
          rows_per_block * length * size_of(TENON_FLOAT32)};
}

}  // namespace tenon::cuda
