#include "core/graph/waves.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/graph/dependencies.hpp"
#include "core/graph/draft.hpp"

namespace tenon::core {
namespace {

// A step that runs earlier keeps its result alive for longer. So steps move only within a stretch
// that writes this much, which bounds the cost in memory and in cache.
constexpr double kMostBytesInStretch = 1 << 20;

// To write any part of a temporary is to hold all of it.
double bytes_held(const Tensor& output) {
  if (is_temporary(output)) return static_cast<double>(output.storage->bytes());
  return static_cast<double>(output.numel()) * static_cast<double>(output.element_size());
}

double bytes_written(const Node& step) {
  double bytes = 0;
  for_each_output(step, [&](const Tensor& output) { bytes += bytes_held(output); });
  return bytes;
}

std::vector<std::size_t> earliest_waves(const std::vector<Node>& steps) {
  const std::vector<Dependencies> dependencies = find_dependencies(steps);
  std::vector<std::size_t> waves;
  std::size_t wave_count = 0;
  std::size_t start_of_stretch = 0;
  double bytes_in_stretch = 0;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const double bytes = bytes_written(steps[step]);
    bytes_in_stretch += bytes;
    if (bytes_in_stretch > kMostBytesInStretch) {
      start_of_stretch = wave_count;
      bytes_in_stretch = bytes;
    }
    std::size_t wave = start_of_stretch;
    for (const std::int32_t earlier : dependencies[step])
      wave = std::max(wave, waves[earlier] + 1);
    waves.push_back(wave);
    wave_count = std::max(wave_count, wave + 1);
  }
  return waves;
}

}  // namespace

std::vector<std::size_t> sort_into_waves(std::vector<Node>& steps) {
  std::vector<std::size_t> waves = earliest_waves(steps);
  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t step) { return waves[step]; });

  std::vector<Node> sorted;
  sorted.reserve(steps.size());
  for (const std::size_t step : order)
    sorted.push_back(std::move(steps[step]));
  steps = std::move(sorted);
  std::ranges::sort(waves);
  return waves;
}

}  // namespace tenon::core
