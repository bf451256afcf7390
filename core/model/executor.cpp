#include "core/model/executor.hpp"

#include <utility>

#include "core/graph/capture.hpp"
#include "core/model/shape_arithmetic.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/range.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

void for_each_computed(Environment& environment, const std::function<void(Value&)>& visit) {
  for (auto& [id, value] : environment) {
    value.for_each_tensor([&](Value& item) {
      if (!item.is_known()) visit(item);
    });
  }
}

// A known value's copy on the device belongs to the one plan, or eager step, that made it.
void forget_placements(Environment& environment) {
  for (auto& [id, value] : environment) {
    value.for_each_tensor([](Value& item) {
      if (item.is_known()) item = Value::known(item.tensor());
    });
  }
}

void drop_unneeded(const Block& block, std::size_t position, Environment& environment) {
  std::erase_if(environment,
                [&](const auto& entry) { return !block.is_needed_from(position, entry.first); });
}

// They are copied, since the caller may go on to change its own tensors.
void read_steering_values(const Network& network, Environment& environment) {
  for (auto& [id, value] : environment) {
    const Steering steering = network.values[id].steering;
    value.for_each_tensor([&](Value& item) {
      const Tensor& tensor = item.tensor();
      if (item.is_known() || !is_worth_knowing(steering, tensor.dtype, tensor.shape)) return;
      const Tensor snapshot = empty(tensor.shape, tensor.dtype, host_device());
      copy(snapshot, tensor);
      item = Value::known(snapshot);
    });
  }
}

void append_contents(const Tensor& known, PlanKey& key) {
  if (known.numel() > kMaxHostElements) {
    key.insert(key.end(), {static_cast<int64_t>(known.storage->frozen_id()), known.offset});
    key.insert(key.end(), known.strides.begin(), known.strides.end());
    return;
  }
  const std::size_t start = key.size();
  key.resize(start + known.numel());  // No element is wider than an entry.
  read("run", known, known.dtype, key.data() + start);
}

PlanKey key_for(Environment& environment) {
  constexpr int64_t kEndOfValue = -1;
  PlanKey key;
  for (auto& [id, value] : environment) {
    key.push_back(static_cast<int64_t>(id));
    value.for_each_tensor([&](const Value& item) {
      const Tensor& tensor = item.tensor();
      key.insert(key.end(), {tensor.dtype, item.is_known(), tensor.rank()});
      key.insert(key.end(), tensor.shape.begin(), tensor.shape.end());
      if (item.is_known()) append_contents(tensor, key);
    });
    key.push_back(kEndOfValue);
  }
  return key;
}

// Records all of a step, or if it needs data none of it: the step then runs again from its start,
// and a random draw that the plan had kept would be made twice.
bool try_record(const LoadedModel& model, const Step& step, Environment& environment) {
  std::vector<Node>& nodes = current_recording()->nodes;
  const auto earlier_nodes = std::ssize(nodes);
  try {
    interpret(model, step, environment);
    return true;
  } catch (const NeedsData&) {
    nodes.erase(nodes.begin() + earlier_nodes, nodes.end());
    return false;
  }
}

// Interprets steps until one needs data, and counts those before it.
std::size_t record_steps(const LoadedModel& model, std::span<const Step> steps,
                         Environment& environment) {
  std::size_t count = 0;
  for (; count < steps.size() && try_record(model, steps[count], environment); ++count) {
    for (const ValueId value : steps[count].last_reads) {
      environment.erase(value);  // A small environment is a quick one.
    }
  }
  return count;
}

}  // namespace

Executor::Executor(const LoadedModel& model, std::size_t max_plans)
    : model_(model), plans_(std::make_shared<PlanCache>(max_plans)) {
  model.device.add_cache(plans_);
}

Values Executor::run(const Block& block, Environment environment) {
  for (std::size_t position = 0; position < block.steps.size();) {
    drop_unneeded(block, position, environment);
    read_steering_values(model_.network, environment);
    const std::size_t count = run_planned(block, position, environment);
    if (count == 0) run_eagerly(block.steps[position], environment);
    position += std::max<std::size_t>(count, 1);
  }
  return look_up_outputs(model_, block, environment);
}

std::size_t Executor::run_planned(const Block& block, std::size_t position,
                                  Environment& environment) {
  const Step* start = &block.steps[position];
  PlanKey key = key_for(environment);
  std::optional<CachedPlan> plan = plans_->take(start, key);
  if (!plan) record(plan.emplace(CachedPlan{start, std::move(key)}), block, position, environment);

  const std::size_t count = plan->step_count;
  try {
    if (count > 0) replay(*plan, environment);
  } catch (const Error&) {
    // A bad request, such as an index out of range, does the plan no harm.
    plans_->put(std::move(*plan));
    throw;
  }
  plans_->put(std::move(*plan));
  return count;
}

void Executor::run_eagerly(const Step& step, Environment& environment) {
  interpret(model_, step, environment, [&](const Block& block, Values inputs) {
    Environment inner;
    for (const ValueId outer : block.outer_values) {
      const auto found = environment.find(outer);
      if (found != environment.end()) inner.insert(*found);
    }
    bind_inputs(block, std::move(inputs), inner);
    return run(block, std::move(inner));
  });
}

void Executor::record(CachedPlan& plan, const Block& block, std::size_t position,
                      Environment environment) {
  const Range range("model plan");
  plan.last_stream = current_stream(model_.device);
  forget_placements(environment);
  for_each_computed(environment, [&](Value& given) {
    plan.inputs.push_back(empty(given.tensor().shape, given.tensor().dtype, model_.device));
    given = Value::computed(plan.inputs.back());
  });

  const auto body = [&] {
    const PrecisionScope precision(model_.precision);
    const std::span<const Step> steps = std::span(block.steps).subspan(position);
    plan.step_count = record_steps(model_, steps, environment);
    for (const Step& step : steps.first(plan.step_count)) {
      for (const ValueId output : step.outputs) {
        if (!environment.contains(output)) continue;
        if (!block.is_needed_from(position + plan.step_count, output)) continue;
        plan.results.insert(environment.extract(output));
      }
    }
    // Whatever is still held when the capture ends would become an output of the graph.
    environment.clear();
    forget_placements(plan.results);
  };
  plan.graph = capture(model_.device, body, plans_->take_spare(plan.start));
  for (Tensor& input : plan.inputs) {
    if (input.storage.use_count() == 1) input = {};
  }
}

void Executor::replay(CachedPlan& plan, Environment& environment) const {
  // The previous run may still be copying its outputs, on another stream.
  const std::shared_ptr<Stream>& stream = current_stream(model_.device);
  if (stream != plan.last_stream) stream->wait(*plan.last_stream);
  plan.last_stream = stream;

  auto input = plan.inputs.begin();
  for_each_computed(environment, [&](const Value& given) {
    if (input->defined()) copy(*input, given.tensor());
    ++input;
  });
  plan.graph->replay();

  Environment results = plan.results;
  for_each_computed(results,
                    [](Value& result) { result = Value::computed(clone(result.tensor())); });
  environment.merge(results);
}

}  // namespace tenon::core::onnx
