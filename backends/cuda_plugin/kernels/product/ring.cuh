// The pipeline of a block in which one thread drives the copy engine while two warpgroups multiply.
#pragma once

#include "backends/cuda_plugin/kernels/product/bulk.cuh"
#include "backends/cuda_plugin/kernels/product/streamed.hpp"

namespace tenon::cuda {

// Lines pass through its stages in turn, and are numbered throughout.
template <int kStages, int kStageBytes>
class Ring {
 public:
  __device__ static uint32_t a(unsigned line) { return start() + stage(line) * kStageBytes; }
  __device__ static uint32_t b(unsigned line) { return a(line) + kStreamedRows * kLineBytes; }
  __device__ static uint32_t end() { return start() + kStages * kStageBytes; }

  // `readers` arrive to empty a stage.
  __device__ void initialise(int readers) {
    for (int i = 0; i < kStages; ++i) {
      filled_[i].initialise(1);
      emptied_[i].initialise(readers);
    }
  }

  // Waits until the line's stage is empty, and gives the barrier that its loads must signal.
  __device__ Barrier& claim(unsigned line, int bytes) {
    Barrier& filled = filled_[stage(line)];
    emptied(line).wait(lap(line) - 1);
    filled.arrive_expecting(bytes);
    return filled;
  }

  __device__ void await(unsigned line) { filled_[stage(line)].wait(lap(line)); }

  __device__ Barrier& emptied(unsigned line) { return emptied_[stage(line)]; }

 private:
  __device__ static uint32_t start() { return shared_address(shared_memory<char>()); }
  __device__ static int stage(unsigned line) { return line % kStages; }
  __device__ static int lap(unsigned line) { return line / kStages; }

  Barrier filled_[kStages];
  Barrier emptied_[kStages];
};

// Calls feed() on one thread, and work(warp) on the warps that multiply. The feeding warpgroup
// hands most of its registers to the other two.
template <class Feed, class Work>
__device__ void divide_roles(Feed feed, Work work) {
  const int warp = uniform_warp_index();
  if (warp >= kStreamedWarps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == kStreamedWarps && is_elected()) feed();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    work(warp);
  }
}

}  // namespace tenon::cuda
