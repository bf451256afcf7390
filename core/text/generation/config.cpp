#include "core/text/generation/config.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/formats/file.hpp"
#include "core/support/log.hpp"
#include "core/text/json.hpp"
#include "system/folder.hpp"
#include "system/paths.hpp"

namespace tenon::core::generation {
namespace {

using text::Json;

// Leaves the field as it is if the member is missing or null.
template <class T>
void read_member(const Json& object, std::string_view key, T& field) {
  field = object.get<T>(key, field);
}

template <class T>
void read_member(const Json& object, std::string_view key, std::optional<T>& field) {
  if (object.find(key)) field = object.get<T>(key);
}

void read_member(const Json& object, std::string_view key, std::string& field) {
  if (object.find(key)) field = object.get<std::string_view>(key);
}

// A single value stands for a list of one.
Json::List items_of(const Json& value) {
  return value.is_list() ? value.as<Json::List>() : Json::List(&value, 1);
}

template <class Visit>
void for_each_item(const Json& object, std::string_view key, const Visit& visit) {
  const Json* const value = object.find(key);
  if (value) about(key, [&] { std::ranges::for_each(items_of(*value), visit); });
}

void read_member(const Json& object, std::string_view key, Tokens& field) {
  for_each_item(object, key, [&](const Json& item) { field.push_back(item.as<int64_t>()); });
}

// Models name one setting in many ways. The first name that is there counts.
void read_first(const Json& object, std::initializer_list<std::string_view> keys,
                std::optional<int64_t>& field) {
  for (const std::string_view key : keys) {
    if (!field) read_member(object, key, field);
  }
}

// Phi-3 changes its rotary tables past this length, which makes its cache so far wrong.
void stop_before_long_rope(std::optional<int64_t> short_length, Config& config) {
  if (short_length && config.context_length > short_length) config.context_length = short_length;
}

void read_architecture(const Json& file, Config& config) {
  read_member(file, "model_type", config.model_type);
  const Json* const nested = file.find("text_config");
  const Json& model = nested ? *nested : file;
  read_member(model, "vocab_size", config.vocabulary_size);
  read_first(model,
             {"max_target_positions", "max_position_embeddings", "n_positions", "max_seq_len"},
             config.context_length);

  for (const std::string_view key : {"rope_scaling", "rope_parameters"}) {
    const Json* const rope = model.find(key);
    if (!rope) continue;
    const auto type = rope->get("rope_type", rope->get<std::string_view>("type", ""));
    if (type != "longrope" && type != "su") continue;
    std::optional<int64_t> short_length;
    read_first(model, {"original_max_position_embeddings"}, short_length);
    read_first(*rope, {"original_max_position_embeddings"}, short_length);
    stop_before_long_rope(short_length, config);
  }
}

void read_special_tokens(const Json& settings, Config& config) {
  read_member(settings, "bos_token_id", config.bos_token);
  read_member(settings, "decoder_start_token_id", config.decoder_start_token);
  read_member(settings, "eos_token_id", config.eos_tokens);
}

// Whisper has null in place of a language that is to be detected.
std::optional<int64_t> forced_token(const Json& value) {
  try {
    return value.as<int64_t>();
  } catch (const Error&) {
    if (value.is_string() || value.is_list()) throw;
    return std::nullopt;
  }
}

void read_forced_tokens(const Json& settings, Config& config) {
  for_each_item(settings, "forced_decoder_ids", [&](const Json& item) {
    const Json::List pair = item.as<Json::List>();
    if (pair.size() != 2) malformed("expected pairs of a position and a token");
    if (const auto token = forced_token(pair[1]))
      config.forced_tokens[pair[0].as<int64_t>()] = *token;
  });
  if (settings.find("forced_bos_token_id"))
    config.forced_tokens[1] = settings.get<int64_t>("forced_bos_token_id");
  read_member(settings, "forced_eos_token_id", config.forced_eos_tokens);
}

void warn_of_ignored(const Json& settings) {
  const auto warn = [](std::string_view key) {
    log(TENON_LOG_WARNING, "generation ignores the folder's setting '", key, "'");
  };
  for (const std::string_view key : {"num_beams", "typical_p", "encoder_repetition_penalty"}) {
    if (settings.get(key, 1.0) != 1) warn(key);
  }
  for (const std::string_view key :
       {"epsilon_cutoff", "eta_cutoff", "penalty_alpha", "encoder_no_repeat_ngram_size"}) {
    if (settings.get(key, 0.0) != 0) warn(key);
  }
  for (const std::string_view key : {"sequence_bias", "exponential_decay_length_penalty"}) {
    if (settings.find(key)) warn(key);
  }
}

// onnxruntime-genai's "search" has the names of transformers.
void read_search(const Json& settings, Config& config) {
  read_member(settings, "do_sample", config.samples);
  read_member(settings, "temperature", config.sampling.temperature);
  read_member(settings, "top_k", config.sampling.top_k);
  read_member(settings, "top_p", config.sampling.top_p);
  read_member(settings, "min_p", config.sampling.min_p);
  read_member(settings, "repetition_penalty", config.sampling.repetition_penalty);

  read_member(settings, "max_new_tokens", config.max_new_tokens);
  read_member(settings, "max_length", config.max_length);
  read_member(settings, "min_new_tokens", config.min_new_tokens);
  read_member(settings, "min_length", config.min_length);
  for_each_item(settings, "stop_strings", [&](const Json& item) {
    config.stop_strings.emplace_back(item.as<std::string_view>());
  });

  read_member(settings, "suppress_tokens", config.suppressed);
  read_member(settings, "begin_suppress_tokens", config.suppressed_at_start);
  read_member(settings, "no_repeat_ngram_size", config.no_repeat_ngram_size);
  for_each_item(settings, "bad_words_ids", [&](const Json& item) {
    Tokens& word = config.bad_words.emplace_back();
    for (const Json& token : items_of(item))
      word.push_back(token.as<int64_t>());
  });
  read_forced_tokens(settings, config);

  read_member(settings, "is_multilingual", config.is_multilingual);
  read_member(settings, "language", config.language);
  read_member(settings, "task", config.task);
  warn_of_ignored(settings);
}

void read_generation_settings(const Json& file, Config& config) {
  read_special_tokens(file, config);
  read_search(file, config);
}

void read_genai(const Json& file, Config& config) {
  const Json& model = file.at("model");
  read_member(model, "type", config.model_type);
  read_member(model, "vocab_size", config.vocabulary_size);
  read_member(model, "context_length", config.context_length);
  if (config.model_type == "phi3" || config.model_type == "phimoe")
    stop_before_long_rope(4096, config);
  if (config.model_type == "phi3small") stop_before_long_rope(8192, config);

  config.decoder_file = model.at("decoder").get<std::string_view>("filename");
  if (const Json* encoder = model.find("encoder"))
    read_member(*encoder, "filename", config.encoder_file);
  read_special_tokens(model, config);
  if (const Json* search = file.find("search")) read_search(*search, config);
}

}  // namespace

Config read_config(const std::string& folder) {
  call_system([&] { system::require_folder(folder); }, folder, ": ");
  // A link that leads nowhere counts, so that reading it is an error.
  const auto has = [&](const std::string& name) {
    return system::has_entry(system::path_in(folder, name));
  };
  Config config;
  const auto read_file = [&](const std::string& name, void (*read)(const Json&, Config&)) {
    const std::string path = system::path_in(folder, name);
    const Json file = Json::load(path, concat("a ", name));
    about(path, [&] { read(file, config); });
  };

  if (has("genai_config.json")) {
    read_file("genai_config.json", read_genai);
  } else {
    read_file("config.json", read_architecture);
    // As in transformers, the second file replaces the first one's settings, unmerged.
    read_file(has("generation_config.json") ? "generation_config.json" : "config.json",
              read_generation_settings);
  }
  if (config.context_length <= 0) config.context_length.reset();
  return config;
}

}  // namespace tenon::core::generation
