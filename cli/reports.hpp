// What the subcommands find out, and its form as JSON.
#pragma once

#include <tenon/device.hpp>
#include <tenon/graph.hpp>
#include <tenon/language_model.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "cli/sizes.hpp"

namespace tenon::cli {

struct PlanSize {
  std::size_t kernels;
  std::uint64_t arena_bytes;
};

struct Decoding {
  std::int64_t prompt_length;
  double prompt_ms;
  double tokens_per_second;
  std::vector<std::int64_t> tokens;  // What the prompt gave, and then each timed run.
};

struct BenchReport {
  std::string model;
  std::string device;
  int threads;
  std::size_t runs;
  NamedSizes sizes;
  bool whole_runs;            // Runs of the model were timed, not replays.
  std::uint64_t plans_built;  // During the timed runs.
  double mean_us;
  double median_us;
  double p99_us;
  double min_us;
  double load_ms;
  double first_run_ms;
  MemoryUsage memory;
  std::optional<PlanSize> plan;  // If the run is one graph.
  std::optional<Decoding> decoding;
};

std::string to_string(PluginState state);

// Bytes that are not UTF-8 become U+FFFD.
std::string devices_json(const std::vector<Device>& devices,
                         const std::vector<PluginAttempt>& plugins);
std::string bench_json(const BenchReport& report);
std::string generation_json(const Generation& made, Device device);

// Times the kernels of a few runs, prints a table of them and writes their trace to a file.
void profile(const std::function<std::vector<KernelTime>()>& time_a_run,
             const std::string& trace_path, std::ostream& table);

}  // namespace tenon::cli
