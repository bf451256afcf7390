#include "core/autodiff/tape.hpp"

#include <algorithm>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

// Integers are constants to a gradient, with one exception. Quantised values stand for floats, so
// they stay active, and a gradient that reaches them is refused where it would otherwise be zero.
bool stays_active(DType dtype, bool reads_quantized) {
  return is_floating(dtype) || dtype == TENON_INT8 || dtype == TENON_UINT8 ||
         (dtype == TENON_INT32 && reads_quantized);
}

// The output whose old floats the node reads, if any.
const Tensor* updated_floats(const Node& node) {
  const auto index = node.traits().updated_output;
  return index && is_floating(node.outputs[*index].dtype) ? &node.outputs[*index] : nullptr;
}

bool is_quantized(const Tape::Link& link) {
  return link.adjoint && !is_floating(link.place.dtype);
}

// Lets the memory go. The empty storage still tells the device.
void drop_values(Tensor& operand) {
  operand.storage = std::make_shared<Storage>(operand.device(), 0);
}

Tensor snapshot(const Tensor& x) {
  return broadcast_to("grad", clone(without_repeats(x)), x.shape);
}

[[noreturn]] void refuse(const Node& node, std::string_view reason) {
  fail(TENON_ERROR_UNSUPPORTED, "grad: ", node.label, " (", node.traits().name, ") ", reason,
       "; stop_gradient would make its result a constant");
}

}  // namespace

Tensor Tape::add_variable(const Tensor& x) {
  Tensor variable = clone(x);
  state_of(variable).adjoint = std::make_shared<Adjoint>(variable);
  variables_.push_back(link_to(variable));
  return variable;
}

bool Tape::watches(const Tensor& tensor) const {
  return link_to(tensor).adjoint || (outer_ && outer_->watches(tensor));
}

Tape::StorageState& Tape::state_of(const Tensor& tensor) {
  return storages_.try_emplace(tensor.storage.get(), StorageState{tensor.storage}).first->second;
}

Tape::Link Tape::link_to(const Tensor& tensor) const {
  const auto found = storages_.find(tensor.storage.get());
  if (found == storages_.end() || !found->second.adjoint) return {};
  return {found->second.adjoint, found->second.adjoint->place_of(tensor)};
}

void Tape::dispatch(Node node) {
  const ObserverScope passing_on(outer_);
  Entry entry{node};
  if (const Tensor* updated = updated_floats(node)) entry.node.inputs.push_back(*updated);
  link_inputs(entry);

  for (const Tensor& output : node.outputs)
    rescue_saved_values(output);
  save_inputs(entry);
  core::dispatch(std::move(node));

  if (!link_outputs(entry)) return;
  const bool reads_outputs = entry.rule.saves == Saves::outputs || entry.rule.saves == Saves::both;
  for (Tensor& output : entry.node.outputs) {
    if (!reads_outputs && is_floating(output.dtype)) drop_values(output);
  }
  for_each_operand(entries_.emplace_back(std::move(entry)).node, [&](Tensor& operand) {
    if (operand.storage->size() != 0) state_of(operand).saved.push_back(&operand);
  });
}

// Leaves the entry without inputs if its results are constants.
void Tape::link_inputs(Entry& entry) const {
  const std::vector<Tensor>& inputs = entry.node.inputs;
  const auto is_active = [&](const Tensor& input) { return link_to(input).adjoint != nullptr; };
  if (entry.node.stops_gradient || std::ranges::none_of(inputs, is_active)) return;
  entry.rule = rule_for(entry.node);
  for (const Tensor& input : inputs)
    entry.inputs.push_back(link_to(input));
  if (!entry.rule.pull_back || std::ranges::any_of(entry.inputs, is_quantized)) {
    entry.node.label = OriginScope::label_for(entry.node.label);  // For the refusal.
  }
}

// Drops the inputs that the rule does not read, and copies those that the node itself overwrites.
void Tape::save_inputs(Entry& entry) {
  Node& node = entry.node;
  if (entry.inputs.empty()) return node.inputs.clear();
  const bool reads_inputs = entry.rule.saves == Saves::inputs || entry.rule.saves == Saves::both;
  for_each_input(node, [&](Tensor& input) {
    if (!reads_inputs && is_floating(input.dtype)) return drop_values(input);
    if (std::ranges::count(node.outputs, input.storage, &Tensor::storage) > 0) {
      input = snapshot(input);
    }
  });
}

