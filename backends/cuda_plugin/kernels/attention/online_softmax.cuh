// The online softmax of FlashAttention: a running maximum and sum for each row, with the outputs
// rescaled when the maximum grows. A lane holds parts of two rows, in the layout of Accumulators.
// The weight of a score is 2^(score * scale), where `scale` is positive.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"

namespace tenon::cuda {

// kHasFastPaths allows lazy rescaling and a fused exponent, which suit weights that are then
// rounded to 16 bits.
template <int kHeadDim, bool kHasFastPaths>
struct OnlineSoftmax {
  // Turns scores into weights in place, first rescaling the sums and outputs if the maximum has
  // grown. The scores have yet to be multiplied by `factor`, which is positive.
  template <int kCount>
  __device__ void exponentiate(Accumulators (&scores)[kCount], float scale, float factor = 1) {
    const float maxima[] = {lane_max(scores, 0) * factor, lane_max(scores, 1) * factor};
    const auto is_outgrown = [&](int row) {
      return (maxima[row] - row_max[row]) * scale > (kHasFastPaths ? kRescaleThreshold : 0);
    };
    if (__any_sync(kFullMask, is_outgrown(0) || is_outgrown(1))) rescale_rows(maxima, scale);

    const auto exponentiate_all = [&](auto weight) {
#pragma unroll
      for (int i = 0; i < 4 * kCount; ++i) {
        const int row = i % 4 / 2;
        float& score = scores[i / 4][i % 4];
        score = weight(score, row_max[row]);
        row_sum[row] += score;
      }
    };
    if (kHasFastPaths && has_small_shifts) {
      exponentiate_all([&](float score, float maximum) {
        return fast_exp2(fmaf(score, scale * factor, -maximum * scale));
      });
    } else {
      // The product is rounded as the maximum's was, or a huge score could exceed that.
      exponentiate_all([&](float score, float maximum) {
        return weight_of(__fmul_rn(score, factor), maximum, scale);
      });
    }
  }

  // Merges in the state that another warp built from other keys.
  __device__ void merge(const OnlineSoftmax& other, float scale) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      rescale(row, fmaxf(row_max[row], other.row_max[row]), scale);
      const float share = weight_of(other.row_max[row], row_max[row], scale);
      row_sum[row] += share * other.row_sum[row];
#pragma unroll
      for (int i = 0; i < kHeadDim / 4; ++i) {
        outputs[i / 2][2 * row + i % 2] += share * other.outputs[i / 2][2 * row + i % 2];
      }
    }
  }

  // The sum of a row's weights over its four lanes. Zero if every score was minus infinity.
  __device__ float total(int row) const {
    const float half = row_sum[row] + __shfl_xor_sync(kFullMask, row_sum[row], 1);
    return half + __shfl_xor_sync(kFullMask, half, 2);
  }

  alignas(kChunkBytes) Accumulators outputs[kHeadDim / 8] = {};
  float row_max[2] = {-INFINITY, -INFINITY};
  float row_sum[2] = {};          // Covers only this lane's columns.
  bool has_small_shifts = false;  // Whether the whole warp's maxima are below kLargestFusedShift.

 private:
  // Lazy rescaling: weights may reach 2 to this power before the maximum is updated, so that
  // updates are rare.
  static constexpr float kRescaleThreshold = 6;

  // While |maximum * scale| is below this, the exponent is one fused multiply-add. That saves an
  // instruction, and errs far less than rounding to 16 bits.
  static constexpr float kLargestFusedShift = 128;

  // Subtracts before it scales, since masks hold the lowest float, which scaling would overflow.
  __device__ static float weight_of(float score, float maximum, float scale) {
    return fast_exp2((score - (maximum == -INFINITY ? 0 : maximum)) * scale);
  }

  // The largest score of a row among this lane's columns.
  template <int kCount>
  __device__ static float lane_max(const Accumulators (&scores)[kCount], int row) {
    float maximum = fmaxf(scores[0][2 * row], scores[0][2 * row + 1]);
#pragma unroll
    for (int i = 1; i < kCount; ++i) {
      maximum = fmaxf(maximum, fmaxf(scores[i][2 * row], scores[i][2 * row + 1]));
    }
    return maximum;
  }

  // Updates the maxima of both rows. Only here do the four lanes of a row compare their scores.
  __device__ void rescale_rows(const float (&maxima)[2], float scale) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float maximum = fmaxf(row_max[row], maxima[row]);
      maximum = fmaxf(maximum, __shfl_xor_sync(kFullMask, maximum, 1));
      rescale(row, fmaxf(maximum, __shfl_xor_sync(kFullMask, maximum, 2)), scale);
    }
    const float shift = fmaxf(fabsf(row_max[0]), fabsf(row_max[1])) * scale;
    has_small_shifts = __all_sync(kFullMask, shift < kLargestFusedShift);
  }

  __device__ void rescale(int row, float maximum, float scale) {
    const float shrink = weight_of(row_max[row], maximum, scale);
    row_max[row] = maximum;
    row_sum[row] *= shrink;
#pragma unroll
    for (Accumulators& acc : outputs) {
      acc[2 * row] *= shrink;
      acc[2 * row + 1] *= shrink;
    }
  }
};

}  // namespace tenon::cuda
