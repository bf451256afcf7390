// The rules of one generation: the caller's options, checked and joined with the folder's.
#pragma once

#include <span>

#include "core/text/generation/config.hpp"
#include "core/text/generation/sampling.hpp"

namespace tenon::core::generation {

class Rules {
 public:
  // Refuses options out of range, and a decoder's prompt that leaves no room for a token.
  Rules(const Config& config, const Options& options, std::int64_t prompt_length);

  const Sampling& sampling() const { return sampling_; }
  const std::vector<std::string>& stop_strings() const { return stop_strings_; }
  bool is_eos(std::int64_t token) const;

  // The most new tokens, and whether it is the context that sets that limit.
  std::int64_t max_tokens() const { return max_tokens_; }
  bool ends_at_context() const { return ends_at_context_; }

  // Whether any step has a restriction, and whether that depends on the token just before it.
  bool restricts() const;
  bool needs_last_token() const;
  // For the token at this position. `sequence` has all before it, if needs_last_token().
  Restriction restriction_at(std::int64_t position, std::span<const std::int64_t> sequence) const;

 private:
  void limit_length(const Options& options);

  const Config& config_;
  std::int64_t prompt_length_;
  Sampling sampling_;
  std::vector<std::string> stop_strings_;
  std::int64_t min_tokens_ = 0;
  std::int64_t max_tokens_ = 0;
  bool ends_at_context_ = false;
};

}  // namespace tenon::core::generation
