// Reading and checking the scales and zero points of quantised operators.
#pragma once

#include <span>

#include "core/model/operators/support.hpp"
#include "core/ops/quantize.hpp"

namespace tenon::core::onnx {

// The integers at input `first`, with the scale and the optional zero point that follow them.
Quantized quantized_input(const Call& call, std::size_t first);

// Undefined if it is left out, or if it is not a constant and the model is only being loaded.
inline Tensor input_at(std::span<const Tensor> inputs, std::size_t position) {
  return position < inputs.size() ? inputs[position] : Tensor();
}

// These pass a tensor that is undefined.
void require_count(std::string_view role, const Tensor& x, Size count);
// One of another rank, such as a flat one, need only have as many elements.
void require_shape(std::string_view role, const Tensor& x, const Shape& shape);
void require_one_or(std::string_view role, const Tensor& x, Size count);

// A parameter of QuantizeLinear or DequantizeLinear serves all of x, each position along the axis,
// or each block of positions. These check it, and give it the rank of x.
void check_linear_parameter(const Attributes& attributes, const Tensor& parameter, const Tensor& x);
BlockQuantized linear_parameters(const Attributes& attributes, const Quantized& x);

// Signed integers of this many bits as unsigned ones, which are 2^(bits - 1) larger.
Tensor as_unsigned(const Tensor& x, int bits);

}  // namespace tenon::core::onnx
