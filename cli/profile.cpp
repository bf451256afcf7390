// --profile: where a run's time goes.
#include <algorithm>

#include "cli/reports.hpp"

namespace tenon::cli {
namespace {

constexpr int kRounds = 5;

// Each kernel's best time, which leaves out cold caches and interruptions. A run that took another
// way through the model does not count.
std::vector<KernelTime> best_times(const std::function<std::vector<KernelTime>()>& time_a_run) {
  std::vector<KernelTime> best = time_a_run();
  for (int round = 1; round < kRounds; ++round) {
    const std::vector<KernelTime> times = time_a_run();
    if (!std::ranges::equal(times, best, {}, &KernelTime::name, &KernelTime::name)) continue;
    for (std::size_t i = 0; i < best.size(); ++i) {
      best[i].seconds = std::min(best[i].seconds, times[i].seconds);
    }
  }
  return best;
}

}  // namespace

void profile(const std::function<std::vector<KernelTime>()>& time_a_run,
             const std::string& trace_path, std::ostream& table) {
  const std::vector<KernelTime> kernels = best_times(time_a_run);
  table << profile_table(kernels);
  save_trace(trace_path, kernels);
}

}  // namespace tenon::cli
