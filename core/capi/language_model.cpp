// <tenon/c/language_model.h>
#include <tenon/c/language_model.h>

#include <memory>
#include <optional>

#include "core/capi/model_support.hpp"
#include "core/capi/tokenizer_support.hpp"
#include "core/runtime/range.hpp"
#include "core/text/generation/language_model.hpp"

using namespace tenon::core;

struct tenon_language_model : Handle<std::unique_ptr<generation::LanguageModel>> {};

namespace {

// Owns what the C struct points to.
class OwnedGeneration : public tenon_generation {
 public:
  explicit OwnedGeneration(generation::Generation made) : made_(std::move(made)) {
    static_cast<tenon_generation&>(*this) = {
        .size = sizeof(tenon_generation),
        .stop_reason = made_.stop_reason,
        .text = made_.text.c_str(),
        .text_bytes = made_.text.size(),
        .tokens = made_.tokens.data(),
        .token_count = made_.tokens.size(),
        .prompt_tokens = made_.prompt_tokens,
        .reused_tokens = made_.reused_tokens,
        .prompt_seconds = made_.prompt_seconds,
        .decode_seconds = made_.decode_seconds,
    };
  }

 private:
  generation::Generation made_;
};

const generation::LanguageModel& language_from_c(const tenon_language_model* model) {
  return *required(model, "the language model")->value;
}

std::string text_or_empty(const char* text) {
  return text ? text : "";
}

generation::Options generate_options_from_c(const tenon_generate_options& given) {
  constexpr uint32_t kKnownFlags = (2 * TENON_GENERATE_HAS_SEED - 1) |
                                   TENON_GENERATE_PARSE_SPECIAL | TENON_GENERATE_NO_CACHE_REUSE;
  if (const uint32_t unknown = given.flags & ~kKnownFlags)
    reject("generate", "the flags ", unknown, " are unknown");
  const auto if_given = [&](auto value, uint32_t flag) {
    return value != 0 || (given.flags & flag) ? std::optional(value) : std::nullopt;
  };
  generation::Options options{
      .max_tokens = if_given(given.max_tokens, TENON_GENERATE_HAS_MAX_TOKENS),
      .min_tokens = if_given(given.min_tokens, TENON_GENERATE_HAS_MIN_TOKENS),
      .temperature = if_given(given.temperature, TENON_GENERATE_HAS_TEMPERATURE),
      .top_k = if_given(given.top_k, TENON_GENERATE_HAS_TOP_K),
      .top_p = if_given(given.top_p, TENON_GENERATE_HAS_TOP_P),
      .min_p = if_given(given.min_p, TENON_GENERATE_HAS_MIN_P),
      .repetition_penalty =
          if_given(given.repetition_penalty, TENON_GENERATE_HAS_REPETITION_PENALTY),
      .seed = if_given(given.seed, TENON_GENERATE_HAS_SEED),
      .parse_special_tokens = (given.flags & TENON_GENERATE_PARSE_SPECIAL) != 0,
      .reuses_cache = (given.flags & TENON_GENERATE_NO_CACHE_REUSE) == 0,
      .language = text_or_empty(given.language),
      .task = text_or_empty(given.task),
  };
  for (size_t i = 0; i < given.stop_count; ++i) {
    const char* const stop = required(given.stop, "the list of stop strings")[i];
    options.stop.emplace_back(required(stop, "a stop string"));
  }
  return options;
}

template <class Prompt>
tenon_generation* generate_for(const tenon_language_model* model, Prompt&& prompt,
                               const tenon_generate_options* options) {
  const Range range("generate");
  const tenon_generate_options given =
      options ? sized_from_c("generate", *options) : tenon_generate_options{};
  const auto on_text = [&](std::string_view piece) {
    return !given.on_text || given.on_text(given.context, piece.data(), piece.size()) != 0;
  };
  return new OwnedGeneration(language_from_c(model).generate(
      std::forward<Prompt>(prompt), generate_options_from_c(given), on_text));
}

}  // namespace

tenon_status tenon_language_model_load(const char* folder,
                                       const tenon_language_model_options* options,
                                       tenon_language_model** model) {
  return produce_handle(model, [&] {
    const Range range("model load");
    const tenon_language_model_options given =
        options ? sized_from_c("load", *options) : tenon_language_model_options{};
    const std::string path = required(folder, "the folder");
    return std::make_unique<generation::LanguageModel>(path, text_or_empty(given.variant),
                                                       device_or_host(given.device),
                                                       precision_from_c(given.precision));
  });
}

tenon_status tenon_language_model_retain(const tenon_language_model* model,
                                         tenon_language_model** copy) {
  return retain(model, copy);
}

void tenon_language_model_release(tenon_language_model* model) {
  release(model);
}

tenon_status tenon_language_model_device(const tenon_language_model* model, tenon_device** device) {
  return produce(device, [&] { return to_c(language_from_c(model).networks().device()); });
}

tenon_status tenon_language_model_tokenizer(const tenon_language_model* model,
                                            tenon_tokenizer** tokenizer) {
  return produce_handle(tokenizer, [&] { return language_from_c(model).tokenizer(); });
}

tenon_status tenon_language_model_context_length(const tenon_language_model* model,
                                                 int64_t* length) {
  return produce(length,
                 [&] { return language_from_c(model).config().context_length.value_or(0); });
}

tenon_status tenon_language_model_feature_shape(const tenon_language_model* model, int64_t* sizes,
                                                size_t capacity, size_t* count) {
  return produce(count, [&] {
    return store_list(language_from_c(model).networks().feature_shape(), sizes, capacity);
  });
}

tenon_status tenon_generate(const tenon_language_model* model, const char* text, size_t bytes,
                            const tenon_generate_options* options, tenon_generation** generation) {
  return produce(generation,
                 [&] { return generate_for(model, text_from_c(text, bytes), options); });
}

tenon_status tenon_generate_from_tokens(const tenon_language_model* model, tenon_ints tokens,
                                        const tenon_generate_options* options,
                                        tenon_generation** generation) {
  return produce(generation, [&] {
    const std::span<const int64_t> prompt = list_from_c(tokens);
    return generate_for(model, std::vector(prompt.begin(), prompt.end()), options);
  });
}

tenon_status tenon_generate_from_features(const tenon_language_model* model,
                                          const tenon_tensor* features,
                                          const tenon_generate_options* options,
                                          tenon_generation** generation) {
  return produce(generation, [&] { return generate_for(model, from_c(features), options); });
}

void tenon_generation_release(tenon_generation* generation) {
  delete static_cast<OwnedGeneration*>(generation);
}
