// The settings in a model's folder: config.json and generation_config.json, or genai_config.json.
#pragma once

#include <map>
#include <string>

#include "core/text/generation/options.hpp"

namespace tenon::core::generation {

// Lengths and positions count the decoder's prompt too, as they do in transformers.
struct Config {
  std::string model_type;
  std::optional<std::int64_t> context_length;
  std::optional<std::int64_t> vocabulary_size;
  // Only onnxruntime-genai names its files.
  std::string decoder_file;
  std::string encoder_file;

  std::optional<std::int64_t> bos_token;
  std::optional<std::int64_t> decoder_start_token;
  Tokens eos_tokens;

  bool samples = false;
  Sampling sampling;
  std::optional<std::int64_t> max_new_tokens;
  std::optional<std::int64_t> max_length;
  std::optional<std::int64_t> min_new_tokens;
  std::int64_t min_length = 0;
  std::vector<std::string> stop_strings;

  Tokens suppressed;
  Tokens suppressed_at_start;
  std::vector<Tokens> bad_words;
  std::int64_t no_repeat_ngram_size = 0;
  std::map<std::int64_t, std::int64_t> forced_tokens;  // By position.
  Tokens forced_eos_tokens;

  // Whisper's.
  std::optional<bool> is_multilingual;
  std::string language;
  std::string task;
};

Config read_config(const std::string& folder);

}  // namespace tenon::core::generation
