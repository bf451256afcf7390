// Turns packed block weights into floats for the ordinary GEMM. That pays for many rows, and it is
// how tables of levels are served.
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/quantized/blocks.hpp"

namespace tenon::cuda {
namespace {

// Those of the lane's two columns.
__device__ float2 values_of_block(const Elements& values, int64_t block) {
  const int64_t pair = block * (kStripColumns / 2) + lane_index() / 4;
  if (values.dtype == TENON_FLOAT32) return element<float2>(values, pair);
  const uint32_t bits = element<uint32_t>(values, pair);
  return values.dtype == TENON_FLOAT16 ? unpack_pair<__half>(bits)
                                       : unpack_pair<__nv_bfloat16>(bits);
}

// What a lane has of one step.
struct LaneStep {
  uint32_t words[2];
  float2 scales, zeros;
};

__device__ LaneStep load_step(const BlockWeights& weights, int64_t strip, int step) {
  const int64_t block = strip * weights.blocks + weights.steps_per_block.divide(step).quotient;
  const char* const codes =
      weights.codes + strip * weights.strip_bytes + int64_t{step} * step_bytes(weights.bits);
  const auto* const words =
      reinterpret_cast<const uint32_t*>(codes) + lane_index() * words_per_lane(weights.bits);
  const float middle = 1 << (weights.bits - 1);
  return {{words[0], words[words_per_lane(weights.bits) - 1]},
          values_of_block(weights.scales, block),
          weights.zeros.data != nullptr ? values_of_block(weights.zeros, block)
                                        : float2{middle, middle}};
}

template <class Element>
__global__ void __launch_bounds__(kBlockSize)
    dequantize(const __grid_constant__ DequantizeParams p) {
  grid_dependency_sync();
  const auto [own_strip, slab] = p.slabs.divide(thread_index() / kWarpSize);
  if (own_strip >= p.strips) return;
  const int first_step = slab * kSlabSteps;
  LaneStep steps[kSlabSteps];
#pragma unroll
  for (int s = 0; s < kSlabSteps; ++s) {
    steps[s] = load_step(p.weights, p.first_strip + own_strip, min(first_step + s, p.steps - 1));
  }

  // Lane l holds level l, which a shuffle looks up.
  const bool has_levels = p.levels.data != nullptr;
  const float level = has_levels ? element<float>(p.levels, lane_index() % 16 * p.levels.step) : 0;
  const int bits = p.weights.bits;
  Element* const target = static_cast<Element*>(p.target) +
                          (own_strip * kStripColumns + lane_index() / 4) * p.pitch +
                          first_step * kStepDepth + lane_index() % 4 * kQuad;
#pragma unroll
  for (int s = 0; s < kSlabSteps; ++s) {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const float zero = lower == 0 ? steps[s].zeros.x : steps[s].zeros.y;
      const float scale = lower == 0 ? steps[s].scales.x : steps[s].scales.y;
      Quad<float> weights;
#pragma unroll
      for (int k = 0; k < kQuad; ++k) {
        const int shift = place_of_register(k / 2 * 2 + lower, bits).shift + k % 2 * 16;
        const int code = steps[s].words[k / 2] >> shift & ((1 << bits) - 1);
        weights[k] = (has_levels ? __shfl_sync(kFullMask, level, code) : code - zero) * scale;
      }
      store_quad(target + lower * 8 * p.pitch + s * kStepDepth, weights);
    }
  }
}

}  // namespace

Kernel dequantize_kernel(tenon_dtype dtype) {
  return for_float_type(dtype, [](auto value) { return address_of(dequantize<decltype(value)>); });
}

}  // namespace tenon::cuda
