#include "core/model/idioms.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <unordered_map>

#include "core/model/operator.hpp"
#include "core/model/order.hpp"
#include "core/ops/elementwise.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::onnx {
namespace {

// Its inputs are y and x, and then the test and the first choice of the Where that it replaces.
// Their constants may have raised the rank.
Results run_atan2(const Call& call) {
  const Shape shape = broadcast_shapes("atan2", call.shape_only(2).shape, call.shape_only(3).shape);
  return expand(apply(TENON_FN_ATAN2, {call[0], call[1]}), shape);
}

const Operator* atan2_operator() {
  static const auto* const instance =
      new Operator{.name = "Atan2", .since = 1, .run = run_atan2, .shape_only = {2, 3}};
  return instance;
}

// Looks at values as formulas, through the steps of all blocks.
class Matcher {
 public:
  Matcher(const Network& network, std::span<const Tensor> tensors)
      : network_(network), tensors_(tensors) {
    for_each_step(network.main, [&](const Step& step) {
      if (step.outputs.size() == 1) makers_[step.outputs.front()] = &step;
    });
  }

  // The Div of y and x, if `result` is where(x < 0, where(y > 0, a + pi, a - pi), a) with
  // a = atan(y / x).
  const Step* division_in_atan2(const Step& result) const {
    if (result.node.type != "Where" || result.inputs.size() != 3) return nullptr;
    const ValueId angle = result.inputs[2];
    const Step* atan = maker(angle, "Atan", 1);
    const Step* division = atan ? maker(atan->inputs[0], "Div", 2) : nullptr;
    const Step* turned = maker(result.inputs[1], "Where", 3);
    if (!division || !turned) return nullptr;

    const ValueId y = division->inputs[0];
    const ValueId x = division->inputs[1];
    const ValueId is_above = turned->inputs[0];
    const bool matches =
        tests_sign(result.inputs[0], "Less", x) &&
        (tests_sign(is_above, "Greater", y) || tests_sign(is_above, "GreaterOrEqual", y)) &&
        adds_half_turn(turned->inputs[1], angle, 1) && adds_half_turn(turned->inputs[2], angle, -1);
    return matches ? division : nullptr;
  }

 private:
  const Step* maker(ValueId value, std::string_view type, std::size_t input_count) const {
    const auto found = makers_.find(value);
    if (found == makers_.end()) return nullptr;
    const Step* step = found->second;
    return step->node.type == type && step->inputs.size() == input_count ? step : nullptr;
  }

  // The weight or Constant that the value is, perhaps after a change of type.
  std::optional<Scalar> scalar_constant(ValueId value) const {
    constexpr int kMostCasts = 4;
    for (int casts = 0; casts < kMostCasts; ++casts) {
      for (const Step* cast :
           {maker(value, "Cast", 1), maker(value, "CastLike", 2), maker(value, "Identity", 1)}) {
        if (cast) value = cast->inputs[0];
      }
    }
    if (value == kNoValue || std::ranges::count(network_.inputs, value, &Port::value) > 0)
      return {};

    std::optional<TensorId> id = network_.values[value].weight;
    if (const Step* constant = maker(value, "Constant", 0)) {
      const Attributes& attributes = constant->node.attributes;
      if (attributes.has("value_float")) return attributes.real("value_float", 0);
      if (attributes.has("value_int")) return attributes.integer("value_int");
      if (attributes.has("value")) id = attributes.tensor("value");
    }
    if (!id) return {};
    const Tensor& tensor = tensors_[static_cast<std::size_t>(*id)];
    if (tensor.numel() != 1) return {};
    return Scalar::load(tensor.data(), tensor.dtype);
  }

  // Whether the value is `wanted`, as some floating type holds it.
  bool is_number(ValueId value, double wanted) const {
    const std::optional<Scalar> number = scalar_constant(value);
    const auto holds = [&](DType dtype) {
      return number->real() == Scalar(wanted).converted("constant", dtype).real();
    };
    return number && (holds(TENON_FLOAT64) || holds(TENON_FLOAT32) || holds(TENON_FLOAT16));
  }

  bool tests_sign(ValueId value, std::string_view comparison, ValueId tested) const {
    const Step* step = maker(value, comparison, 2);
    return step && step->inputs[0] == tested && is_number(step->inputs[1], 0);
  }

  bool adds_half_turn(ValueId value, ValueId angle, int sign) const {
    const double half_turn = sign * std::numbers::pi;
    if (const Step* difference = maker(value, "Sub", 2)) {
      return difference->inputs[0] == angle && is_number(difference->inputs[1], -half_turn);
    }
    const Step* sum = maker(value, "Add", 2);
    return sum && ((sum->inputs[0] == angle && is_number(sum->inputs[1], half_turn)) ||
                   (sum->inputs[1] == angle && is_number(sum->inputs[0], half_turn)));
  }

  const Network& network_;
  std::span<const Tensor> tensors_;
  std::unordered_map<ValueId, const Step*> makers_;
};

// The spelt-out steps stay, for any other readers. Without those, the optimiser drops them.
bool replace_idioms(const Matcher& matcher, Block& block) {
  bool has_changed = false;
  for (Step& step : block.steps) {
    for (Block& inner : step.blocks) {
      has_changed |= replace_idioms(matcher, inner);
    }
    const Step* division = matcher.division_in_atan2(step);
    if (!division) continue;
    step.op = atan2_operator();
    step.inputs = {division->inputs[0], division->inputs[1], step.inputs[0], step.inputs[1]};
    has_changed = true;
  }
  if (has_changed) find_lifetimes(block);
  return has_changed;
}

}  // namespace

void recognize_idioms(Network& network, std::span<const Tensor> tensors) {
  bool has_atan = false;
  for_each_step(network.main, [&](const Step& step) { has_atan |= step.node.type == "Atan"; });
  if (has_atan) replace_idioms(Matcher(network, tensors), network.main);
}

}  // namespace tenon::core::onnx
