// Products with a transposition, a scale or an activation folded in.
#include <algorithm>

#include "core/model/operators/microsoft/family.hpp"
#include "core/model/operators/named_activations.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

// Those that a recurrent layer cannot name. Selu's second parameter is its gamma.
constexpr ActivationKind kMoreActivations[] = {
    {"Clip", -kInfinity, kInfinity,
     [](Expression x, double low, double high) { return min(max(x, low), high); }},
    {"HardSwish",
     {},
     {},
     [](Expression x, double, double) { return x * min(max(x / 6 + 0.5, 0), 1); }},
    {"ParametricSoftplus", 1, 1,
     [](Expression x, double a, double b) { return a * compute(TENON_OP_SOFTPLUS, b * x); }},
    {"Selu", 1.67326319217681884765625, 1.05070102214813232421875,
     [](Expression x, double alpha, double gamma) {
       return gamma * choose(x > 0, x, alpha * compute(TENON_OP_EXPM1, x));
     }},
};

// Null if the node names none, or one that is unknown.
const ActivationKind* fused_activation(const Attributes& attributes) {
  const std::string name = attributes.text("activation", "");
  const auto* found = std::ranges::find(kMoreActivations, name, &ActivationKind::name);
  return found == std::end(kMoreActivations) ? find_activation(name) : found;
}

std::string unknown_fused_activation(const NodeProto& node) {
  const std::string name = node.attributes.text("activation", "");
  return name.empty() || fused_activation(node.attributes) ? "" : concat("activation '", name, "'");
}

Tensor activate(const Tensor& x, const ActivationKind& kind, double alpha, double beta) {
  return map_floats(x, [&](Expression value) { return kind.formula(value, alpha, beta); });
}

Results run_fused_matmul(const Call& call) {
  const Attributes& attributes = call.attributes();
  const auto factor = [&](std::size_t input, std::string_view batch_flag, std::string_view flag) {
    Tensor x = require_floats(call[input]);
    if (attributes.flag(batch_flag)) x = move_dim(with_least_rank(call, input, 3), 0, -2);
    return attributes.flag(flag) && x.rank() >= 2 ? transpose(x, -2, -1) : x;
  };
  const Tensor y = matmul(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB"));
  const double alpha = attributes.real("alpha", 1);
  return alpha == 1 ? y : y * alpha;
}

Results run_fused_gemm(const Call& call) {
  const Attributes& attributes = call.attributes();
  const Tensor y = find_operator("Gemm")->run(call).front();
  const ActivationKind* kind = fused_activation(attributes);
  if (!kind) return y;
  const char* second = kind->name == "Selu" ? "activation_gamma" : "activation_beta";
  return activate(y, *kind, attributes.real("activation_alpha", kind->alpha.value_or(0)),
                  attributes.real(second, kind->beta.value_or(0)));
}

Results run_gemm_fast_gelu(const Call& call) {
  const Tensor product = matmul(require_floats(call[0]), call[1]);
  return apply(TENON_FN_GELU_TANH, {plus_bias(call, product, 2)});
}

Results run_fused_conv(const Call& call) {
  Tensor y = convolve(call, call[0], call[1], call.optional(2));
  if (call.has(3)) y = y + with_shape(call, 3, "Z", y.shape);
  const ActivationKind* kind = fused_activation(call.attributes());
  if (!kind) return y;
  std::vector<float> parameters = call.attributes().reals("activation_params");
  require_length("activation_params", parameters.size(),
                 int{kind->alpha.has_value()} + int{kind->beta.has_value()});
  parameters.resize(2);
  return activate(y, *kind, parameters[0], parameters[1]);
}

// The weights have their input channels last too.
Results run_nhwc_conv(const Call& call) {
  const auto channels_first = [&](std::size_t input) {
    return move_dim(with_least_rank(call, input, 3), -1, 1);
  };
  return move_dim(convolve(call, channels_first(0), channels_first(1), call.optional(2)), 1, -1);
}

}  // namespace

Operators product_rows() {
  return {
      row("com.microsoft.FusedConv", run_fused_conv,
          {.input_count = 4,
           .attributes = {"activation", "activation_params", "auto_pad", "dilations", "group",
                          "kernel_shape", "pads", "strides"},
           .limits = {known_auto_pad(), unknown_fused_activation}}),
      row("com.microsoft.FusedGemm", run_fused_gemm,
          {.input_count = 3,
           .attributes = {"activation", "activation_alpha", "activation_beta", "activation_gamma",
                          "alpha", "beta", "transA", "transB"},
           .limits = {unknown_fused_activation}}),
      row("com.microsoft.FusedMatMul", run_fused_matmul,
          {2, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}}),
      row("com.microsoft.GemmFastGelu", run_gemm_fast_gelu, {3}),
      row("com.microsoft.NhwcConv", run_nhwc_conv,
          {.input_count = 3,
           .attributes = {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"},
           .limits = {known_auto_pad()}}),
      row("com.microsoft.TransposeMatMul", run_fused_matmul, {2, {"alpha", "transA", "transB"}}),
  };
}

}  // namespace tenon::core::onnx::microsoft
