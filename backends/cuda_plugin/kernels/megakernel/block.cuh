// What the warps of one block of the megakernel share: its barriers, and the ring
// of stages through which weights and caches arrive.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tma.cuh"
#include "backends/cuda_plugin/kernels/megakernel/phases.hpp"
#include "backends/cuda_plugin/kernels/quantized/shared.cuh"

namespace tenon::cuda::mega {

__device__ inline void sync_workers() {
  asm volatile("bar.sync 1, %0;" ::"n"(kWorkers) : "memory");
}

__device__ inline void sync_workers_and_epilogue() {
  asm volatile("bar.sync 2, %0;" ::"n"(kWorkers + kWarpSize) : "memory");
}

// The block's first task of a phase. It has none unless that is below the phase's count.
__device__ inline int first_task(const Phase& phase) {
  const int task = static_cast<int>(blockIdx.x) - phase.first_block;
  return task < 0 ? task + gridDim.x : task;
}

// One warp's place in the ring. The producer fills each stage in turn, and every worker warp takes
// each in the same order. Whole warps must call the methods.
class Ring {
 public:
  __device__ Ring(const Params& params, uint32_t shared)
      : barriers_(shared + offsetof(Scratch, mbarriers)),
        first_(shared + params.stages_offset),
        stages_(params.stages) {}

  __device__ void initialise() const {
    for (int stage = 0; stage < kMostStages; ++stage) {
      full(stage).initialise(1);
      empty(stage).initialise(kWorkerWarps);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  // Waits for an empty stage. One lane then calls copy(address, barrier), to start loads of
  // `bytes`.
  template <class Copy>
  __device__ void produce(int bytes, Copy copy) {
    empty(stage_).wait(lap_ - 1);
    if (elect_one()) {
      full(stage_).arrive_expect_tx(bytes);
      copy(address(), full(stage_));
    }
    advance();
  }

  // Waits for a full stage, and calls use(address).
  template <class Use>
  __device__ void consume(Use use) {
    full(stage_).wait(lap_);
    use(address());
    __syncwarp();
    if (lane_index() == 0) empty(stage_).arrive();
    advance();
  }

 private:
  __device__ Mbarrier& full(int stage) const {
    return in_shared<Mbarrier>(barriers_ + stage * sizeof(Mbarrier));
  }
  __device__ Mbarrier& empty(int stage) const { return full(kMostStages + stage); }
  __device__ uint32_t address() const { return first_ + stage_ * kStageBytes; }

  __device__ void advance() {
    if (++stage_ < stages_) return;
    stage_ = 0;
    ++lap_;
  }

  uint32_t barriers_, first_;
  int stages_;
  int stage_ = 0, lap_ = 0;
};

}  // namespace tenon::cuda::mega
