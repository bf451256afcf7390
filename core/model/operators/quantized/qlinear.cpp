// ONNX Runtime's operators on 8-bit tensors, other than products. Each is a float operator between
// a dequantisation and a quantisation, which the optimiser fuses with it.
#include "core/model/operators/quantized/parameters.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/normalize.hpp"

namespace tenon::core::onnx {
namespace {

// A tensor, its scale and its zero point take three inputs.
constexpr std::size_t kTriple = 3;

Tensor one_number(const Tensor& parameter) {
  require_count("the scale or zero point", parameter, 1);
  return parameter.defined() ? reshape(parameter, {}) : parameter;
}

Tensor reals_at(const Call& call, std::size_t first) {
  const Quantized x = quantized_input(call, first);
  return dequantize({x.values, one_number(x.scale), one_number(x.zero_point)});
}

// By the scale at input `scale` and the zero point after it, to the type of input `like`.
Tensor requantized(const Call& call, const Tensor& reals, std::size_t scale, std::size_t like = 0) {
  return quantize(reals, one_number(call[scale]), one_number(call.optional(scale + 1)),
                  call.shape_only(like).dtype);
}

// An operator of the default domain, with the node's attributes and x as its only input.
Tensor run_as(std::string_view type, const Call& call, const Tensor& x) {
  const bool is_channels_last = call.attributes().flag("channels_last");
  Value value = Value::computed(is_channels_last ? move_dim(x, -1, 1) : x);
  const std::array inputs{&value};
  const Tensor y = find_operator(type)->run(call.with_inputs(inputs)).front();
  return is_channels_last ? move_dim(y, 1, -1) : y;
}

Implementation unary(std::string_view type) {
  return [type](const Call& call) -> Results {
    return requantized(call, run_as(type, call, reals_at(call, 0)), kTriple);
  };
}

Implementation binary(tenon_function function) {
  return [function](const Call& call) -> Results {
    const Tensor reals = apply(function, {reals_at(call, 0), reals_at(call, kTriple)});
    return requantized(call, reals, 2 * kTriple);
  };
}

Results run_qlinear_where(const Call& call) {
  const Tensor reals = where(call[0], reals_at(call, 1), reals_at(call, 1 + kTriple));
  return requantized(call, reals, 1 + 2 * kTriple, 1);
}

// The output's scale and zero point come first.
Results run_qlinear_concat(const Call& call) {
  constexpr std::size_t kFirstPart = 2;
  std::vector<Tensor> parts{requantized(call, reals_at(call, kFirstPart), 0, kFirstPart)};
  for (std::size_t first = kFirstPart + kTriple; first < call.input_count(); first += kTriple) {
    parts.push_back(requantized(call, reals_at(call, first), 0, kFirstPart));
  }
  return cat(parts, call.attributes().integer("axis"));
}

Results run_qlinear_reduce_mean(const Call& call) {
  const Attributes& attributes = call.attributes();
  const Tensor means = reduce(TENON_REDUCE_MEAN, reals_at(call, 0), attributes.dims("axes"),
                              attributes.flag("keepdims", true));
  return requantized(call, means, kTriple);
}

// ONNX Runtime multiplies the shares by a whole number of steps.
Results run_qlinear_softmax(const Call& call) {
  constexpr int64_t kFirstOpsetOfOneAxis = 13;
  const Tensor x = reals_at(call, 0);
  const bool flattens = call.attributes().integer("opset") < kFirstOpsetOfOneAxis;
  const int axis = axis_of(call, x.rank(), flattens ? 1 : -1);
  const Tensor shares =
      flattens ? reshape(softmax(as_matrix(x, axis), 1), x.shape) : softmax(x, axis);
  const Tensor steps = apply(TENON_FN_FLOOR, {1 / one_number(call[kTriple])});
  return quantize(shares * steps, {}, one_number(call.optional(kTriple + 1)),
                  call.shape_only(0).dtype);
}

Results run_nhwc_max_pool(const Call& call) {
  return move_dim(run_as("MaxPool", call, move_dim(call[0], -1, 1)), 1, -1);
}

Operator row(std::string_view name, Implementation run,
             std::vector<std::string_view> attributes = {}) {
  return {.name = name,
          .run = std::move(run),
          .limits = {only_attributes(std::move(attributes)), known_auto_pad()}};
}

}  // namespace

Operators qlinear_operators() {
  return {
      row("com.microsoft.NhwcMaxPool", run_nhwc_max_pool,
          {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"}),
      row("com.microsoft.QLinearAdd", binary(TENON_FN_ADD)),
      row("com.microsoft.QLinearAveragePool", unary("AveragePool"),
          {"auto_pad", "ceil_mode", "channels_last", "count_include_pad", "kernel_shape", "pads",
           "strides"}),
      row("com.microsoft.QLinearConcat", run_qlinear_concat, {"axis"}),
      row("com.microsoft.QLinearGlobalAveragePool", unary("GlobalAveragePool"), {"channels_last"}),
      row("com.microsoft.QLinearLeakyRelu", unary("LeakyRelu"), {"alpha"}),
      row("com.microsoft.QLinearMul", binary(TENON_FN_MUL)),
      row("com.microsoft.QLinearReduceMean", run_qlinear_reduce_mean, {"axes", "keepdims"}),
      row("com.microsoft.QLinearSigmoid", unary("Sigmoid")),
      row("com.microsoft.QLinearSoftmax", run_qlinear_softmax, {"axis", "opset"}),
      row("com.microsoft.QLinearWhere", run_qlinear_where),
  };
}

}  // namespace tenon::core::onnx
