// Rotary position embedding in its "rotate half" form, fused with the appends to a layer's caches:
// one kernel for up to eight nodes of a graph. It is chosen for a single token, in float32 or a
// 16-bit float, and gives the bits that the separate nodes would.
//
// Each task has blocks of its own. A thread takes one element from each half of a head.
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/rotary/rotary.hpp"

namespace tenon::cuda {
namespace {

template <class Element>
class RotaryThread {
 public:
  __device__ explicit RotaryThread(const RotaryTask& task) : task_(task) {
    const int pair = (blockIdx.x - task.first_block) * kRotaryThreads + threadIdx.x;
    const auto [row, column] = task.half_width.divide(pair);
    row_ = row;
    column_ = column;
  }

  __device__ void run(Fault* fault) const {
    if (row_ >= task_.rows) return;
    const int64_t wanted_start = task_.cache.data != nullptr ? *task_.start : 0;
    Element values[] = {at(task_.x, 0), at(task_.x, 1)};
    if (task_.turned.data != nullptr) rotate(values);
    if (task_.cache.data == nullptr) return;

    const int64_t start =
        checked_start(wanted_start, task_.appended, task_.capacity, task_.label, fault);
    if (start < 0) return;
    const PitchedRows target{task_.cache.data + start * task_.position_bytes, task_.cache.pitch};
    at(target, 0) = values[0];
    at(target, 1) = values[1];
  }

 private:
  __device__ Element& at(const PitchedRows& rows, int half) const {
    return reinterpret_cast<Element*>(rows.data +
                                      row_ * rows.pitch)[half * task_.half_width.value + column_];
  }

  // The intrinsics keep the compiler from fusing a product with the sum, which would round less.
  __device__ float product(float a, float b) const {
    const float exact = __fmul_rn(a, b);
    return task_.rounds_products ? static_cast<float>(static_cast<Element>(exact)) : exact;
  }

  __device__ void rotate(Element (&values)[2]) const {
    const float cosines[] = {at(task_.cosines, 0), at(task_.cosines, 1)};
    const float sines[] = {at(task_.sines, 0), at(task_.sines, 1)};
    const Element turned[] = {-static_cast<float>(at(task_.negated, 0)), at(task_.copied, 0)};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      values[half] =
          __fadd_rn(product(values[half], cosines[half]), product(turned[half], sines[half]));
      at(task_.turned, half) = turned[half];
      at(task_.y, half) = values[half];
    }
  }

  const RotaryTask& task_;
  int row_, column_;
};

template <class Element>
__global__ void rotate_and_append(const __grid_constant__ RotaryParams p, Fault* fault) {
  int task = p.task_count - 1;
  while (blockIdx.x < p.tasks[task].first_block) {
    --task;
  }
  const RotaryThread<Element> thread(p.tasks[task]);
  prefetch_params(p);
  grid_dependency_sync();
  thread.run(fault);
}

}  // namespace

Kernel rotary_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(rotate_and_append<decltype(type)>); });
}

}  // namespace tenon::cuda
