// The epilogue of a GEMM or convolution: bias, residual and activation.
//
// The fast activations are for the sums of 16-bit factors. Each is within 3e-7 |x| of the exact
// one, which is far inside the rounding of the factors, at a third of the cost.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

// The exact epilogue for one element. Integer sums have none.
template <class T>
__device__ T apply_epilogue(T sum, const Elements& bias, int64_t bias_offset,
                            const Elements& residual, int64_t residual_offset,
                            const tenon_epilogue& epilogue) {
  if constexpr (std::is_floating_point_v<T>) {
    if (bias.data != nullptr) sum += load<T>(bias, bias_offset);
    if (residual.data != nullptr) sum += load<T>(residual, residual_offset);
    return backend::activate(sum, epilogue);
  } else {
    return sum;
  }
}

// GELU is relu(x) - |x| tail(|x|), and the polynomial is a minimax fit to the logarithm of that
// tail of the normal distribution.
__device__ inline float fast_gelu(float x) {
  constexpr float kEndOfTail = 16;
  const float distance = fminf(fabsf(x), kEndOfTail);
  float log_tail = -0.000520458374F;
  for (const float coefficient :
       {0.00739751003F, -0.0525612365F, -0.459254683F, -1.15109136F, -1.0F}) {
    log_tail = log_tail * distance + coefficient;
  }
  return max_nan(x, 0) - distance * fast_exp2(log_tail);
}

// x sigmoid(x (linear + cubic x^2)), which is SiLU or the tanh form of GELU.
__device__ inline float fast_gate(float x, float linear, float cubic) {
  const float slope = cubic == 0 ? linear : linear + cubic * x * x;
  return backend::gate(x, fast_sigmoid(slope * x));
}

// Calls `use` with the epilogue's activation as a function of one float. Does nothing if there is
// none.
template <class Use>
__device__ void with_fast_activation(const tenon_epilogue& epilogue, Use use) {
  const tenon_activation activation = epilogue.activation;
  if (activation == TENON_ACTIVATION_NONE) return;
  if (activation == TENON_ACTIVATION_RELU) {
    use([](float x) { return max_nan(x, 0); });
  } else if (activation == TENON_ACTIVATION_GELU) {
    use([](float x) { return fast_gelu(x); });
  } else if (activation == TENON_ACTIVATION_CLAMP) {
    const float low = epilogue.low;
    const float high = epilogue.high;
    use([=](float x) { return -max_nan(-max_nan(x, low), -high); });
  } else if (activation == TENON_ACTIVATION_HARD_SWISH) {
    use([](float x) { return backend::hard_swish(x); });
  } else if (activation == TENON_ACTIVATION_LEAKY_RELU) {
    const float slope = epilogue.low;
    use([=](float x) { return backend::leaky_relu(x, slope); });
  } else {
    const float linear = activation == TENON_ACTIVATION_SILU ? 1 : backend::kGeluLinear;
    const float cubic = activation == TENON_ACTIVATION_SILU ? 0 : backend::kGeluCubic;
    use([=](float x) { return fast_gate(x, linear, cubic); });
  }
}

}  // namespace tenon::cuda
