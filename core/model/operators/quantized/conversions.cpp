// The operators between reals and the integers that stand for them.
#include "core/model/operators/quantized/parameters.hpp"

namespace tenon::core::onnx {
namespace {

void check_linear_sizes(const Attributes& attributes, std::span<const Tensor> inputs, int) {
  check_linear_parameter(attributes, input_at(inputs, 1), input_at(inputs, 0));
  check_linear_parameter(attributes, input_at(inputs, 2), input_at(inputs, 0));
}

Results run_quantize_linear(const Call& call) {
  const BlockQuantized x = linear_parameters(call.attributes(), quantized_input(call, 0));
  const DType precision = type_of(call, "precision", x.scale.dtype);
  const DType dtype = call.has(2) ? x.zero_point.dtype : type_of(call, "output_dtype", TENON_UINT8);
  return quantize(to(x.values, precision), to(spread_over_blocks(x.scale, x), precision),
                  spread_over_blocks(x.zero_point, x), dtype);
}

Results run_dequantize_linear(const Call& call) {
  const BlockQuantized x = linear_parameters(call.attributes(), quantized_input(call, 0));
  return to(dequantize_blocks(x), type_of(call, "output_dtype", x.scale.dtype));
}

Results run_dynamic_quantize_linear(const Call& call) {
  const auto [values, scale, zero_point] = quantize_dynamically(call[0]);
  return {values, scale, zero_point};
}

}  // namespace

Operators quantization_operators() {
  return {
      {.name = "DequantizeLinear",
       .since = 10,
       .run = run_dequantize_linear,
       .packed = {0, 2},
       .limits = {type_in("output_dtype")},
       .check_sizes = check_linear_sizes},
      {"DynamicQuantizeLinear", 11, run_dynamic_quantize_linear},
      {.name = "QuantizeLinear",
       .since = 10,
       .run = run_quantize_linear,
       .limits = {type_in("output_dtype")},
       .check_sizes = check_linear_sizes},
      {.name = "com.microsoft.DequantizeLinear",
       .run = run_dequantize_linear,
       .packed = {0, 2},
       .limits = {only_attributes({"axis"})},
       .check_sizes = check_linear_sizes},
      {.name = "com.microsoft.QuantizeLinear",
       .run = run_quantize_linear,
       .limits = {only_attributes({"axis"})},
       .check_sizes = check_linear_sizes},
  };
}

}  // namespace tenon::core::onnx
