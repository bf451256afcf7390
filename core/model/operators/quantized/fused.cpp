#include "core/model/operators/quantized/fused.hpp"

#include <climits>

#include "core/model/operators/quantized/parameters.hpp"
#include "core/model/operators/quantized/tables.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/block_matmul.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/quantized.hpp"

namespace tenon::core::onnx {
namespace {

Quantized left_operand(const Call& call) {
  const Tensor x = call[kFusedA];
  return {x.element_size() == 1 ? x : to(x, TENON_FLOAT32), call.optional(kFusedScaleOfA),
          call.optional(kFusedZeroOfA)};
}

Tensor bias_of(const Call& call) {
  return call.has(kFusedBias) ? flatten(call[kFusedBias]) : Tensor();
}

Rescaling rescaling_of(const Call& call) {
  Rescaling rescaling{.bias = bias_of(call),
                      .scale = call.optional(kFusedScaleOfY),
                      .zero_point = call.optional(kFusedZeroOfY)};
  if (call.has(kFusedZeroOfY)) rescaling.dtype = rescaling.zero_point.dtype;
  if (call.attributes().flag(kAppliesRelu)) rescaling.epilogue.activation = TENON_ACTIVATION_RELU;
  return rescaling;
}

Results run_integer_matmul(const Call& call) {
  Quantized b = quantized_input(call, kFusedB);
  if (call.attributes().flag(kTransposesB)) b.values = transpose(b.values, 0, 1);
  return quantized_matmul(left_operand(call), b, rescaling_of(call));
}

Results run_integer_conv(const Call& call) {
  const Quantized x = left_operand(call);
  const Quantized weight = quantized_input(call, kFusedB);
  return convolve_integers(call, x, weight, rescaling_of(call));
}

// `weight` is [columns, depth].
BlockWeights as_block_weights(const BlockQuantized& weight, int bits) {
  constexpr int64_t kBlockOfAUniformColumn = 128;
  const int64_t block_size = weight.scale.size(1) > 1 ? weight.block_size : kBlockOfAUniformColumn;
  const Size depth = weight.values.size(1);
  const Shape by_blocks{weight.values.size(0), ceil_div(depth, block_size)};
  const Tensor codes =
      pad(as_unsigned(weight.values, bits), {0, 0}, {0, by_blocks[1] * block_size - depth}, 0);
  BlockWeights result{.codes = pack_codes(view(codes, by_blocks + Shape{block_size}), bits),
                      .scales = expand(weight.scale, by_blocks),
                      .bits = bits,
                      .block_size = static_cast<int>(block_size)};
  if (weight.zero_point.defined()) {
    result.zeros = expand(to(as_unsigned(weight.zero_point, bits), weight.scale.dtype), by_blocks);
  } else if (is_unsigned(weight.values.dtype)) {
    result.zeros = expand(full({}, 0, weight.scale.dtype, codes.device()), by_blocks);
  }
  return result;
}

Results run_weight_only_matmul(const Call& call) {
  BlockQuantized weight = linear_parameters(call.attributes(), quantized_input(call, kFusedB));
  if (!call.attributes().flag(kTransposesB)) {
    for (Tensor* tensor : {&weight.values, &weight.scale, &weight.zero_point}) {
      if (tensor->defined()) *tensor = transpose(*tensor, 0, 1);
    }
  }
  const Tensor x = call[kFusedA];
  check_matmul_shapes("matmul", x, transpose(weight.values, 0, 1));
  const int bits = call.packed_bits() > 0 ? 4 : CHAR_BIT;
  return block_matmul(x, as_block_weights(weight, bits), bias_of(call), /*allows_int8=*/false);
}

Results run_lookup(const Call& call) {
  const BlockQuantized table = linear_parameters(call.attributes(), quantized_input(call, 0));
  const Packing packing{call.packed_bits() > 0 ? call.packed_bits() : CHAR_BIT, false};
  return to(look_up_quantized(table, packing, 0, call[3]),
            type_of(call, "output_dtype", table.scale.dtype));
}

// Never destroyed, since models may outlive main.
template <Results (*run)(const Call&)>
const Operator& fused_operator() {
  static const auto* const instance = new Operator{.name = "Fused", .run = run};
  return *instance;
}

}  // namespace

const Operator& fused_integer_matmul() {
  return fused_operator<run_integer_matmul>();
}

const Operator& fused_integer_conv() {
  return fused_operator<run_integer_conv>();
}

const Operator& fused_weight_only_matmul() {
  return fused_operator<run_weight_only_matmul>();
}

const Operator& fused_lookup() {
  return fused_operator<run_lookup>();
}

}  // namespace tenon::core::onnx