// Says whether the backward pass has anything to do at this node.
bool Tape::link_outputs(Entry& entry) {
  const Node& node = entry.node;
  const bool reads_quantized = std::ranges::any_of(entry.inputs, is_quantized);
  bool has_link = false;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& output = node.outputs[i];
    // New values for a whole storage have nothing to do with its old ones.
    if (covers_storage(output) && !node.updates_in_place(i)) storages_.erase(output.storage.get());
    if (!entry.inputs.empty() && stays_active(output.dtype, reads_quantized)) {
      std::shared_ptr<Adjoint>& adjoint = state_of(output).adjoint;
      if (!adjoint) adjoint = std::make_shared<Adjoint>(output);
    }
    if (entry.outputs.emplace_back(link_to(output)).adjoint) has_link = true;
  }
  return has_link;
}

// Each saved view of the storage is copied, overlapping or not, so that it is looked at only once.
void Tape::rescue_saved_values(const Tensor& target) {
  const auto found = storages_.find(target.storage.get());
  if (found == storages_.end()) return;
  Tensor original;
  Tensor copied;
  for (Tensor* saved : std::exchange(found->second.saved, {})) {
    if (!same_view(*saved, original)) copied = snapshot(*saved);
    original = std::exchange(*saved, copied);
  }
}

void Tape::step_back(const Entry& entry) {
  const Node& node = entry.node;
  Backward step{node};
  for (const Link& output : entry.outputs)
    step.cotangents.push_back(output.adjoint ? output.adjoint->take(output.place) : Tensor());
  if (entry.inputs.empty() || std::ranges::none_of(step.cotangents, &Tensor::defined)) return;

  if (!entry.rule.pull_back) refuse(node, "has no derivative");
  if (std::ranges::any_of(entry.inputs, is_quantized)) {
    refuse(node, "reads quantised values, which have no derivative");
  }
  for (std::size_t i = 0; i < entry.inputs.size(); ++i)
    step.wanted[i] = entry.inputs[i].adjoint != nullptr;
  step.gradients.resize(entry.inputs.size());
  entry.rule.pull_back(step);

  for (std::size_t i = 0; i < entry.inputs.size(); ++i) {
    const auto& [adjoint, place] = entry.inputs[i];
    if (!adjoint || !step.gradients[i].defined()) continue;
    adjoint->add(place, broadcast_to("grad", to(step.gradients[i], place.dtype), place.shape));
  }
}

std::vector<Tensor> Tape::pull_back(std::span<const Tensor> outputs,
                                    std::span<const Tensor> cotangents) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Link link = link_to(outputs[i]);
    if (link.adjoint && cotangents[i].defined()) link.adjoint->add(link.place, cotangents[i]);
  }
  // From here on, each value and each adjoint goes with the earliest entry that needs it.
  storages_.clear();
  for (; !entries_.empty(); entries_.pop_back())
    step_back(entries_.back());

  std::vector<Tensor> gradients;
  gradients.reserve(variables_.size());
  for (const Link& variable : variables_)
    gradients.push_back(variable.adjoint->take(variable.place));
  return gradients;
}

// The backward pass is a linear map of the cotangents, and its transpose is the forward derivative.
// So differentiating that pass, at any cotangents, needs no rules of its own. In a capture the pass
// itself is dead code.
std::vector<Tensor> Tape::push_forward(std::span<const Tensor> outputs,
                                       std::span<const Tensor> tangents) {
  Tape transposed;
  std::vector<Tensor> cotangents;
  for (const Tensor& output : outputs) {
    const Tensor zero = full({}, 0, output.dtype, output.device());
    const Tensor cotangent = transposed.add_variable(expand(zero, output.shape));
    cotangents.push_back(is_floating(output.dtype) ? cotangent : Tensor());
  }
  std::vector<Tensor> gradients;
  {
    const ObserverScope observing(&transposed);
    gradients = pull_back(outputs, cotangents);
  }
  return transposed.pull_back(gradients, tangents);
}

}  // namespace tenon::core::autodiff
