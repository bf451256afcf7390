#include <numbers>
#include <optional>

#include "core/model/idioms/idioms.hpp"
#include "core/model/operator.hpp"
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

const Operator& atan2_operator() {
  static const auto* const instance =
      new Operator{.name = "Atan2", .since = 1, .run = run_atan2, .shape_only = {2, 3}};
  return *instance;
}

class Atan2Matcher {
 public:
  explicit Atan2Matcher(const StepRewriter& rewriter) : rewriter_(rewriter) {}

  // The Div of y and x, if `result` is where(x < 0, where(y > 0, a + pi, a - pi), a) with
  // a = atan(y / x).
  const Step* division_in_atan2(const Step& result) const {
    if (!is_operator(result, "Where") || result.inputs.size() != 3) return nullptr;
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
    const Step* step = rewriter_.maker(value, type);
    return step && step->inputs.size() == input_count ? step : nullptr;
  }

  // The weight or Constant that the value is, perhaps after a change of type.
  std::optional<Scalar> scalar_constant(ValueId value) const {
    constexpr int kMostCasts = 4;
    for (int casts = 0; casts < kMostCasts; ++casts) {
      for (const Step* cast : {maker(value, "Cast", 1), maker(value, "CastLike", 2)}) {
        if (cast) value = cast->inputs[0];
      }
    }
    if (const Step* constant = maker(value, "Constant", 0)) {
      const Attributes& attributes = constant->node.attributes;
      if (attributes.has("value_float")) return attributes.real("value_float", 0);
      if (attributes.has("value_int")) return attributes.integer("value_int");
    }
    const Tensor tensor = rewriter_.constant(value);
    if (!tensor.defined() || tensor.numel() != 1 || rewriter_.is_model_input(value)) return {};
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

  const StepRewriter& rewriter_;
};

}  // namespace

void recognize_atan2(StepRewriter& rewriter, Step& step) {
  const Step* division = Atan2Matcher(rewriter).division_in_atan2(step);
  if (!division) return;
  rewriter.replace(step, atan2_operator(),
                   {division->inputs[0], division->inputs[1], step.inputs[0], step.inputs[1]});
}

}  // namespace tenon::core::onnx
