#include "core/model/runner.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/runtime/range.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::onnx {
namespace {

std::optional<std::size_t> find_port(std::span<const Port> ports, std::string_view name) {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return port.declared.name == name; });
  return found == ports.end() ? std::nullopt : std::optional<std::size_t>(found - ports.begin());
}

bool overlaps_any(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(
      others, [&](const Tensor& other) { return other.defined() && may_overlap(tensor, other); });
}

}  // namespace

std::optional<std::size_t> find_past(std::span<const Port> inputs, const std::string& output) {
  constexpr std::string_view kPresent = "present";
  const std::size_t start = output.find(kPresent);
  if (start == std::string::npos) return std::nullopt;
  for (const char* past : {"past_key_values", "past"}) {
    const auto input = find_port(inputs, std::string(output).replace(start, kPresent.size(), past));
    if (input) return input;
  }
  return std::nullopt;
}

// One run, on copies of the runner's states.
class Runner::Run {
 public:
  Run(const Runner& runner, std::span<const Tensor> inputs, std::span<const Tensor> targets)
      : runner_(runner),
        device_(runner.model_->device()),
        inputs_(inputs),
        targets_(targets),
        states_(runner.states_) {}

  Environment start() {
    Environment environment;
    const std::size_t first_carried = inputs_.size() - states_.size();
    for (std::size_t i = 0; i < first_carried; ++i) {
      if (inputs_[i].defined()) environment[runner_.inputs_[i].value] = Value::computed(inputs_[i]);
    }
    for (std::size_t i = 0; i < states_.size(); ++i) {
      auto value = states_[i].start(inputs_[first_carried + i], runner_.inputs_, inputs_, device_);
      if (value) environment[states_[i].input().value] = std::move(*value);
    }
    return environment;
  }

  // A target that overlaps an input is written only afterwards, through a copy.
  Targets direct_targets() const {
    const std::vector<Port>& outputs = runner_.model_->network().outputs;
    Targets direct;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (!targets_[i].defined() || overlaps_any(targets_[i], inputs_)) continue;
      direct.emplace(outputs[runner_.outputs_[i]].value, targets_[i]);
    }
    for (const CarriedState& state : states_) {
      if (state.spare().defined()) direct.emplace(outputs[state.output()].value, state.spare());
    }
    return direct;
  }

  // Gives the outputs if there are no targets.
  std::vector<Tensor> finish(Values values) {
    OutputSeparator separator(inputs_, device_);
    for (const Tensor& target : targets_)
      separator.avoid(target);
    for (const CarriedState& state : states_)
      separator.avoid(state.memory());
    for (CarriedState& state : states_)
      state.finish(values[state.output()], separator, device_);

    std::vector<Tensor> outputs;
    for (std::size_t i = 0; i < runner_.outputs_.size(); ++i) {
      Value& value = values[runner_.outputs_[i]];
      if (targets_.empty()) {
        outputs.push_back(separator.take(value));
      } else if (targets_[i].defined()) {
        outputs.push_back(source_for(i, value.tensor()));
      } else {
        outputs.emplace_back();
      }
    }
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (targets_[i].defined()) copy(targets_[i], outputs[i]);
    }
    return outputs;
  }

  std::vector<CarriedState> take_states() { return std::move(states_); }

 private:
  // An output may be an input, which another output's target is about to overwrite.
  Tensor source_for(std::size_t position, const Tensor& output) const {
    const Tensor& target = targets_[position];
    if (target.dtype != output.dtype || target.shape != output.shape) {
      const Port& port = runner_.model_->network().outputs[runner_.outputs_[position]];
      reject("run_into", "output '", port.declared.name, "' is ", output, ", but its target is ",
             target);
    }
    return !same_view(output, target) && overlaps_any(output, targets_) ? clone(output) : output;
  }

  const Runner& runner_;
  Device& device_;
  std::span<const Tensor> inputs_;
  std::span<const Tensor> targets_;
  std::vector<CarriedState> states_;
};

std::shared_ptr<Runner> Runner::create(std::shared_ptr<Model> model) {
  std::shared_ptr<Runner> runner(new Runner(std::move(model)));
  runner->model_->device().add_cache(runner);
  return runner;
}

Runner::Runner(std::shared_ptr<Model> model) : model_(std::move(model)) {
  list_ports();
}

void Runner::carry(std::string_view output, std::string_view input) {
  const std::lock_guard lock(mutex_);
  const auto from = find_port(model_->network().outputs, output);
  const auto to = find_port(model_->network().inputs, input);
  if (!from) reject("carry", "the model has no output '", output, "'");
  if (!to) reject("carry", "the model has no input '", input, "'");
  add_state(*from, *to, CarriedState::Kind::any);
  list_ports();
}

void Runner::carry_caches() {
  const std::lock_guard lock(mutex_);
  const Network& network = model_->network();
  bool has_found_any = false;
  for (std::size_t output = 0; output < network.outputs.size(); ++output) {
    const auto input = find_past(network.inputs, network.outputs[output].declared.name);
    if (!input) continue;
    has_found_any = true;
    add_state(output, *input, CarriedState::Kind::keys_or_values);
    list_ports();
  }
  if (!has_found_any) {
    reject("carry_caches",
           "no output named like 'present.0.key' has an input named like "
           "'past_key_values.0.key' or 'past.0.key'; name each pair with carry");
  }
}

