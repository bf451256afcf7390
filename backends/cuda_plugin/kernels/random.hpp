// Random numbers: one kernel takes the number of the draw, and the next fills the output from it.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

struct RandomParams {
  void* y;
  std::int64_t count;
  tenon_distribution distribution;
  unsigned long long* state;
  std::uint64_t* draw;
};

Kernel take_draw_kernel();

// A thread takes one Philox block. With one thread block, it needs no take_draw before it.
Kernel random_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
