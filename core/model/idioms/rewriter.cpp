#include "core/model/idioms/rewriter.hpp"

#include <algorithm>
#include <utility>

#include "core/model/operator.hpp"
#include "core/model/order.hpp"

namespace tenon::core::onnx {
namespace {

const Operator& retired_operator() {
  static const auto* const instance =
      new Operator{.name = "Retired", .route = [](const Call&) { return Values(); }};
  return *instance;
}

// Gives the inputs that it had.
std::vector<ValueId> retire(Step& step) {
  step.op = &retired_operator();
  step.outputs.clear();
  return std::exchange(step.inputs, {});
}

void reorder(Block& block) {
  for (Step& step : block.steps) {
    std::ranges::for_each(step.blocks, reorder);
  }
  order_steps(block);
}

}  // namespace

bool is_operator(const Step& step, std::string_view type) {
  constexpr std::string_view kRuntimeDomain = "com.microsoft.";
  const std::string_view name = step.op->name;
  return name == type ||
         (name.starts_with(kRuntimeDomain) && name.substr(kRuntimeDomain.size()) == type &&
          !find_custom_operator(name));
}

void StepRewriter::run(Network& network, std::span<const Tensor> tensors,
                       std::initializer_list<Rule> rules) {
  StepRewriter rewriter(network, tensors);
  for_each_step(network.main, [&](Step& step) {
    try {
      for (const Rule rule : rules) {
        rule(rewriter, step);
      }
    } catch (const Error& error) {
      fail(error.status(), describe(step.node), ": ", error.what());
    }
  });
  if (rewriter.has_changed_) reorder(network.main);
}

StepRewriter::StepRewriter(Network& network, std::span<const Tensor> tensors)
    : network_(network), tensors_(tensors), uses_(network.values.size()) {
  note_block(network.main);
}

void StepRewriter::note_block(Block& block) {
  for (Step& step : block.steps) {
    blocks_.emplace(&step, &block);
    note_readings(step);
    for (const ValueId output : step.outputs) {
      if (output != kNoValue) uses_[output].maker = &step;
    }
    for (Block& inner : step.blocks) {
      note_block(inner);
    }
  }
  for (const ValueId output : block.outputs) {
    ++uses_[output].reader_count;
  }
}

void StepRewriter::note_readings(Step& step) {
  for (const ValueId input : step.inputs) {
    if (input == kNoValue) continue;
    ++uses_[input].reader_count;
    if (!uses_[input].first_reader) uses_[input].first_reader = &step;
    uses_[input].last_reader = &step;
  }
}

ValueId StepRewriter::original_of(ValueId value) const {
  constexpr int kMostIdentities = 8;  // Keeps the cost linear.
  for (int count = 0; count < kMostIdentities && value != kNoValue; ++count) {
    const Step* const step = uses_[value].maker;
    if (!step || !is_operator(*step, "Identity")) break;
    value = input_of(*step, 0);
  }
  return value;
}

Step* StepRewriter::maker(ValueId value, std::string_view type) const {
  value = original_of(value);
  Step* const step = value == kNoValue ? nullptr : uses_[value].maker;
  return step && is_operator(*step, type) ? step : nullptr;
}

Step* StepRewriter::only_reader(ValueId value, std::string_view type) const {
  if (value == kNoValue) return nullptr;
  const auto& [maker, first_reader, reader, count] = uses_[value];
  if (count != 1 || !maker || !reader || std::ranges::count(reader->inputs, value) == 0)
    return nullptr;
  const bool has_one_output = reader->outputs.size() == 1 && reader->outputs.front() != kNoValue;
  const bool is_beside = blocks_.at(reader) == blocks_.at(maker);
  return has_one_output && is_beside && is_operator(*reader, type) ? reader : nullptr;
}

const Step* StepRewriter::first_reader_beside(ValueId value, const Step& step) const {
  const Step* const reader = value == kNoValue ? nullptr : uses_[value].first_reader;
  return reader && blocks_.at(reader) == blocks_.at(&step) ? reader : nullptr;
}

Tensor StepRewriter::constant(ValueId value) const {
  value = original_of(value);
  if (value == kNoValue) return {};
  std::optional<TensorId> id = network_.values[value].weight;
  const Step* const step = maker(value, "Constant");
  if (step && step->node.attributes.has("value")) id = step->node.attributes.tensor("value");
  return id ? tensors_[static_cast<std::size_t>(*id)] : Tensor();
}

bool StepRewriter::is_model_input(ValueId value) const {
  return std::ranges::count(network_.inputs, original_of(value), &Port::value) > 0;
}

void StepRewriter::replace(Step& step, const Operator& op, std::vector<ValueId> inputs) {
  step.op = &op;
  step.inputs.swap(inputs);
  note_readings(step);
  release(std::move(inputs));
  has_changed_ = true;
}

void StepRewriter::take_output(Step& step, Step& last) {
  uses_[step.outputs.front()].maker = nullptr;
  step.outputs = last.outputs;
  uses_[step.outputs.front()].maker = &step;
  release(retire(last));
}

void StepRewriter::release(std::vector<ValueId> values) {
  const auto is_read = [&](ValueId value) {
    return value != kNoValue && uses_[value].reader_count > 0;
  };
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (value == kNoValue) continue;
    --uses_[value].reader_count;
    Step* const step = uses_[value].maker;
    if (!step || !step->blocks.empty() || std::ranges::any_of(step->outputs, is_read)) continue;
    std::ranges::copy(retire(*step), std::back_inserter(values));
  }
}

}  // namespace tenon::core::onnx