void Runner::add_state(std::size_t output, std::size_t input, CarriedState::Kind kind) {
  const Network& network = model_->network();
  const ValueInfo& from = network.outputs[output].declared;
  const Port& to = network.inputs[input];
  for (const CarriedState& state : states_) {
    if (&state.input() != &to) continue;
    if (state.output() == output) return;
    reject("carry", "input '", to.declared.name, "' is carried already, from another output");
  }
  if (from.type && to.declared.type && from.type->code != to.declared.type->code) {
    reject("carry", "output '", from.name, "' is ", from.type->name(), ", but input '",
           to.declared.name, "' is ", to.declared.type->name());
  }
  states_.emplace_back(network, output, input, kind);
}

void Runner::list_ports() {
  const Network& network = model_->network();
  std::vector<Port> inputs;
  for (const Port& port : network.inputs) {
    const auto takes_it = [&](const CarriedState& state) { return &state.input() == &port; };
    if (std::ranges::none_of(states_, takes_it)) inputs.push_back(port);
  }
  for (const CarriedState& state : states_)
    inputs.emplace_back(state.input()).has_default = true;
  std::vector<std::size_t> outputs;
  for (std::size_t output = 0; output < network.outputs.size(); ++output) {
    if (std::ranges::count(states_, output, &CarriedState::output) == 0) outputs.push_back(output);
  }
  inputs_ = std::move(inputs);
  outputs_ = std::move(outputs);
}

std::size_t Runner::output_count() {
  const std::lock_guard lock(mutex_);
  return outputs_.size();
}

std::vector<Tensor> Runner::run(std::span<const GivenInput> inputs, std::size_t output_count) {
  const std::lock_guard lock(mutex_);
  if (output_count != outputs_.size()) {
    reject("run", "the runner has ", outputs_.size(), " outputs, not ", output_count);
  }
  return execute(inputs, {}, nullptr);
}

void Runner::inspect(std::span<const GivenInput> inputs, Inspection& inspection) {
  const std::lock_guard lock(mutex_);
  execute(inputs, {}, &inspection);
}

void Runner::run_into(std::span<const GivenInput> inputs, std::span<const GivenInput> outputs) {
  const std::lock_guard lock(mutex_);
  execute(inputs, match_targets(outputs), nullptr);
}

// A tensor for each output that is not carried, undefined for those that the caller does not want.
std::vector<Tensor> Runner::match_targets(std::span<const GivenInput> outputs) const {
  constexpr std::string_view kOp = "run_into";
  const std::vector<Port>& ports = model_->network().outputs;
  std::vector<Tensor> targets(outputs_.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, tensor] = outputs[i];
    const auto has_name = [&name = name, &ports](std::size_t output) {
      return ports[output].declared.name == name;
    };
    const std::size_t position =
        name ? std::ranges::find_if(outputs_, has_name) - outputs_.begin() : i;
    if (position >= targets.size()) {
      if (!name)
        reject(kOp, outputs.size(), " targets are too many for ", targets.size(), " outputs");
      reject(kOp, "the model has no output '", *name, "', or it is carried");
    }
    const std::string& own_name = ports[outputs_[position]].declared.name;
    if (!tensor.defined()) reject(kOp, "the target of '", own_name, "' is null or undefined");
    if (targets[position].defined()) reject(kOp, "output '", own_name, "' has two targets");
    if (overlaps_any(tensor, targets))
      reject(kOp, "the target of '", own_name, "' overlaps another");
    check_target(kOp, tensor);
    targets[position] = tensor;
  }
  return targets;
}

std::vector<Tensor> Runner::execute(std::span<const GivenInput> given,
                                    std::span<const Tensor> targets, Inspection* inspection) {
  forbid_during_capture("a runner's run");
  forbid_while_differentiating("a runner's run");
  const Range range("model run");
  const std::vector<Tensor> inputs = match_inputs(inputs_, given, model_->device());
  const std::shared_ptr<Stream>& stream = current_stream(model_->device());
  if (last_stream_ && stream != last_stream_) stream->wait(*last_stream_);  // For the state.
  last_stream_ = stream;

  std::unique_ptr<Launcher> launcher =
      launcher_ ? std::move(launcher_) : model_->plans().make_launcher();
  try {
    Run run(*this, inputs, targets);
    Environment environment = run.start();
    Executor executor(model_->loaded(), model_->plans(), *launcher, {&is_cancelled_, inspection},
                      run.direct_targets());
    std::vector<Tensor> outputs = run.finish(executor.run(std::move(environment)));
    states_ = run.take_states();
    launcher_ = std::move(launcher);
    return outputs;
  } catch (const Error& error) {
    launcher_ = std::move(launcher);
    if (error.status() == TENON_ERROR_CANCELLED) is_cancelled_ = false;
    rethrow_with_disagreement(error, inputs_, inputs);
  }
}

void Runner::reserve(int64_t capacity) {
  const std::lock_guard lock(mutex_);
  for (CarriedState& state : states_)
    state.reserve(capacity);
}

bool Runner::can_rewind(int64_t length) {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(states_,
                             [&](const CarriedState& state) { return state.can_rewind(length); });
}

void Runner::rewind(int64_t length) {
  const std::lock_guard lock(mutex_);
  if (length < 0) reject("rewind", "the length ", length, " is negative");
  if (states_.empty()) reject("rewind", "the runner carries no cache");
  for (const CarriedState& state : states_)
    state.check_rewind(length);
  for (CarriedState& state : states_)
    state.rewind(length);
}

void Runner::reset() {
  const std::lock_guard lock(mutex_);
  std::ranges::for_each(states_, &CarriedState::reset);
  is_cancelled_ = false;
}

void Runner::trim() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) launcher_.reset();
}

}  // namespace tenon::core::onnx
