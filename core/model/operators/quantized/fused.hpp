// The operators that take the place of quantised patterns. No file names them.
#pragma once

#include "core/model/operator.hpp"

namespace tenon::core::onnx {

// The inputs of the products. A has no parameters if it is left as floats or quantised over its own
// range, and Y has none if it is floats.
enum FusedInput {
  kFusedA,
  kFusedScaleOfA,
  kFusedZeroOfA,
  kFusedB,
  kFusedScaleOfB,
  kFusedZeroOfB,
  kFusedBias,
  kFusedScaleOfY,
  kFusedZeroOfY,
  kFusedInputCount,
};

// Flags that a pattern adds to its step's attributes.
inline constexpr std::string_view kTransposesB = "transB";
inline constexpr std::string_view kAppliesRelu = "relu";

// Products of 8-bit integers, with the attributes of a Conv for the second.
const Operator& fused_integer_matmul();
const Operator& fused_integer_conv();

// These two have the attributes of the DequantizeLinear that they absorb.

// Floats times a matrix whose parameters vary by column, or by blocks of its depth.
const Operator& fused_weight_only_matmul();
// (table, scale, zero point, indices), along the first dimension.
const Operator& fused_lookup();

}  // namespace tenon::core::onnx
