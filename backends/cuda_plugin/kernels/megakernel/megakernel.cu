// The megakernel: many layers of a decoder for one token, in one cooperative launch of a block for
// each multiprocessor. It is compiled only for Hopper.
//
// Separate kernels leave memory idle between them, and each costs a few microseconds however small.
// Here each block's producer warp runs ahead through the phases, and keeps a ring of stages full of
// weights and caches. The worker warps wait only for their input, which they poll in a mailbox.
#include <cooperative_groups.h>

#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/megakernel/attention.cuh"
#include "backends/cuda_plugin/kernels/megakernel/product.cuh"

namespace tenon::cuda::mega {
namespace {

template <class Element>
class MegaBlock {
 public:
  // The shuffle keeps the compiler from working the address out again, slowly, at each use.
  __device__ explicit MegaBlock(const Params& params)
      : p_(params), shared_(__shfl_sync(kFullMask, shared_address(shared_memory<char>()), 0)) {}

  __device__ void run(Fault* fault) const {
    copy_phases();
    Ring ring(p_, shared_);
    if (threadIdx.x == 0) ring.initialise();
    for (int i = threadIdx.x; i < sizeof Scratch::zeros; i += kThreads) {
      scratch().zeros[i] = 0;
    }
    // Once all blocks are running, an earlier launch has left every multiprocessor and the
    // mailboxes.
    cooperative_groups::this_grid().sync();
    clear_mailboxes();
    read_positions(fault);
    cooperative_groups::this_grid().sync();

    const int warp = uniform_warp_index();
    if (warp < kWorkerWarps) {
      work(ring);
    } else if (warp == kWorkerWarps) {
      finish_products();
    } else {
      produce(ring);
    }
  }

 private:
  // These do not go through shared_, on which the address-space inference of CUDA 13.0 can hang.
  __device__ static Scratch& scratch() { return *shared_memory<Scratch>(); }
  __device__ static Phase* phases() { return reinterpret_cast<Phase*>(&scratch() + 1); }

  __device__ void copy_phases() const {
    const auto* source = reinterpret_cast<const uint64_t*>(p_.phases);
    // As constants, each lane's word would be a separate access. This hides what they are.
    asm volatile("" : "+l"(source));
    const int words = p_.phase_count * sizeof(Phase) / sizeof(uint64_t);
    for (int i = threadIdx.x; i < words; i += kThreads) {
      reinterpret_cast<uint64_t*>(phases())[i] = source[i];
    }
  }

  __device__ void clear_mailboxes() const {
    const int chunks = p_.mailbox_bytes / kChunkBytes;
    for (int i = thread_index(); i < chunks; i += gridDim.x * kThreads) {
      mailboxes[i] = {kEmpty, kEmpty, kEmpty, kEmpty};
    }
  }

  // Every block reads these before any phase runs, since a result may take their memory.
  __device__ void read_positions(Fault* fault) const {
    static_assert(kMostPhases <= kThreads);
    if (threadIdx.x >= p_.phase_count || !phases()[threadIdx.x].is_attention) return;
    Attention& attention = phases()[threadIdx.x].attention;
    attention.count = KeyCounts{attention.key_count}.of(0, attention.capacity);
    attention.position =
        attention.start == nullptr
            ? -1
            : checked_start(*attention.start, 1, attention.capacity, attention.label, fault);
  }

  // Calls visit(phase) for each in which the block has a task.
  template <class Visit>
  __device__ void for_each_own_phase(Visit visit) const {
#pragma unroll 1
    for (int i = 0; i < p_.phase_count; ++i) {
      const Phase& phase = phases()[i];
      if (first_task(phase) < phase.tasks) visit(phase);
    }
  }

  __device__ void produce(Ring& ring) const {
    for_each_own_phase([&](const Phase& phase) {
      if (phase.is_attention) return load_caches(phase, ring);
      load_weights(phase, ring);
    });
  }

  __device__ void work(Ring& ring) const {
    int buffer = 0;
    for_each_own_phase([&](const Phase& phase) {
      if (phase.is_attention) return attend<Element>(phase, scratch(), ring);
      ProductWorker<Element>(phase, scratch(), shared_ + p_.x_offset, ring).run(buffer);
    });
  }

  __device__ void finish_products() const {
    int buffer = 0;
    for_each_own_phase([&](const Phase& phase) {
      if (!phase.is_attention) finish_tiles<Element>(phase, scratch(), buffer);
    });
  }

  const Params& p_;
  uint32_t shared_;  // The address of shared memory.
};

template <class Element>
__global__ void __launch_bounds__(kThreads, 1)
    run_phases(const __grid_constant__ Params p, Fault* fault) {
  if constexpr (kHasWgmma) MegaBlock<Element>(p).run(fault);
}

}  // namespace
}  // namespace tenon::cuda::mega

namespace tenon::cuda {

Kernel megakernel(tenon_dtype dtype) {
  using mega::run_phases;
  return address_of(dtype == TENON_FLOAT16 ? run_phases<__half> : run_phases<__nv_bfloat16>);
}

}  // namespace tenon::cuda
