// Softmax of rows that take a block, or a cluster of them. One pass finds the largest value and the
// sum together, and a second writes the result.
#include "backends/cuda_plugin/kernels/rows.hpp"
#include "backends/cuda_plugin/kernels/softmax_row.cuh"

namespace tenon::cuda {
namespace {

using Run = RowValues<kLongRowQuadsInFlight>;

// The sum of exp(value - largest) over some values.
struct ShiftedSum {
  // Minus infinity less itself would be NaN, though a later value may be finite.
  __device__ float shift() const { return largest == -INFINITY ? 0 : largest; }

  __device__ void raise(float top) {
    const float before = largest;
    largest = fmaxf(largest, top);
    sum *= std::exp(before - shift());
  }

  __device__ void merge_across_warp() {
    raise(largest_among(kWarpSize, largest));
    sum = sum_among(kWarpSize, sum);
  }

  float largest;
  float sum;
};

__device__ ShiftedSum across_block(ShiftedSum own) {
  __shared__ ShiftedSum warps[kMostRowThreads / kWarpSize];
  own.merge_across_warp();
  if (lane_index() == 0) warps[warp_index()] = own;
  __syncthreads();
  own = lane_index() < blockDim.x / kWarpSize ? warps[lane_index()] : ShiftedSum{-INFINITY, 0};
  own.merge_across_warp();
  return own;
}

// The cluster must pass its barrier once more before the block ends.
__device__ ShiftedSum across_cluster(ShiftedSum own, [[maybe_unused]] int blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks == 1) return own;
  __shared__ ShiftedSum of_block;
  if (threadIdx.x == 0) of_block = own;
  meet_cluster();
  own = lane_index() < blocks
            ? *static_cast<ShiftedSum*>(__cluster_map_shared_rank(&of_block, lane_index()))
            : ShiftedSum{-INFINITY, 0};
  own.merge_across_warp();
  __cluster_barrier_arrive_relaxed();
#endif
  return own;
}

// A thread's first runs wait in shared memory for the second pass.
template <class Element>
struct KeptRun {
  __device__ Element* place(int quad) const {
    const int row = number * kLongRowQuadsInFlight + quad;
    return shared_memory<Element>() + (row * blockDim.x + threadIdx.x) * kQuad;
  }

  __device__ void write(const Run& values) const {
#pragma unroll
    for (int q = 0; q < kLongRowQuadsInFlight; ++q) {
      store_quad(place(q), values.quads[q]);
    }
  }

  __device__ void read(Run& values) const {
#pragma unroll
    for (int q = 0; q < kLongRowQuadsInFlight; ++q) {
      values.quads[q] = load_quad(place(q));
    }
  }

  int number;
};

template <class Element>
__global__ void __launch_bounds__(kMostRowThreads, kLongSoftmaxBlocks)
    softmax_long_rows(const __grid_constant__ RowParams p) {
  const auto [index, part] = p.blocks.divide(blockIdx.x);
  const Offsets at = p.rows.offsets(index);
  const SoftmaxRow row(&element<Element>(p.x, at[0]), &element<Element>(p.y, at[1]), p.length);
  const int thread = part * blockDim.x + threadIdx.x;
  const int threads = p.lanes.value;
  const auto start_of = [&](int run) { return run * kLongRowQuadsInFlight * threads; };
  Run values;
  ShiftedSum own{-INFINITY, 0};
  await_inputs();
  int run = 0;
#pragma unroll 1
  for (; start_of(run) + thread < row.quads(); ++run) {
    row.prefetch_quad(start_of(run + 1) + thread * kLongRowQuadsInFlight);
    row.read(start_of(run) + thread, threads, values);
    if (run < p.kept_runs) KeptRun<Element>{run}.write(values);
    own.raise(values.largest());
    values.map([&](float value) { return quick_exp2((value - own.shift()) * kLog2E); });
    own.sum += values.sum();
  }

  const ShiftedSum all = across_cluster(across_block(own), p.blocks.value);
  const float factor = p.logarithm ? std::log(all.sum) : 1 / all.sum;
  // Backwards, since the end is the likeliest to be cached.
#pragma unroll 1
  while (--run >= 0) {
    const int first = start_of(run) + thread;
    if (run < p.kept_runs) {
      values.edge = row.read_edge(first);
      KeptRun<Element>{run}.read(values);
    } else {
      row.read(first, threads, values);
    }
    if (p.logarithm) {
      values.map([&](float value) { return value - all.largest - factor; });
    } else {
      values.map([&](float value) { return exp_for<Element>(value - all.largest) * factor; });
    }
    row.write(first, threads, values);
  }
#if __CUDA_ARCH__ >= 900
  if (p.blocks.value > 1)
    __cluster_barrier_wait();  // Others may still be reading this block's sum.
#endif
}

}  // namespace

Kernel long_softmax_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(softmax_long_rows<decltype(type)>); });
}

}  // namespace tenon::cuda
