// `tenon bench`: the time of a replay or a whole run, and its wait, with the inputs already on the
// device.
#include <tenon/library.hpp>
#include <tenon/stream.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numeric>
#include <optional>

#include "cli/commands.hpp"
#include "cli/input_maker.hpp"
#include "cli/outputs.hpp"
#include "cli/printable.hpp"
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

// Microseconds, shortest first. `prepare`, if there is one, comes before each run and is not timed.
std::vector<double> time_runs(const std::function<void()>& run, Budget budget,
                              const std::function<void()>& prepare = {}) {
  std::vector<double> times;
  const Clock::time_point first = Clock::now();
  do {
    if (prepare) prepare();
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
  std::cout << "device     " << report.device << '\n';
  for (const auto& [name, size] : report.sizes) {
    std::cout << "size       " << printable(name) << '=' << describe_size(size) << '\n';
  }
  if (report.whole_runs) {
    std::cout << "timed      whole runs, which built " << report.plans_built << " plans\n";
  }
  std::cout << std::fixed << std::setprecision(1)  //
            << "median     " << report.median_us << " us, of " << report.runs << " runs\n"
            << "mean       " << report.mean_us << " us\n"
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

  InputMaker maker(model, arguments);
  NamedTensors inputs;
  const auto draw_inputs = [&] {
    inputs.clear();  // Two sets at once would inflate the memory that is reported.
    inputs = place_inputs(model, maker.next());
    stream.synchronize();
  };
  draw_inputs();

  const bool sizes_vary = has_range(arguments.dims);
  const Clock::time_point planning = Clock::now();
  const std::optional<CapturedRun> captured =
      sizes_vary ? std::nullopt : try_capture(model, inputs, arguments);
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

  // The warm-up repeats the first run's sizes, so the timed runs plan for all others themselves.
  time_runs(run_and_wait, kWarmUp);
  const std::uint64_t plans_before = model.plan_counts().built;
  const Budget budget = arguments.runs ? Budget{.runs = *arguments.runs} : kDefaultBudget;
  const std::vector<double> times =
      sizes_vary ? time_runs(run_and_wait, budget, draw_inputs) : time_runs(run_and_wait, budget);
  report.runs = times.size();
  report.sizes = maker.sizes();
  report.whole_runs = !captured;
  report.plans_built = model.plan_counts().built - plans_before;
  report.mean_us = std::accumulate(times.begin(), times.end(), 0.0) / times.size();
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
