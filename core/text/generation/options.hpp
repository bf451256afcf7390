// What a caller asks of one generation.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::core::generation {

using Tokens = std::vector<std::int64_t>;

// How a token is chosen from the logits. The defaults are those of transformers.
struct Sampling {
  double temperature = 1;   // 0 is greedy.
  std::int64_t top_k = 50;  // 0 is no limit.
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  std::uint64_t seed = 0;
};

// What is left out comes from the folder's configuration.
struct Options {
  std::optional<std::int64_t> max_tokens;
  std::optional<std::int64_t> min_tokens;
  std::optional<double> temperature;
  std::optional<std::int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<std::uint64_t> seed;
  std::vector<std::string> stop;
  bool parse_special_tokens = false;
  bool reuses_cache = true;
  std::string language;
  std::string task;
};

}  // namespace tenon::core::generation
