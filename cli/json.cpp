// Every JSON document that the command writes. The library is slow to compile, so they share a
// file.
#include <nlohmann/json.hpp>

#include "cli/reports.hpp"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& document) {
  constexpr int kIndent = 2;
  return document.dump(kIndent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json sizes_json(const NamedSizes& sizes) {
  Json object = Json::object();
  for (const auto& [name, size] : sizes) {
    object[name] = {{"low", size.low}, {"high", size.high}};
  }
  return object;
}

const char* name_of(StopReason reason) {
  switch (reason) {
    case StopReason::end_of_text: return "end_of_text";
    case StopReason::max_tokens: return "max_tokens";
    case StopReason::context_length: return "context_length";
    case StopReason::stop_string: return "stop_string";
    case StopReason::callback: return "callback";
  }
  return "unknown";
}

double rate(std::int64_t count, double seconds) {
  return seconds > 0 ? static_cast<double>(count) / seconds : 0;
}

}  // namespace

std::string devices_json(const std::vector<Device>& devices,
                         const std::vector<PluginAttempt>& plugins) {
  Json document = {{"devices", Json::array()}, {"plugins", Json::array()}};
  for (const Device device : devices) {
    document["devices"].push_back({{"name", device.name()}, {"description", device.description()}});
  }
  for (const PluginAttempt& plugin : plugins) {
    document["plugins"].push_back({{"path", plugin.path},
                                   {"state", to_string(plugin.state)},
                                   {"backend", plugin.backend},
                                   {"message", plugin.message}});
  }
  return dump(document);
}

std::string bench_json(const BenchReport& report) {
  Json document = {{"model", report.model},
                   {"device", report.device},
                   {"threads", report.threads},
                   {"runs", report.runs},
                   {"sizes", sizes_json(report.sizes)},
                   {"whole_runs", report.whole_runs},
                   {"plans_built", report.plans_built},
                   {"mean_us", report.mean_us},
                   {"median_us", report.median_us},
                   {"p99_us", report.p99_us},
                   {"min_us", report.min_us},
                   {"load_ms", report.load_ms},
                   {"first_run_ms", report.first_run_ms},
                   {"bytes_in_use", report.memory.in_use},
                   {"bytes_reserved", report.memory.reserved}};
  if (report.plan) {
    document["kernels"] = report.plan->kernels;
    document["arena_bytes"] = report.plan->arena_bytes;
  }
  if (report.decoding) {
    document["prompt_length"] = report.decoding->prompt_length;
    document["prompt_ms"] = report.decoding->prompt_ms;
    document["tokens_per_second"] = report.decoding->tokens_per_second;
    document["tokens"] = report.decoding->tokens;
  }
  return dump(document);
}

std::string generation_json(const Generation& made, Device device) {
  return dump({{"device", device.name()},
               {"text", made.text},
               {"tokens", made.tokens},
               {"stop_reason", name_of(made.stop_reason)},
               {"prompt_tokens", made.prompt_tokens},
               {"prompt_tokens_per_second", rate(made.prompt_tokens, made.prompt_seconds)},
               {"tokens_per_second", rate(std::ssize(made.tokens) - 1, made.decode_seconds)}});
}

}  // namespace tenon::cli
