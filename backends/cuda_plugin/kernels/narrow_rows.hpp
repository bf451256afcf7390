// The launch shape for many narrow rows of floats that lie end to end, from an aligned quad on.
// Softmax, normalisation and reductions share it.
#pragma once

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

inline constexpr int kLongestNarrowRow = 63;
inline constexpr int kNarrowRowThreads = 128;

TENON_HOST_DEVICE constexpr int narrow_rows_per_block(int length) {
  constexpr int kElementsPerThread = 32;
  return (length < kElementsPerThread ? kElementsPerThread / length : 1) * kNarrowRowThreads;
}

struct GpuInfo;
struct Launch;

bool are_many_narrow_rows(const GpuInfo& gpu, const Elements& x, std::int64_t rows,
                          std::int64_t length, std::int64_t pitch);
Launch narrow_rows_launch(Kernel kernel, std::int64_t rows, int length);

}  // namespace tenon::cuda
