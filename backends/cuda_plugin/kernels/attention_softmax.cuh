// The running softmax of attention. A lane holds parts of two rows, laid out as Sums are.
// A score weighs 2 to the power of itself times `scale`, which is positive.
#pragma once

#include "backends/cuda_plugin/kernels/product/instructions.cuh"

namespace tenon::cuda {

template <int kDepth, bool kHasShortWeights>
struct RunningSoftmax {
  // Turns scores into weights, rescaling what was gathered under a smaller maximum.
  template <int kCount>
  __device__ void weigh(Sums (&scores)[kCount], float scale) {
    const float tops[] = {top_of(scores, 0), top_of(scores, 1)};
    const auto is_outgrown = [&](int row) {
      return (tops[row] - largest[row]) * scale > (kHasShortWeights ? kMostGrowth : 0);
    };
    if (__any_sync(kWholeWarp, is_outgrown(0) || is_outgrown(1))) raise_rows(tops, scale);

    const auto weigh_all = [&](auto weight) {
#pragma unroll
      for (int i = 0; i < 4 * kCount; ++i) {
        const int row = i % 4 / 2;
        float& score = scores[i / 4][i % 4];
        score = weight(score, largest[row]);
        totals[row] += score;
      }
    };
    if (kHasShortWeights && has_small_shifts) {
      weigh_all(
          [&](float score, float top) { return quick_exp2(fmaf(score, scale, -top * scale)); });
    } else {
      weigh_all([&](float score, float top) { return weight_of(score, top, scale); });
    }
  }

  // Takes in what another warp gathered from other keys.
  __device__ void merge(const RunningSoftmax& other, float scale) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      raise(row, fmaxf(largest[row], other.largest[row]), scale);
      const float share = weight_of(other.largest[row], largest[row], scale);
      totals[row] += share * other.totals[row];
#pragma unroll
      for (int i = 0; i < kDepth / 4; ++i) {
        outputs[i / 2][2 * row + i % 2] += share * other.outputs[i / 2][2 * row + i % 2];
      }
    }
  }

  // Zero if every score of the row was minus infinity.
  __device__ float total(int row) const {
    const float half = totals[row] + __shfl_xor_sync(kWholeWarp, totals[row], 1);
    return half + __shfl_xor_sync(kWholeWarp, half, 2);
  }

  alignas(kChunkBytes) Sums outputs[kDepth / 8] = {};
  float largest[2] = {-INFINITY, -INFINITY};
  float totals[2] = {};           // Of this lane's columns.
  bool has_small_shifts = false;  // In the whole warp.

 private:
  // Weights may reach 2 to this power before what was gathered is scaled down, which is then rare.
  static constexpr float kMostGrowth = 6;

  // Up to here, scaling first saves an instruction and errs far less than rounding to 16 bits.
  static constexpr float kLargestQuickShift = 128;

  // Subtracts before it scales, since masks hold the lowest float, which scaling would overflow.
  __device__ static float weight_of(float score, float top, float scale) {
    return quick_exp2((score - (top == -INFINITY ? 0 : top)) * scale);
  }

  // Of this lane's columns.
  template <int kCount>
  __device__ static float top_of(const Sums (&scores)[kCount], int row) {
    float top = fmaxf(scores[0][2 * row], scores[0][2 * row + 1]);
#pragma unroll
    for (int i = 1; i < kCount; ++i) {
      top = fmaxf(top, fmaxf(scores[i][2 * row], scores[i][2 * row + 1]));
    }
    return top;
  }

  // Only here do the four lanes of a row compare their scores.
  __device__ void raise_rows(const float (&tops)[2], float scale) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float top = fmaxf(largest[row], tops[row]);
      top = fmaxf(top, __shfl_xor_sync(kWholeWarp, top, 1));
      raise(row, fmaxf(top, __shfl_xor_sync(kWholeWarp, top, 2)), scale);
    }
    const float shift = fmaxf(fabsf(largest[0]), fabsf(largest[1])) * scale;
    has_small_shifts = __all_sync(kWholeWarp, shift < kLargestQuickShift);
  }

  __device__ void raise(int row, float top, float scale) {
    const float shrink = weight_of(largest[row], top, scale);
    largest[row] = top;
    totals[row] *= shrink;
#pragma unroll
    for (Sums& sums : outputs) {
      sums[2 * row] *= shrink;
      sums[2 * row + 1] *= shrink;
    }
  }
};

}  // namespace tenon::cuda
