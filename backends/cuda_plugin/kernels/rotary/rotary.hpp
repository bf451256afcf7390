// The parameters of the rotary kernel, which rotates a token's heads and appends them to caches.
#pragma once

#include "backends/cuda_plugin/kernels/fusion.hpp"

namespace tenon::cuda {

inline constexpr int kRotaryThreads = 128;

// The work on one tensor, whose rows are heads. With a rotation,
//   turned = cat(-negated, copied) and y = x * cosines + turned * sines.
// Without one, `turned` is null and x itself is appended.
struct RotaryTask {
  PitchedRows x, cosines, sines, negated, copied, turned, y;
  bool rounds_products;  // Whether each is rounded to the elements' type before they are added.

  PitchedRows cache;  // At position 0. Null if nothing is appended.
  const std::int64_t* start;
  std::int64_t appended, capacity;  // The sizes of x and of the cache along the axis.
  std::int64_t position_bytes;
  const char* label;

  int rows;
  FastDivmod<int> half_width;
  int first_block;
};

struct RotaryParams {
  static constexpr int kMostTasks = 3;  // Queries, keys and values.

  int task_count;
  RotaryTask tasks[kMostTasks];
};

Kernel rotary_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
