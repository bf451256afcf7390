#include "cli/session.hpp"

#include <tenon/library.hpp>
#include <tenon/runner.hpp>

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

namespace tenon::cli {
namespace {

// A capture would unroll them, and a run does not.
bool has_loops(const Model& model) {
  constexpr std::array kLoops{"GRU", "LSTM", "Loop",
                              "RNN", "Scan", "com.microsoft.DynamicQuantizeLSTM"};
  const auto& counts = model.info().operator_counts;
  return std::ranges::any_of(kLoops, [&](const char* type) { return counts.count(type) > 0; });
}

}  // namespace

Device set_up_device(const Arguments& arguments) {
  if (arguments.threads > 0) set_num_threads(arguments.threads);
  if (arguments.device != "auto") return Device(arguments.device);

  const Device device = Device::best();
  std::cerr << "tenon: using " << device << " (" << device.description() << ")";
  if (device.is_cpu()) std::cerr << "; `tenon devices` says why no other is usable";
  std::cerr << '\n';
  return device;
}

NamedTensors place_inputs(const Model& model, NamedTensors inputs) {
  for (const Port& port : model.inputs()) {
    const auto found = inputs.find(port.name);
    if (found == inputs.end()) continue;
    Tensor& input = found->second;
    input = port.steers_shapes ? input.freeze() : input.to(model.device());
  }
  return inputs;
}

RepeatedRun::RepeatedRun(const Model& model, NamedTensors placed_inputs)
    : model_(model), inputs_(std::move(placed_inputs)) {
  if (has_loops(model)) return;
  try {
    graph_ = capture(model.device(), [&] { outputs_ = model.run(inputs_); });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::capture) throw;
  }
}

void RepeatedRun::run() const {
  if (graph_) {
    graph_->replay();
  } else {
    model_.run(inputs_);
  }
}

std::string RepeatedRun::plan(PlanFormat format) const {
  return graph_ ? graph_->plan(format) : Runner(model_).inspect(inputs_).plan(format);
}

std::vector<KernelTime> RepeatedRun::time_kernels() const {
  return graph_ ? graph_->profile() : Runner(model_).inspect(inputs_).times();
}

}  // namespace tenon::cli
