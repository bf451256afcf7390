// Matmuls and convolutions of 8-bit integers.
#include "core/model/operators/quantized/parameters.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/quantized.hpp"

namespace tenon::core::onnx {
namespace {

// The inputs of QLinearMatMul and QLinearConv. QGemm has its bias before the output's scale.
enum { kA, kScaleOfA, kZeroOfA, kB, kScaleOfB, kZeroOfB, kScaleOfY, kZeroOfY, kIntegerBias };

// Where a weight is among a node's inputs, and what has an element for each of its channels.
struct WeightInputs {
  std::size_t weight;
  std::initializer_list<std::size_t> parameters;
};

void check_channels(std::span<const Tensor> inputs, const WeightInputs& positions,
                    int channel_dim) {
  const Tensor weight = input_at(inputs, positions.weight);
  const bool is_batch_of_matrices = channel_dim == -1 && weight.rank() > 2;
  if (weight.rank() < 2 || is_batch_of_matrices) return;
  for (const std::size_t position : positions.parameters) {
    require_one_or("the scale, zero point or bias", input_at(inputs, position),
                   weight.size(channel_dim));
  }
}

// The core's products would quantise floats.
const Quantized& require_integers(const Quantized& x) {
  if (!is_integer(x.values.dtype)) refuse("8-bit integers are wanted, not ", x.values);
  return x;
}

Quantized unscaled_input(const Call& call, std::size_t values, std::size_t zero_point) {
  return require_integers({call[values], {}, call.optional(zero_point)});
}

Results run_conv_integer(const Call& call) {
  return convolve_integers(call, unscaled_input(call, 0, 2), unscaled_input(call, 1, 3),
                           {TENON_INT32});
}

Results run_matmul_integer(const Call& call) {
  return quantized_matmul(unscaled_input(call, 0, 2), unscaled_input(call, 1, 3), {TENON_INT32});
}

// The operands of a product from integers to integers. Where it can, the right factor's scale takes
// in the other two, so that the sums are rounded as ONNX's reference rounds them.
struct Requantized {
  explicit Requantized(const Call& call)
      : a(require_integers(quantized_input(call, kA))),
        b(quantized_input(call, kB)),
        rescaling{.scale = call[kScaleOfY], .zero_point = call.optional(kZeroOfY)} {
    rescaling.dtype = call.has(kZeroOfY) ? rescaling.zero_point.dtype : a.values.dtype;
    if (a.scale.numel() != 1 || rescaling.scale.numel() != 1) return;
    const auto take = [](Tensor& scale) { return at_least_float32(std::exchange(scale, {})); };
    b.scale = reshape(take(a.scale), {}) * take(b.scale) / reshape(take(rescaling.scale), {});
  }

  Quantized a;
  Quantized b;
  Rescaling rescaling;
};

Results run_qlinear_conv(const Call& call) {
  Requantized product(call);
  product.rescaling.offset = call.optional(kIntegerBias);
  const bool is_channels_last = call.attributes().flag("channels_last");
  if (is_channels_last) product.a.values = move_dim(product.a.values, -1, 1);
  const Tensor y = convolve_integers(call, product.a, product.b, product.rescaling);
  return is_channels_last ? move_dim(y, 1, -1) : y;
}

Results run_qlinear_matmul(const Call& call) {
  const Requantized product(call);
  return quantized_matmul(product.a, product.b, product.rescaling);
}

Results run_qgemm(const Call& call) {
  enum { kOffset = kZeroOfB + 1, kResultScale, kResultZero };
  const Attributes& attributes = call.attributes();
  const auto factor = [&](std::size_t input, std::string_view is_transposed) {
    Quantized x = require_integers(quantized_input(call, input));
    x.values = with_rank(call, input, 2);
    if (attributes.flag(is_transposed)) x.values = transpose(x.values, 0, 1);
    return x;
  };
  Quantized a = factor(kA, "transA");
  a.scale = a.scale * attributes.real("alpha", 1);
  Rescaling rescaling{.offset = call.optional(kOffset)};
  if (call.has(kResultScale)) {
    rescaling.scale = call[kResultScale];
    rescaling.zero_point = call.optional(kResultZero);
    rescaling.dtype = call.has(kResultZero) ? rescaling.zero_point.dtype : a.values.dtype;
  }
  return quantized_matmul(a, factor(kB, "transB"), rescaling);
}

Results run_matmul_integer_to_float(const Call& call) {
  const Quantized a = require_integers({call[0], call[2], call.optional(4)});
  const Quantized b{call[1], call[3], call.optional(5)};
  return to(quantized_matmul(a, b, {.bias = call.optional(6)}), b.scale.dtype);
}

Results run_dynamic_quantize_matmul(const Call& call) {
  const Tensor x = require_floats(call[0]);
  const Quantized b{call[1], call[2], call.optional(3)};
  return to(quantized_matmul({x}, b, {.bias = call.optional(4)}), x.dtype);
}

void check_conv_integer(const Attributes&, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {1, {3}}, 0);
}

void check_matmul_integer(const Attributes&, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {1, {3}}, -1);
}

void check_qlinear_conv(const Attributes&, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {kB, {kScaleOfB, kZeroOfB, kIntegerBias}}, 0);
}

void check_qlinear_matmul(const Attributes& attributes, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {kB, {kScaleOfB, kZeroOfB}}, attributes.flag("transB") ? 0 : -1);
}

void check_matmul_integer_to_float(const Attributes&, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {1, {3, 5, 6}}, -1);
}

void check_dynamic_quantize_matmul(const Attributes&, std::span<const Tensor> inputs, int) {
  check_channels(inputs, {1, {2, 3, 4}}, -1);
}

}  // namespace

Operators integer_product_operators() {
  return {
      {.name = "ConvInteger",
       .since = 10,
       .run = run_conv_integer,
       .limits = {known_auto_pad()},
       .check_sizes = check_conv_integer},
      {.name = "MatMulInteger",
       .since = 10,
       .run = run_matmul_integer,
       .check_sizes = check_matmul_integer},
      {.name = "QLinearConv",
       .since = 10,
       .run = run_qlinear_conv,
       .limits = {known_auto_pad()},
       .check_sizes = check_qlinear_conv},
      {.name = "QLinearMatMul",
       .since = 10,
       .run = run_qlinear_matmul,
       .check_sizes = check_qlinear_matmul},
      {.name = "com.microsoft.DynamicQuantizeMatMul",
       .run = run_dynamic_quantize_matmul,
       .limits = {only_attributes({}), no_inputs_from(5)},
       .check_sizes = check_dynamic_quantize_matmul},
      {.name = "com.microsoft.MatMulIntegerToFloat",
       .run = run_matmul_integer_to_float,
       .limits = {only_attributes({}), no_inputs_from(7)},
       .check_sizes = check_matmul_integer_to_float},
      {.name = "com.microsoft.QGemm",
       .run = run_qgemm,
       .limits = {only_attributes({"alpha", "transA", "transB"}), no_inputs_from(9)},
       .check_sizes = check_qlinear_matmul},
      {.name = "com.microsoft.QLinearConv",
       .run = run_qlinear_conv,
       .limits = {known_auto_pad(), only_attributes({"auto_pad", "channels_last", "dilations",
                                                     "group", "kernel_shape", "pads", "strides"})},
       .check_sizes = check_qlinear_conv},
  };
}

}  // namespace tenon::core::onnx
