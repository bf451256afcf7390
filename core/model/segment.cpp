#include "core/model/segment.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/range.hpp"
#include "core/support/log.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::onnx {
namespace {

using PortRole = ProgramPort::Role;

Tensor with_values(Tensor view, const SizeValues& sizes) {
  for_each_size(view, [&](Size& size) { size = sizes(size); });
  return view;
}

}  // namespace

// Records the segment's steps, and finds its ports and results.
class Segment::Tracer {
 public:
  Tracer(Segment& segment, const LoadedModel& model, const Block& block, const Environment& given)
      : segment_(segment), model_(model), block_(block), given_(given) {}

  std::shared_ptr<const Program> trace(std::size_t position) {
    auto symbols = std::make_unique<SymbolTable>();
    {
      const RecordingScope scope(&recording_);
      const PrecisionScope precision(model_.precision);
      environment_ =
          Signature::stand_ins(given_, segment_.pattern_.make_sizes(*symbols), model_.device);
      const Environment inputs = environment_;
      add_input_ports();
      record_steps(std::span(block_.steps).subspan(position));
      add_results(position);
      for (Binding& binding : segment_.bindings_)
        binding.appends = binding.is_cache && !inputs.at(binding.value).room();
    }
    environment_.clear();
    log(TENON_LOG_DEBUG, "traced ", segment_.step_count_, " nodes over ", symbols->symbols().size(),
        " symbolic sizes");
    return std::make_shared<const Program>(model_.device, std::move(symbols), std::move(recording_),
                                           std::move(ports_));
  }

 private:
  void add_port(const Tensor& tensor, PortRole role, const Binding& binding) {
    port_numbers_.emplace(tensor.storage.get(), ports_.size());
    ports_.push_back({tensor, role});
    segment_.bindings_.push_back(binding);
  }

  // What a loop's body reads from outside would otherwise be copied at every trip.
  void add_input_ports() {
    for (const auto& [id, value] : environment_) {
      if (const Room* room = value.room()) {
        add_port(room->buffer, PortRole::in_place, {.value = id, .is_cache = true});
      } else if (value.is_computed()) {
        const bool is_invariant =
            model_.network.values[id].is_invariant ||
            (block_.is_repeated && std::ranges::binary_search(block_.outer_values, id));
        add_port(value.tensor(), is_invariant ? PortRole::in_place : PortRole::input, {id});
      }
    }
  }

  void record_steps(std::span<const Step> steps) {
    for (const Step& step : steps) {
      if (reads_given_sequence(step) || !try_record(step)) return;
      ++segment_.step_count_;
      for (const ValueId value : step.last_reads)
        environment_.erase(value);  // A small environment is a quick one.
    }
  }

  bool reads_given_sequence(const Step& step) const {
    const auto is_given_sequence = [&](ValueId id) {
      const auto found = given_.find(id);
      return found != given_.end() && found->second.is_sequence();
    };
    const auto reads_one = [&](const Block& inner) {
      return std::ranges::any_of(inner.outer_values, is_given_sequence);
    };
    return std::ranges::any_of(step.inputs, is_given_sequence) ||
           std::ranges::any_of(step.blocks, reads_one);
  }

  // Records all of a step, or if it needs data none of it: the step then runs again from its start,
  // and a random draw that the program had kept would be made twice.
  bool try_record(const Step& step) {
    const std::size_t earlier_nodes = recording_.nodes.size();
    try {
      interpret(model_, step, environment_);
      return true;
    } catch (const NeedsData&) {
      recording_.truncate(earlier_nodes);
      return false;
    }
  }

  void add_results(std::size_t position) {
    const std::size_t end = position + segment_.step_count_;
    for (const Step& step : std::span(block_.steps).first(end).subspan(position)) {
      for (const ValueId id : step.outputs) {
        if (!environment_.contains(id) || !block_.is_needed_from(end, id)) continue;
        const auto as_result = [&](const Value& value) {
          return value.is_computed() ? Value::computed(as_port(value.tensor(), id))
                                     : value.unplaced();
        };
        segment_.results_[id] = environment_.at(id).map_tensors(as_result);
      }
    }
  }

  Tensor as_port(const Tensor& result, ValueId id) {
    const auto known = port_numbers_.find(result.storage.get());
    if (known != port_numbers_.end()) {
      // A cache comes first: to compare its view would be a guard on whether it is full.
      if (segment_.bindings_[known->second].is_cache) return result;
      if (same_view(result, ports_[known->second].tensor)) return result;
    }
    const bool is_own = known == port_numbers_.end() && !result.storage->is_frozen() &&
                        is_contiguous(result) && covers_storage(result);
    Tensor port = is_own ? result : clone(result);
    make_persistent(port);
    add_port(port, PortRole::output, {id});
    return port;
  }

  Segment& segment_;
  const LoadedModel& model_;
  const Block& block_;
  const Environment& given_;
  Environment environment_;
  Recording recording_{.allows_repeats = true};
  std::vector<ProgramPort> ports_;
  std::unordered_map<const Storage*, std::size_t> port_numbers_;
};

Segment::Segment(const LoadedModel& model, const Block& block, std::size_t position,
                 const Environment& environment, Pattern pattern)
    : pattern_(std::move(pattern)) {
  const Range range("model plan");
  program_ = Tracer(*this, model, block, environment).trace(position);
}

void Segment::run(const Schedule& schedule, Launcher& launcher, const RunControl& control,
                  const Targets& targets, Environment& environment) const {
  std::vector<Tensor> ports;
  ports.reserve(bindings_.size());
  for (std::size_t port = 0; port < bindings_.size(); ++port)
    ports.push_back(port_tensor(port, schedule, targets, environment));

  launcher.run(schedule, ports, control);

  for (const Binding& binding : bindings_) {
    Room* const room = binding.appends ? environment.at(binding.value).room() : nullptr;
    if (room) room->is_taken = true;
  }
  const auto make_real = [&](const Value& value) {
    return real_result(value, schedule.sizes, ports);
  };
  for (const auto& [id, traced] : results_)
    environment.insert_or_assign(id, traced.map_tensors(make_real));
}

Tensor Segment::port_tensor(std::size_t port, const Schedule& schedule, const Targets& targets,
                            const Environment& environment) const {
  const Binding& binding = bindings_[port];
  const auto& [traced, role] = program_->ports()[port];
  if (role != PortRole::output) {
    const Value& given = environment.at(binding.value);
    return binding.is_cache ? given.room()->buffer : given.tensor();
  }
  const Shape shape = with_values(traced, schedule.sizes).shape;
  const auto target = targets.find(binding.value);
  const bool suits = target != targets.end() && target->second.dtype == traced.dtype &&
                     target->second.shape == shape && !results_.at(binding.value).is_sequence();
  return suits ? target->second : empty(shape, traced.dtype, program_->device());
}

Value Segment::real_result(const Value& traced, const SizeValues& sizes,
                           std::span<const Tensor> ports) const {
  if (traced.is_known()) return traced;
  if (traced.is_symbolic()) return traced.evaluated(std::cref(sizes));
  const std::size_t port = program_->block_of(traced.tensor().storage.get()).value();
  if (!bindings_[port].is_cache) return Value::computed(ports[port]);
  Tensor view = with_values(traced.tensor(), sizes);
  view.storage = ports[port].storage;
  return Value::computed(std::move(view));
}

}  // namespace tenon::core::onnx
