// A row that takes a block, or a cluster of them. One pass reduces it to a summary, such as its
// moments, and a second writes the results.
#pragma once

#include "backends/cuda_plugin/kernels/rows/dense_row.cuh"
#include "backends/cuda_plugin/kernels/rows/rows.hpp"

namespace tenon::cuda {

using Run = RowValues<kLongRowQuadsInFlight>;

// Merges the summaries of a block's threads. A Summary has of_nothing() and merge_across_warp().
template <class Summary>
__device__ Summary block_reduce(Summary own) {
  __shared__ Summary warps[kMostRowThreads / kWarpSize];
  own.merge_across_warp();
  if (lane_index() == 0) warps[warp_index()] = own;
  __syncthreads();
  own = lane_index() < blockDim.x / kWarpSize ? warps[lane_index()] : Summary::of_nothing();
  own.merge_across_warp();
  return own;
}

// Merges the summaries of a cluster's blocks through distributed shared memory. If there are
// several, each must call cluster_wait before it ends.
template <class Summary>
__device__ Summary cluster_reduce(Summary own, [[maybe_unused]] int blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks == 1) return own;
  __shared__ Summary of_block;
  if (threadIdx.x == 0) of_block = own;
  cluster_sync();
  own = lane_index() < blocks
            ? *static_cast<Summary*>(__cluster_map_shared_rank(&of_block, lane_index()))
            : Summary::of_nothing();
  own.merge_across_warp();
  cluster_arrive_relaxed();
#endif
  return own;
}

// One thread's part of the row, in runs. The first `kept_runs` stay in shared memory between the
// passes, and the rest are read again.
template <class Element>
class LongRow {
 public:
  __device__ explicit LongRow(const RowParams& params)
      : p_(params),
        at_(p_.rows.offsets(p_.blocks.divide(blockIdx.x).quotient)),
        row_(&element<Element>(p_.x, at_[0]), p_.length),
        thread_(p_.blocks.divide(blockIdx.x).remainder * blockDim.x + threadIdx.x) {}

  __device__ const DenseRow<Element>& row() const { return row_; }
  __device__ int64_t y_offset() const { return at_[1]; }

  // Calls take(summary, values, place) for each run, and gives the summary of the whole row.
  template <class Summary, class Take>
  __device__ Summary summarise(Take take) {
    Summary own = Summary::of_nothing();
#pragma unroll 1
    for (; place(runs_).first < row_.quads(); ++runs_) {
      Run values;
      row_.prefetch_quad(start_of(runs_ + 1) + thread_ * kLongRowQuadsInFlight);
      row_.read(place(runs_), values);
      if (runs_ < p_.kept_runs) keep(runs_, values);
      take(own, values, place(runs_));
    }
    return cluster_reduce(block_reduce(own), p_.blocks.value);
  }

  // Calls write(values, place) for each run: backwards, since the end is likeliest to be cached.
  template <class Write>
  __device__ void finish(Write write) {
#pragma unroll 1
    while (--runs_ >= 0) {
      Run values;
      if (runs_ < p_.kept_runs) {
        recall(runs_, values);
      } else {
        row_.read(place(runs_), values);
      }
      write(values, place(runs_));
    }
    if (p_.blocks.value > 1) cluster_wait();  // Others may still be reading this block's summary.
  }

 private:
  __device__ int start_of(int run) const {
    return run * kLongRowQuadsInFlight * p_.lanes.value;
  }
  __device__ RowPlace place(int run) const {
    return {start_of(run) + thread_, p_.lanes.value};
  }

  __device__ static Element* kept(int run, int quad) {
    const int line = run * kLongRowQuadsInFlight + quad;
    return shared_memory<Element>() + (line * blockDim.x + threadIdx.x) * kQuad;
  }

  __device__ static void keep(int run, const Run& values) {
#pragma unroll
    for (int q = 0; q < kLongRowQuadsInFlight; ++q) {
      store_quad(kept(run, q), values.quads[q]);
    }
  }

  __device__ void recall(int run, Run& values) const {
    values.edge = row_.read_edge(place(run).first);
#pragma unroll
    for (int q = 0; q < kLongRowQuadsInFlight; ++q) {
      values.quads[q] = load_quad(kept(run, q));
    }
  }

  const RowParams& p_;
  Offsets<2> at_;
  DenseRow<Element> row_;
  int thread_;
  int runs_ = 0;
};

}  // namespace tenon::cuda
