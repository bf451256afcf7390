#include "tests/property/runs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tenon::test {
namespace {

constexpr int kRounds = 3;
constexpr int kRebindingRound = 2;
constexpr std::uint64_t kSeed = 7;

void add_extremes(Array& array, Inputs choices, bool overflows) {
  if (choices.pick(1, 5) > 1) return;
  const std::vector<Number> extremes = extreme_values(array.dtype);
  Number extreme = extremes[choices.pick(0, std::ssize(extremes) - 1)];
  if (overflows && std::abs(extreme) == highest(array.dtype)) extreme *= kInfinity;
  array.values[choices.pick(0, array.size() - 1)] = extreme;
  if (choices.pick(1, 8) == 1) std::ranges::fill(array.values, extreme);
}

void nudge(Array& array, Inputs choices) {
  for (Number& value : array.values) {
    value = round_to(array.dtype, value * (1 - choices.pick(0, 2) * epsilon(array.dtype)));
  }
}

// One program with its inputs, on one device.
class Runner {
 public:
  Runner(const Program& program, const Draws& draws, DType dtype, Device device)
      : program_(program), draws_(draws), dtype_(dtype), device_(device) {}

  void add_input(const InputSpec& spec) {
    specs_.push_back(spec);
    inputs_.push_back(draw(inputs_.size(), 0));
    if (spec.frozen) inputs_.back().freeze();
  }

  // Inputs that have not been added yet are added as they are asked for.
  Outcome run_eagerly(const Machine::Observer& observe = {}) {
    for (int round = 0; round < kRounds; ++round) {
      for (const std::size_t i : changing_inputs(round)) {
        inputs_[i].copy_from(draw(i, round));
      }
      Machine machine = make_machine(observe);
      machine.run(program_.seeds, program_.repertoire);
      read(round, machine.finish());
    }
    return std::move(outcome_);
  }

  // The first `inner_steps` are a graph of their own.
  Outcome run_captured(std::size_t inner_steps) {
    Machine machine = make_machine({});
    const std::span steps(program_.seeds);
    const Graph inner =
        capture(device_, [&] { machine.run(steps.first(inner_steps), program_.repertoire); });
    Tensors outputs;
    const Graph graph = capture(device_, [&] {
      inner.replay();
      machine.run(steps.subspan(inner_steps), program_.repertoire);
      outputs = machine.finish();
    });
    outcome_.plan = graph.plan();

    for (int round = 0; round < kRounds; ++round) {
      replay(graph, round);
      read(round, outputs);
    }
    return std::move(outcome_);
  }

  const std::vector<InputSpec>& specs() const { return specs_; }

 private:
  Machine make_machine(const Machine::Observer& observe) {
    auto supply = [this, next = std::size_t{0}](const InputSpec& spec) mutable {
      if (next == inputs_.size()) add_input(spec);
      return inputs_[next++];
    };
    return {{dtype_, device_}, generator_, supply, observe};
  }

  Tensor draw(std::size_t input, int round) const {
    const InputSpec& spec = specs_[input];
    const bool is_real = is_floating_point(spec.dtype);
    const std::uint64_t seed = input * kRounds + round;
    const DType drawn = is_real ? draws_.rounding : spec.dtype;
    Array array = Inputs(seed).uniform(drawn, spec.shape, spec.low, spec.high);
    if (!is_real) return to_tensor(array, device_);

    if (draws_.extremes)
      add_extremes(array, Inputs(seed << 32 | *draws_.extremes), draws_.overflows);
    if (draws_.nudges) nudge(array, Inputs(seed << 32 | *draws_.nudges));
    array.dtype = dtype_;
    return to_tensor(array, device_);
  }

  std::vector<std::size_t> changing_inputs(int round) const {
    std::vector<std::size_t> changing;
    for (std::size_t i = 0; round > 0 && i < inputs_.size(); ++i) {
      if (!specs_[i].frozen && (i + round) % 3 != 0) changing.push_back(i);
    }
    return changing;
  }

  void replay(const Graph& graph, int round) {
    std::vector<std::pair<Tensor, Tensor>> rebound;
    for (const std::size_t i : changing_inputs(round)) {
      const Tensor values = draw(i, round);
      const Tensor replacement = round == kRebindingRound ? rebind(graph, inputs_[i]) : Tensor();
      (replacement.defined() ? replacement : inputs_[i]).copy_from(values);
      if (replacement.defined()) rebound.emplace_back(inputs_[i], replacement);
    }
    graph.replay();
    // Outputs that are views of an input still show the original.
    for (const auto& [original, replacement] : rebound) {
      original.copy_from(replacement);
    }
  }

  // The replacement is less well aligned. There is none for an input that no op uses.
  static Tensor rebind(const Graph& graph, const Tensor& input) {
    const Tensor storage = empty({input.numel() + 1}, TensorOptions::like(input));
    Tensor replacement = storage.slice(0, 1).view(input.shape());
    try {
      graph.rebind(input, replacement);
    } catch (const Error& error) {
      if (std::string(error.what()).find("input or output") == std::string::npos) throw;
      return {};
    }
    return replacement;
  }

  void read(int round, const Tensors& outputs) {
    const auto add = [&](const char* role, std::size_t i, const Tensor& tensor) {
      const std::string name = role + std::to_string(i) + " in round " + std::to_string(round);
      outcome_.readings.push_back({name, to_array(tensor)});
    };
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      add("output ", i, outputs[i]);
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!specs_[i].frozen) add("input ", i, inputs_[i]);
    }
  }

  const Program& program_;
  Draws draws_;
  DType dtype_;
  Device device_;
  Generator generator_{kSeed, device_};
  std::vector<InputSpec> specs_;
  Tensors inputs_;
  Outcome outcome_;
};

}  // namespace

FirstRun::FirstRun(const Program& program, const Draws& draws, DType dtype) {
  Runner runner(program, draws, dtype, Device::cpu());
  outcome = runner.run_eagerly([&](const std::string& what, const Tensor& value) {
    largest = std::max(largest, abs(value).max().item<double>());
    listing += what + (value.is_frozen() ? " frozen " : " ") + to_string(value.shape()) +
               " with strides " + to_string(value.strides()) + '\n';
  });
  listing.resize(listing.size() / kRounds);
  inputs = runner.specs();
}

Outcome run(const Program& program, const std::vector<InputSpec>& inputs, const Draws& draws,
            Device device, Mode mode) {
  Runner runner(program, draws, draws.rounding, device);
  for (const InputSpec& spec : inputs) {
    runner.add_input(spec);
  }
  if (mode == Mode::eager) return runner.run_eagerly();
  return runner.run_captured(mode == Mode::nested ? program.seeds.size() / 2 : 0);
}

}  // namespace tenon::test
