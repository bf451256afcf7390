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
    if (!value.is_computed()) continue;
    const Tensor& tensor = value.tensor();
    if (!is_worth_knowing(network.values[id].steering, tensor.dtype, tensor.shape)) continue;
    const Tensor snapshot = empty(tensor.shape, tensor.dtype, host_device());
    copy(snapshot, tensor);
    value = Value::known(snapshot);
  }
}

// A loop's body reads what lies outside it in place, so that is moved once, and not at every trip.
void settle_outer_values(const Step& step, Device& device, Environment& environment) {
  for (const Block& block : step.blocks) {
    for (const ValueId outer : block.outer_values) {
      const auto found = environment.find(outer);
      if (!block.is_repeated || found == environment.end() || !found->second.is_computed())
        continue;
      found->second = Value::computed(contiguous(found->second.on(device)));
    }
  }
}

}  // namespace

Values Executor::run(Environment environment) {
  return run_block(model_.network.main, std::move(environment));
}

Values Executor::run_block(const Block& block, Environment environment) {
  control_.check_cancelled();
  for (std::size_t position = 0; position < block.steps.size();) {
    drop_unneeded(block, position, environment);
    read_steering_values(model_.network, environment);
    const std::shared_ptr<const ScheduledSegment> plan = plan_for(block, position, environment);
    const Segment& segment = *plan->segment;
    if (segment.step_count() > 0) {
      segment.run(plan->schedule, launcher_, control_, targets_, environment);
      position += segment.step_count();
    } else {
      run_eagerly(block.steps[position++], environment);
    }
  }
  return look_up_outputs(model_, block, environment);
}

void Executor::run_eagerly(const Step& step, Environment& environment) {
  control_.check_cancelled();
  settle_outer_values(step, model_.device, environment);
  interpret(model_, step, environment, [&](const Block& block, Values inputs) {
    Environment inner;
    for (const ValueId outer : block.outer_values) {
      const auto found = environment.find(outer);
      if (found != environment.end()) inner.insert(*found);
    }
    bind_inputs(block, std::move(inputs), inner);
    return run_block(block, std::move(inner));
  });
}

std::shared_ptr<const ScheduledSegment> Executor::plan_for(const Block& block, std::size_t position,
                                                           const Environment& environment) {
  const Step* const first_step = &block.steps[position];
  Signature signature(environment);
  std::shared_ptr<const ScheduledSegment> plan = plans_.find(first_step, signature);
  if (plan) return plan;

  const std::vector<std::shared_ptr<const Segment>> segments = plans_.segments(first_step);
  std::vector<const Pattern*> unsuited;
  for (const std::shared_ptr<const Segment>& segment : segments) {
    plan = try_schedule(segment, signature);
    if (plan) break;
    unsuited.push_back(&segment->pattern());
  }
  if (!plan) {
    plan = try_schedule(std::make_shared<const Segment>(model_, block, position, environment,
                                                        Pattern(signature, unsuited)),
                        signature);
  }
  if (!plan) fail(TENON_ERROR_INTERNAL, "a program does not suit the sizes that it was traced at");
  plans_.add(first_step, std::move(signature), plan);
  return plan;
}

std::shared_ptr<const ScheduledSegment> Executor::try_schedule(
    const std::shared_ptr<const Segment>& segment, const Signature& signature) {
  const auto symbol_values = segment->pattern().match(signature);
  auto schedule =
      symbol_values ? launcher_.schedule(segment->program(), *symbol_values) : std::nullopt;
  if (!schedule) return nullptr;
  return std::make_shared<const ScheduledSegment>(ScheduledSegment{segment, std::move(*schedule)});
}

}  // namespace tenon::core::onnx
