// The patterns that quantisers write around products and lookups.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/model/idioms/idioms.hpp"
#include "core/model/operators/quantized/fused.hpp"
#include "core/ops/block_matmul.hpp"
#include "core/ops/quantized.hpp"

namespace tenon::core::onnx {
namespace {

bool has_eight_bits(const Tensor& x) {
  return x.defined() && is_byte_integer(x.dtype);
}

bool is_one_number(const Tensor& x) {
  return x.defined() && x.rank() <= 1 && x.numel() == 1;
}

// A QuantizeLinear or a DequantizeLinear, with those of its inputs that are constants.
struct Conversion {
  Conversion(const StepRewriter& rewriter, Step& own)
      : step(&own),
        values(rewriter.constant(input_of(own, 0))),
        scale(rewriter.constant(input_of(own, 1))),
        zero_point(rewriter.constant(input_of(own, 2))) {}

  const Attributes& attributes() const { return step->node.attributes; }
  int axis() const { return wrap_dim("axis", attributes().integer("axis", 1), values.rank()); }
  int64_t block_size() const { return attributes().integer("block_size", 0); }

  bool has_constant_parameters() const {
    const bool has_like_zero = input_of(*step, 2) == kNoValue ||
                               (zero_point.defined() && zero_point.numel() == scale.numel());
    return scale.defined() && has_like_zero && !attributes().has("precision");
  }

  bool is_in_float32() const {
    const ElementType type{attributes().integer("output_dtype", 0)};
    const bool has_other_reals = is_floating(type.dtype()) && type.dtype() != TENON_FLOAT32;
    return has_constant_parameters() && scale.dtype == TENON_FLOAT32 && !has_other_reals;
  }

  // Whether it is between float32 and 8 bits, with one scale for the whole tensor.
  bool suits_activations() const {
    return is_in_float32() && is_one_number(scale) && is_one_number(zero_point) &&
           has_eight_bits(zero_point) && step->packed_bits == 0;
  }

  bool varies_only_along(int dim) const {
    return is_one_number(scale) || (block_size() == 0 && scale.rank() == 1 && axis() == dim);
  }

  void put_inputs(std::vector<ValueId>& inputs, std::size_t first) const {
    for (std::size_t i = 0; i < 3; ++i) {
      inputs[first + i] = input_of(*step, i);
    }
  }

  Step* step;
  Tensor values;
  Tensor scale;
  Tensor zero_point;
};

std::optional<Conversion> conversion_at(const StepRewriter& rewriter, Step* step) {
  return step ? std::optional(Conversion(rewriter, *step)) : std::nullopt;
}

std::optional<Conversion> dequantizer_of(const StepRewriter& rewriter, ValueId value) {
  return conversion_at(rewriter, rewriter.maker(value, "DequantizeLinear"));
}

// Training with quantisation leaves the float weights in the file, and quantises them in the graph.
// `values` then has only the shape and type.
std::optional<Conversion> quantized_weight(const StepRewriter& rewriter, ValueId value) {
  std::optional<Conversion> weight = dequantizer_of(rewriter, value);
  if (!weight || !weight->has_constant_parameters()) return std::nullopt;
  if (const Step* quantizer = rewriter.maker(input_of(*weight->step, 0), "QuantizeLinear")) {
    weight->values = rewriter.constant(input_of(*quantizer, 0));
    weight->values.dtype = rewriter.constant(input_of(*quantizer, 2)).dtype;
  }
  return has_eight_bits(weight->values) && weight->values.numel() > 0 ? weight : std::nullopt;
}

// A MatMul, a Gemm or a Conv whose right factor is a dequantised weight.
struct Product {
  Conversion weight;
  bool is_conv = false;
  bool is_transposed = false;

