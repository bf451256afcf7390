#include "core/model/executor.hpp"

#include <utility>

#include "core/model/shape_arithmetic.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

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

void append_contents(const Tensor& known, ScheduleKey& key) {
  if (known.numel() > kMaxHostElements) {
    key.insert(key.end(), {static_cast<int64_t>(known.storage->frozen_id()), known.offset});
    key.insert(key.end(), known.strides.begin(), known.strides.end());
    return;
  }
  const std::size_t start = key.size();
  key.resize(start + known.numel());  // No element is wider than an entry.
  read("run", known, known.dtype, key.data() + start);
}

ScheduleKey key_for(Environment& environment) {
  constexpr int64_t kEndOfValue = -1;
  ScheduleKey key;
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

}  // namespace

Executor::Executor(const LoadedModel& model, std::size_t max_plans)
    : model_(model), cache_(std::make_shared<ScheduleCache>(model.device, max_plans)) {
  model.device.add_cache(cache_);
}

Values Executor::run(Environment environment) {
  std::unique_ptr<Runner> runner = cache_->borrow_runner();
  Values outputs;
  try {
    outputs = run_block(*runner, model_.network.main, std::move(environment));
  } catch (const Error&) {
    // A bad request, such as an index out of range, does the runner no harm.
    cache_->give_back(std::move(runner));
    throw;
  }
  cache_->give_back(std::move(runner));
  return outputs;
}

Values Executor::run_block(Runner& runner, const Block& block, Environment environment) {
  for (std::size_t position = 0; position < block.steps.size();) {
    drop_unneeded(block, position, environment);
    read_steering_values(model_.network, environment);
    const std::shared_ptr<const Schedule> schedule = schedule_for(block, position, environment);
    if (schedule->step_count() > 0) {
      runner.run(schedule, environment);
      position += schedule->step_count();
    } else {
      run_eagerly(runner, block.steps[position++], environment);
    }
  }
  return look_up_outputs(model_, block, environment);
}

void Executor::run_eagerly(Runner& runner, const Step& step, Environment& environment) {
  interpret(model_, step, environment, [&](const Block& block, Values inputs) {
    Environment inner;
    for (const ValueId outer : block.outer_values) {
      const auto found = environment.find(outer);
      if (found != environment.end()) inner.insert(*found);
    }
    bind_inputs(block, std::move(inputs), inner);
    return run_block(runner, block, std::move(inner));
  });
}

std::shared_ptr<const Schedule> Executor::schedule_for(const Block& block, std::size_t position,
                                                       Environment& environment) {
  ScheduleKey key = key_for(environment);
  std::shared_ptr<const Schedule> schedule = cache_->find(&block.steps[position], key);
  if (schedule) return schedule;
  schedule = std::make_shared<const Schedule>(model_, block, position, environment);
  cache_->add(std::move(key), schedule);
  return schedule;
}

}  // namespace tenon::core::onnx
