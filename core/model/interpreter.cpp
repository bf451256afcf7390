#include "core/model/interpreter.hpp"

#include <optional>

#include "core/model/operator.hpp"
#include "core/model/shape_arithmetic.hpp"
#include "core/model/size_rules.hpp"
#include "core/node/recording.hpp"

namespace tenon::core::onnx {
namespace {

bool belongs_on_host(const Step& step, std::span<Value* const> inputs) {
  if (step.op->is_random) return false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || step.op->shape_only.contains(i)) continue;
    if (!inputs[i]->is_known()) return false;
    if (inputs[i]->tensor().numel() > kMaxHostElements && !step.steers_shapes) return false;
  }
  return true;
}

Values compute(const LoadedModel& model, const Step& step, std::span<Value* const> inputs,
               const BlockRunner& run_block) {
  Call::Context context{model.tensors, &model.device, run_block, model.generators};
  if (step.op->route) return step.op->route(Call(step, inputs, context));
  if (auto sizes = compute_on_sizes(*step.op, Call(step, inputs, context))) return *sizes;

  std::optional<PauseRecording> eagerly;
  if (belongs_on_host(step, inputs)) {
    eagerly.emplace();
    context.device = nullptr;
  }
  Values results;
  for (Tensor& result : step.op->run(Call(step, inputs, context))) {
    results.push_back(eagerly ? Value::known(result) : Value::computed(std::move(result)));
  }
  return results;
}

}  // namespace

Value& look_up(const LoadedModel& model, Environment& environment, ValueId value) {
  const auto found = environment.find(value);
  if (found != environment.end()) return found->second;
  const TensorId weight = model.network.values[value].weight.value();
  const Tensor& tensor = model.tensors[static_cast<std::size_t>(weight)];
  return environment.emplace(value, Value::known(tensor)).first->second;
}

void interpret(const LoadedModel& model, const Step& step, Environment& environment,
               const BlockRunner& run_block) {
  std::vector<Value*> inputs;
  inputs.reserve(step.inputs.size());
  for (const ValueId input : step.inputs) {
    inputs.push_back(input == kNoValue ? nullptr : &look_up(model, environment, input));
  }
  const OriginScope origin([&] { return describe(step.node); });
  try {
    Values results = compute(model, step, inputs, run_block);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kNoValue) continue;
      if (i >= results.size()) malformed("the operator has no output ", i);
      environment.insert_or_assign(step.outputs[i], std::move(results[i]));
    }
  } catch (const Error& error) {
    // A gather that ran at once has named the node already.
    const std::string subject = describe(step.node) + ": ";
    if (std::string_view(error.what()).starts_with(subject)) throw;
    fail(error.status(), subject, error.what());
  }
}

void interpret(const LoadedModel& model, const Step& step, Environment& environment) {
  interpret(model, step, environment, [&](const Block& block, Values inputs) {
    bind_inputs(block, std::move(inputs), environment);
    return interpret(model, block, environment);
  });
}

Values interpret(const LoadedModel& model, const Block& block, Environment& environment) {
  for (const Step& step : block.steps) {
    interpret(model, step, environment);
  }
  return look_up_outputs(model, block, environment);
}

void bind_inputs(const Block& block, Values inputs, Environment& environment) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    environment[block.inputs[i]] = std::move(inputs[i]);
  }
}

Values look_up_outputs(const LoadedModel& model, const Block& block, Environment& environment) {
  Values outputs;
  outputs.reserve(block.outputs.size());
  for (const ValueId output : block.outputs) {
    outputs.push_back(look_up(model, environment, output));
  }
  return outputs;
}

}  // namespace tenon::core::onnx
