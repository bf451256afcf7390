#include "core/model/schedule.hpp"

#include <algorithm>
#include <utility>

#include "core/graph/arena.hpp"
#include "core/graph/constants.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/range.hpp"

namespace tenon::core::onnx {
namespace {

// A known value's copy on the device belongs to the one plan, or eager step, that made it.
void forget_placements(Environment& environment) {
  for (auto& [id, value] : environment) {
    value.for_each_tensor([](Value& item) {
      if (item.is_known()) item = Value::known(item.tensor());
    });
  }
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

// An input or an output has no memory, but unlike a temporary it is not the optimiser's to remove.
void make_port(const Tensor& tensor) {
  tensor.storage->mark_ready();
}

}  // namespace

Schedule::Schedule(const LoadedModel& model, const Block& block, std::size_t position,
                   const Environment& environment)
    : first_step_(&block.steps[position]),
      plan_(model.device, trace(model, block, position, environment)) {
  lay_out();
}

std::vector<Node> Schedule::trace(const LoadedModel& model, const Block& block,
                                  std::size_t position, Environment environment) {
  const Range range("model plan");
  const PrecisionScope precision(model.precision);
  const std::span<const Step> steps = std::span(block.steps).subspan(position);
  std::vector<Node> nodes = record([&] {
    forget_placements(environment);
    for_each_computed(environment, [&](Value& given) {
      inputs_.push_back(empty(given.tensor().shape, given.tensor().dtype, model.device));
      make_port(inputs_.back());
      given = Value::computed(inputs_.back());
    });
    step_count_ = record_steps(model, steps, environment);
  });

  for (const Step& step : steps.first(step_count_)) {
    for (const ValueId output : step.outputs) {
      if (environment.contains(output) && block.is_needed_from(position + step_count_, output)) {
        results_.insert(environment.extract(output));
      }
    }
  }
  forget_placements(results_);
  for_each_computed(results_, [&](const Value& result) {
    if (!is_temporary(result.tensor())) return;
    make_port(result.tensor());
    reserve(*result.tensor().storage);
  });
  return nodes;
}

void Schedule::reserve(const Storage& storage) {
  if (!offsets_.emplace(&storage, arena_bytes_).second) return;
  arena_bytes_ = padded_for_arena(arena_bytes_ + storage.bytes());
}

void Schedule::lay_out() {
  for (Tensor& input : inputs_) {
    if (input.storage.use_count() == 1) input = {};
    if (input.defined()) reserve(*input.storage);
  }
  reserve(*plan_.arena);

  for (const Node& node : plan_.nodes) {
    for_each_operand(node, [&](const Tensor& operand) {
      if (!offsets_.contains(operand.storage.get())) outside_.push_back(operand.storage);
    });
  }
  std::ranges::sort(outside_);
  outside_.erase(std::unique(outside_.begin(), outside_.end()), outside_.end());
}

Tensor Schedule::placed(Tensor tensor, const std::shared_ptr<Storage>& arena) const {
  const auto found = offsets_.find(tensor.storage.get());
  if (found == offsets_.end()) return tensor;
  tensor.storage = arena;
  tensor.offset += static_cast<int64_t>(found->second) / tensor.element_size();
  return tensor;
}

Plan Schedule::placed_plan(const std::shared_ptr<Storage>& arena) const {
  Plan plan = plan_;
  plan.arena = arena;
  for (Node& node : plan.nodes) {
    for_each_operand(node, [&](Tensor& operand) { operand = placed(std::move(operand), arena); });
  }
  return plan;
}

}  // namespace tenon::core::onnx
