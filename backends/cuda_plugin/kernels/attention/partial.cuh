// The partial results of attention over some of the keys, and how they are merged.
#pragma once

#include "backends/cuda_plugin/kernels/device.cuh"

namespace tenon::cuda {

// One element of a row's result, over some of the keys. Weights are relative to the peak score.
struct Partial {
  float sum = 0;
  float peak = -INFINITY;
  float total = 0;

  // Reads a column of a stored row, which has `columns` sums.
  __device__ static Partial at(const float* row, int columns, int column) {
    return {row[column], row[columns], row[columns + 1]};
  }

  // Makes the weights relative to a peak that is no lower.
  __device__ Partial rescaled(float higher_peak) const {
    const float share = fast_exp2((peak - (higher_peak == -INFINITY ? 0 : higher_peak)) * kLog2E);
    return {sum * share, higher_peak, total * share};
  }
};

// Merges read(0) to read(count - 1). No read depends on a branch, so they all overlap. read(0) is
// called even if the count is 0.
template <int kMostParts, class Read>
__device__ Partial merge_parts(int count, Read read) {
  Partial parts[kMostParts];
  Partial whole;
#pragma unroll
  for (int i = 0; i < kMostParts; ++i) {
    const Partial part = read(i < count ? i : 0);
    parts[i] = i < count ? part : Partial{};
  }
#pragma unroll
  for (const Partial& part : parts) {
    whole.peak = fmaxf(whole.peak, part.peak);
  }
#pragma unroll
  for (const Partial& part : parts) {
    const Partial share = part.rescaled(whole.peak);
    whole.sum += share.sum;
    whole.total += share.total;
  }
  return whole;
}

}  // namespace tenon::cuda
