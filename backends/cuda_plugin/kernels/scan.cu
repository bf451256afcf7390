// Inclusive scans along the last dimension, for any type and shape. A warp takes one part of a row,
// 128 elements at a time, and scans across its lanes with shuffles. Rows are split into parts only
// if they are long and too few to fill the GPU.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/scan.hpp"

namespace tenon::cuda {
namespace {

// A running total that a warp extends by one value from each lane.
template <class T>
class Carry {
 public:
  __device__ explicit Carry(tenon_combiner combiner)
      : combiner_(combiner), total_(identity<T>(combiner)) {}

  __device__ T total() const { return total_; }

  // Returns the total of everything before this lane's value.
  __device__ T extend(T value) {
#pragma unroll 1
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const T earlier = __shfl_up_sync(kFullMask, value, distance);
      if (lane_index() >= distance) value = backend::combine(combiner_, earlier, value);
    }
    value = backend::combine(combiner_, total_, value);
    const T previous = __shfl_up_sync(kFullMask, value, 1);
    const T before = lane_index() == 0 ? total_ : previous;
    total_ = __shfl_sync(kFullMask, value, kWarpSize - 1);
    return before;
  }

 private:
  tenon_combiner combiner_;
  T total_;
};

template <class T>
__global__ void scan(const __grid_constant__ ScanParams p) {
  grid_dependency_sync();
  const auto [row, part] = p.parts.divide(thread_index() / kWarpSize);
  if (row >= p.rows.count) return;
  const Offsets at = p.rows.offsets(row);
  T* const totals = static_cast<T*>(p.totals) + row * p.parts.value;
  const bool totals_only = p.y.data == nullptr;
  const T nothing = identity<T>(p.combiner);

  Carry<T> carry(p.combiner);
  for (int64_t first = 0; first < part && !totals_only; first += kWarpSize) {
    carry.extend(first + lane_index() < part ? totals[first + lane_index()] : nothing);
  }
  const int64_t end = min((part + 1) * p.part_size, p.length);
  for (int64_t first = part * p.part_size; first < end; first += kWarpSize * kQuad) {
    const int64_t column = first + lane_index() * kQuad;
    const int size = count_before(end, column, kQuad);
    Quad<T> values = decode(p.x, fetch<T>(p.x, at[0] + column * p.x.step, size));
    T running = nothing;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (i < size) running = values[i] = backend::combine(p.combiner, running, values[i]);
    }
    const T before = carry.extend(running);
    if (totals_only) continue;
    for (T& value : values.values) {
      value = backend::combine(p.combiner, before, value);
    }
    store(p.y, at[1] + column * p.y.step, size, values);
  }
  if (totals_only && lane_index() == 0) totals[part] = carry.total();
}

}  // namespace

Kernel scan_kernel(tenon_dtype value_type) {
  return for_value_type(value_type, [](auto type) { return address_of(scan<decltype(type)>); });
}

}  // namespace tenon::cuda
