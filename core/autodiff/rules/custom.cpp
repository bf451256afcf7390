#include "core/autodiff/rules/custom.hpp"

#include <map>

#include "core/autodiff/rules.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/support/process_mutex.hpp"

namespace tenon::core::autodiff {
namespace {

// Never destroyed, like the ops.
std::map<const CustomOp*, CustomRule>& custom_rules() {
  static auto* const instance = new std::map<const CustomOp*, CustomRule>;
  return *instance;
}

const CustomRule& custom_rule_of(const CustomOp& op) {
  const std::lock_guard lock(process_mutex(Shared::custom_ops));
  const auto found = custom_rules().find(&op);
  if (found != custom_rules().end()) return found->second;
  fail(TENON_ERROR_UNSUPPORTED, "grad: ", op.name(),
       " has no derivative; register_gradient can give it one");
}

// A tensor for each buffer: the next of a node's operands, which leave out the empty ones, or zeros
// if that is undefined.
std::vector<Tensor> for_each_buffer(std::span<const tenon_buffer> buffers,
                                    std::span<const Tensor> operands, Device& device) {
  std::vector<Tensor> tensors;
  auto next = operands.begin();
  for (const tenon_buffer& buffer : buffers) {
    const Shape shape = Dims(std::span(buffer.shape, buffer.rank));
    const Tensor operand = shape.product() > 0 ? *next++ : Tensor();
    tensors.push_back(operand.defined() ? operand : full(shape, 0, buffer.dtype, device));
  }
  return tensors;
}

void check_gradient(const CustomOp& op, std::size_t index, const Tensor& input,
                    const Tensor& gradient) {
  const std::string subject = concat("grad: the rule of ", op.name());
  if (!gradient.defined()) reject(subject, "gave no gradient for input ", index);
  if (gradient.shape != input.shape || &gradient.device() != &input.device()) {
    reject(subject, "gave ", gradient, " on ", gradient.device(), " for input ", index,
           ", which is ", input, " on ", input.device());
  }
}

}  // namespace

void register_custom_rule(const CustomOp& op, const CustomRule& rule) {
  const std::lock_guard lock(process_mutex(Shared::custom_ops));
  if (custom_rules().try_emplace(&op, rule).second) return;
  reject("register_gradient", op.name(), " has a rule already");
}

void pull_back_custom(Backward& step) {
  const CustomCall call = call_behind(step.params<Custom>());
  const CustomRule& rule = custom_rule_of(call.op);
  Device& device = step.node.device();
  CustomBackward backward{.attributes = call.attributes,
                          .inputs = for_each_buffer(call.inputs, step.node.inputs, device),
                          .outputs = for_each_buffer(call.outputs, step.node.outputs, device),
                          .cotangents = for_each_buffer(call.outputs, step.cotangents, device)};
  std::vector<std::size_t> positions;  // Of the node's inputs among the call's.
  for (const Tensor& input : backward.inputs) {
    const bool is_in_node = input.numel() > 0;
    if (is_in_node) positions.push_back(backward.is_wanted.size());
    backward.is_wanted.push_back(is_in_node && step.wanted[positions.size() - 1]);
  }

  const std::vector<Tensor> gradients =
      about(concat("grad: the rule of ", call.op.name()), [&] { return rule(backward); });
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (!step.wanted[i]) continue;
    step.gradients[i] = gradients[positions[i]];
    check_gradient(call.op, positions[i], step.input(i), step.gradients[i]);
  }
}

}  // namespace tenon::core::autodiff