  int channel_dim() const { return is_conv || is_transposed ? 0 : 1; }
};

// Whether a Gemm adds at most a row to its product.
bool is_plain_gemm(const StepRewriter& rewriter, const Step& gemm, Size columns) {
  const Attributes& attributes = gemm.node.attributes;
  if (attributes.flag("transA") || attributes.real("alpha", 1) != 1) return false;
  if (input_of(gemm, 2) == kNoValue) return true;
  const auto dequantizer = dequantizer_of(rewriter, gemm.inputs[2]);
  const Tensor bias = dequantizer ? dequantizer->values : rewriter.constant(gemm.inputs[2]);
  return attributes.real("beta", 1) == 1 && bias.defined() &&
         (bias.shape == Shape{columns} || bias.shape == Shape{1, columns});
}

std::optional<Product> match_product(const StepRewriter& rewriter, const Step& step) {
  const bool is_conv = is_operator(step, "Conv");
  const bool is_gemm = is_operator(step, "Gemm");
  if (!is_conv && !is_gemm && !is_operator(step, "MatMul")) return std::nullopt;

  ValueId right = input_of(step, 1);
  bool is_transposed = is_gemm && step.node.attributes.flag("transB");
  const Step* transpose = is_conv ? nullptr : rewriter.maker(right, "Transpose");
  if (transpose && transpose->node.attributes.dims("perm") != Dims{0, 1}) {
    right = input_of(*transpose, 0);
    is_transposed = !is_transposed;
  }
  const std::optional<Conversion> weight = quantized_weight(rewriter, right);
  if (!weight || (!is_conv && weight->values.rank() != 2)) return std::nullopt;
  const Product product{*weight, is_conv, is_transposed};
  if (is_gemm && !is_plain_gemm(rewriter, step, weight->values.size(product.channel_dim()))) {
    return std::nullopt;
  }
  return product;
}

std::vector<ValueId> product_inputs(const Step& step, const Product& product) {
  std::vector<ValueId> inputs(kFusedInputCount, kNoValue);
  inputs[kFusedA] = input_of(step, 0);
  product.weight.put_inputs(inputs, kFusedB);
  if (!is_operator(step, "MatMul")) inputs[kFusedBias] = input_of(step, 2);
  return inputs;
}

// A product quantises its own input, unless others need the integers too.
ValueId integers_or_reals(const StepRewriter& rewriter, const Step& product,
                          const Conversion& left) {
  const ValueId integers = input_of(*left.step, 0);
  const auto quantizer = conversion_at(rewriter, rewriter.maker(integers, "QuantizeLinear"));
  const bool is_private = rewriter.only_reader(integers, "DequantizeLinear") &&
                          rewriter.only_reader(product.inputs[0], product.op->name);
  if (!quantizer || !is_private) return integers;
  const auto is_shared = [&](std::size_t input) {
    return input_of(*quantizer->step, input) == input_of(*left.step, input);
  };
  const bool is_inverse = quantizer->suits_activations() && is_shared(1) && is_shared(2);
  return is_inverse ? input_of(*quantizer->step, 0) : integers;
}

// Dequantised activations times a dequantised weight, perhaps with a Relu and a QuantizeLinear
// after.
bool try_static_product(StepRewriter& rewriter, Step& step, const Product& product) {
  const std::optional<Conversion> left = dequantizer_of(rewriter, input_of(step, 0));
  const Conversion& weight = product.weight;
  if (!left || !left->suits_activations() || weight.step->packed_bits > 0) return false;
  if (!weight.is_in_float32() || !weight.varies_only_along(product.channel_dim())) return false;

  std::vector<ValueId> inputs = product_inputs(step, product);
  left->put_inputs(inputs, kFusedA);
  inputs[kFusedA] = integers_or_reals(rewriter, step, *left);

  const Step* relu = rewriter.only_reader(step.outputs.front(), "Relu");
  const ValueId reals = (relu ? relu : &step)->outputs.front();
  auto result = conversion_at(rewriter, rewriter.only_reader(reals, "QuantizeLinear"));
  if (result && !result->suits_activations()) result.reset();
  if (result) {
    inputs[kFusedScaleOfY] = result->step->inputs[1];
    inputs[kFusedZeroOfY] = result->step->inputs[2];
  }
  step.node.attributes.set(kAppliesRelu, result && relu);
  step.node.attributes.set(kTransposesB, product.is_transposed);
  rewriter.replace(step, product.is_conv ? fused_integer_conv() : fused_integer_matmul(), inputs);
  if (result) rewriter.take_output(step, *result->step);
  return true;
}

void absorb_dequantizer(Step& step, const Conversion& dequantizer) {
  step.node.attributes = dequantizer.attributes();
  step.packed_bits = dequantizer.step->packed_bits;
}

void try_weight_only_product(StepRewriter& rewriter, Step& step, const Product& product) {
  const Conversion& weight = product.weight;
  if (product.is_conv || weight.attributes().has("output_dtype")) return;
  const bool has_blocks = weight.block_size() > 0 && weight.block_size() % kBlockSizeUnit == 0 &&
                          weight.axis() != product.channel_dim();
  if (!has_blocks && !weight.varies_only_along(product.channel_dim())) return;
  std::vector<ValueId> inputs = product_inputs(step, product);
  absorb_dequantizer(step, weight);
  step.node.attributes.set(kTransposesB, product.is_transposed);
  rewriter.replace(step, fused_weight_only_matmul(), std::move(inputs));
}

void try_lookup(StepRewriter& rewriter, Step& gather) {
  const std::optional<Conversion> table = quantized_weight(rewriter, input_of(gather, 0));
  if (!table || table->values.rank() == 0 || gather.node.attributes.integer("axis", 0) != 0) return;
  std::vector<ValueId> inputs(4, input_of(gather, 1));
  table->put_inputs(inputs, 0);
  absorb_dequantizer(gather, *table);
  rewriter.replace(gather, fused_lookup(), std::move(inputs));
}

// The other input of a step that has two.
ValueId partner_of(const Step& step, ValueId input) {
  if (step.inputs.size() != 2 || std::ranges::count(step.inputs, input) != 1) return kNoValue;
  return step.inputs[step.inputs[0] == input ? 1 : 0];
}

// (q, scale, zero) = DynamicQuantizeLinear(x), then Cast(product(q, w, zero)) * (scale * w_scale).
void try_dynamic_product(StepRewriter& rewriter, Step& step, bool is_conv) {
  const Step* quantizer = rewriter.maker(input_of(step, 0), "DynamicQuantizeLinear");
  const Step* cast = rewriter.only_reader(step.outputs.front(), "Cast");
  Step* const rescale = cast ? rewriter.only_reader(cast->outputs.front(), "Mul") : nullptr;
  if (!quantizer || !rescale || quantizer->outputs.size() != 3) return;
  if (step.inputs[0] != quantizer->outputs[0] || input_of(step, 2) != quantizer->outputs[2]) return;
  if (input_of(step, 2) == kNoValue) return;

  const Step* scales = rewriter.maker(partner_of(*rescale, cast->outputs.front()), "Mul");
  const ValueId weight_scale = scales ? partner_of(*scales, quantizer->outputs[1]) : kNoValue;
  const Tensor scale = rewriter.constant(weight_scale);
  const Tensor weight = rewriter.constant(input_of(step, 1));
  if (!scale.defined() || scale.dtype != TENON_FLOAT32 || weight.rank() < 2) return;
  const bool is_by_column = !is_conv && scale.shape == Shape{weight.size(-1)};
  const DType cast_type = ElementType{cast->node.attributes.integer("to")}.dtype();
  if (cast_type != TENON_FLOAT32 || !(is_one_number(scale) || is_by_column)) return;

  std::vector<ValueId> inputs(kFusedInputCount, kNoValue);
  inputs[kFusedA] = input_of(*quantizer, 0);
  inputs[kFusedB] = step.inputs[1];
  inputs[kFusedScaleOfB] = weight_scale;
  inputs[kFusedZeroOfB] = input_of(step, 3);
  rewriter.replace(step, is_conv ? fused_integer_conv() : fused_integer_matmul(), inputs);
  rewriter.take_output(step, *rescale);
}

}  // namespace

void recognize_quantized(StepRewriter& rewriter, Step& step) {
  if (step.outputs.size() != 1 || step.outputs.front() == kNoValue) return;
  if (is_operator(step, "MatMulInteger") || is_operator(step, "ConvInteger")) {
    try_dynamic_product(rewriter, step, is_operator(step, "ConvInteger"));
  } else if (is_operator(step, "Gather")) {
    try_lookup(rewriter, step);
  } else if (const std::optional<Product> product = match_product(rewriter, step)) {
    if (!try_static_product(rewriter, step, *product))
      try_weight_only_product(rewriter, step, *product);
  }
}

}  // namespace tenon::core::onnx
