// `tenon bench`: the time of a replay and its wait, with the inputs already on the device.
#include <tenon/library.hpp>
#include <tenon/stream.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <optional>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "cli/reports.hpp"
#include "cli/session.hpp"

namespace tenon::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Timing stops at whichever limit comes first.
struct Budget {
  std::size_t runs = std::numeric_limits<std::size_t>::max();
  Clock::duration time = Clock::duration::max();
};

constexpr Budget kWarmUp{.runs = 10, .time = std::chrono::milliseconds(200)};
constexpr Budget kDefaultBudget{.time = std::chrono::seconds(1)};

template <class Unit>
double time_since(Clock::time_point start) {
  return std::chrono::duration<double, Unit>(Clock::now() - start).count();
}

// Microseconds, shortest first.
std::vector<double> time_runs(const std::function<void()>& run, Budget budget) {
  std::vector<double> times;
  const Clock::time_point first = Clock::now();
  do {
    const Clock::time_point start = Clock::now();
    run();
    times.push_back(time_since<std::micro>(start));
  } while (times.size() < budget.runs && Clock::now() - first < budget.time);
  std::ranges::sort(times);
  return times;
}

// By the nearest rank.
double quantile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<std::size_t>(std::ceil(share * sorted.size())) - 1];
}

void print(const BenchReport& report) {
  std::cout << std::fixed << std::setprecision(1)  //
            << "device     " << report.device << '\n'
            << "median     " << report.median_us << " us, of " << report.runs << " runs\n"
            << "p99        " << report.p99_us << " us\n"
            << "fastest    " << report.min_us << " us\n"
            << "load       " << report.load_ms << " ms\n"
            << "first run  " << report.first_run_ms << " ms\n"
            << "memory     " << report.memory.in_use << " bytes in use, of "
            << report.memory.reserved << " reserved\n";
  if (!report.plan) return;
  std::cout << "plan       " << report.plan->kernels << " kernels, an arena of "
            << report.plan->arena_bytes << " bytes\n";
}

// A model whose shapes or branches depend on its data is no single graph.
std::optional<CapturedRun> try_capture(const Model& model, const NamedTensors& inputs,
                                       const Arguments& arguments) {
  try {
    return CapturedRun(model, inputs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::capture || arguments.profile) throw;
    std::cerr << "tenon: timing whole runs, since this model reads data on the host\n";
    return std::nullopt;
  }
}

}  // namespace

void bench(const Arguments& arguments) {
  check_outputs(arguments);
  const Device device = set_up_device(arguments);
  const Stream stream = Stream::current(device);
  BenchReport report{.model = arguments.model, .device = device.name()};
  report.threads = get_num_threads();

  const Clock::time_point loading = Clock::now();
  const Model model(arguments.model, {device, arguments.precision});
  report.load_ms = time_since<std::milli>(loading);

  const NamedTensors inputs = place_inputs(model, read_or_generate_inputs(model, arguments.inputs));
  const Clock::time_point planning = Clock::now();
  const std::optional<CapturedRun> captured = try_capture(model, inputs, arguments);
  const auto run_and_wait = [&] {
    if (captured) {
      captured->graph().replay();
    } else {
      model.run(inputs);
    }
    stream.synchronize();
  };
  run_and_wait();
  report.first_run_ms = time_since<std::milli>(planning);

  time_runs(run_and_wait, kWarmUp);
  const Budget budget = arguments.runs ? Budget{.runs = *arguments.runs} : kDefaultBudget;
  const std::vector<double> times = time_runs(run_and_wait, budget);
  report.runs = times.size();
  report.median_us = quantile(times, 0.5);
  report.p99_us = quantile(times, 0.99);
  report.min_us = times.front();
  report.memory = device.memory();
  if (captured) report.plan = {captured->graph().kernel_count(), captured->graph().arena_bytes()};

  if (arguments.json) {
    std::cout << bench_json(report) << '\n';
  } else {
    print(report);
  }
  if (arguments.profile && captured) {
    profile(captured->graph(), *arguments.profile, arguments.json ? std::cerr : std::cout);
  }
}

}  // namespace tenon::cli
