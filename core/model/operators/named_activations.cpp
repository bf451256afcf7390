#include "core/model/operators/named_activations.hpp"

#include <algorithm>
#include <locale>

namespace tenon::core::onnx {
namespace {

template <tenon_opcode kOpcode>
Expression plain(Expression x, double /*alpha*/, double /*beta*/) {
  return compute(kOpcode, x);
}

constexpr ActivationKind kActivations[] = {
    {"relu", {}, {}, plain<TENON_OP_RELU>},
    {"tanh", {}, {}, plain<TENON_OP_TANH>},
    {"sigmoid", {}, {}, plain<TENON_OP_SIGMOID>},
    {"softplus", {}, {}, plain<TENON_OP_SOFTPLUS>},
    {"softsign", {}, {}, [](Expression x, double, double) { return x / (1 + max(x, -x)); }},
    {"affine", 1, 0, [](Expression x, double a, double b) { return a * x + b; }},
    {"leakyrelu", 0.01, {}, [](Expression x, double a, double) { return choose(x < 0, a * x, x); }},
    {"thresholdedrelu",
     1,
     {},
     [](Expression x, double a, double) { return choose(x > a, x, x.constant(0)); }},
    {"scaledtanh", 1, 1,
     [](Expression x, double a, double b) { return a * compute(TENON_OP_TANH, b * x); }},
    {"hardsigmoid", 0.2, 0.5,
     [](Expression x, double a, double b) { return min(max(a * x + b, 0), 1); }},
    {"elu",
     1,
     {},
     [](Expression x, double a, double) {
       return choose(x < 0, a * compute(TENON_OP_EXPM1, x), x);
     }},
};

}  // namespace

const ActivationKind* find_activation(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](char c) { return std::tolower(c, std::locale::classic()); });
  const auto* found = std::ranges::find(kActivations, name, &ActivationKind::name);
  return found == std::end(kActivations) ? nullptr : found;
}

}  // namespace tenon::core::onnx
