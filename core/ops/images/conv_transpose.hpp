// Transposed convolutions, as plain ones or as a product.
#pragma once

#include <cstdint>

#include "core/ops/window.hpp"

namespace tenon::core {

// The operands of conv_transpose(), checked. Along each dimension of space, tap k of input i adds
// to the output i * stride + k * dilation - pad_before.
struct TransposedConvolution {
  Tensor x;
  Tensor weight;  // [C, O / groups, window...]
  Tensor bias;    // Or undefined.
  Window window;
  Dims output_padding;
  int64_t groups;

  Size output_channels() const { return weight.size(1) * groups; }

  // The output's size along a dimension of space, less (inputs - 1) * stride.
  int64_t overhang(int dim) const {
    return window.reach(dim) + output_padding[dim] - window.pad_before[dim] - window.pad_after[dim];
  }
  Size outputs(int dim) const { return (x.size(2 + dim) - 1) * window.stride[dim] + overhang(dim); }
};

Tensor convolve_transposed(TransposedConvolution convolution);

}  // namespace tenon::core
