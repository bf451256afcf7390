// Generating text from a model's folder.
#pragma once

#include <tenon/c/language_model.h>
#include <tenon/detail/handle.hpp>
#include <tenon/detail/owned.hpp>
#include <tenon/model.hpp>
#include <tenon/tokenizer.hpp>

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon {

// LanguageModel(folder, device), LanguageModel(folder, {device, Precision::f16, "q4"}).
struct LanguageModelOptions {
  LanguageModelOptions(Device device = {}, Precision precision = Precision::model,
                       std::string variant = {})
      : device(device), precision(precision), variant(std::move(variant)) {}

  Device device;
  Precision precision;
  std::string variant;  // "q4" picks files such as model_q4.onnx.
};

// What is not set comes from the folder's configuration. Setting top_k, top_p or min_p turns
// sampling on, unless the temperature is set to 0.
struct GenerateOptions {
  std::optional<std::int64_t> max_tokens;
  std::optional<std::int64_t> min_tokens;  // The model may not end the text before this many.
  std::optional<double> temperature;       // 0 is greedy.
  std::optional<std::int64_t> top_k;       // 0 is no limit.
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<std::uint64_t> seed;  // By default a new one for each call.
  std::vector<std::string> stop;      // The text ends before the first of these.
  // Whether a special token that is spelt in the prompt is that token. Not for a user's text.
  bool parse_special_tokens = false;
  // Whether an earlier call's cache may stand for the prefix that it shares with the prompt.
  bool reuse_cache = true;
  std::string language;  // For Whisper: a code such as "de". By default it is detected.
  std::string task;      // For Whisper: "transcribe" or "translate".
};

enum class StopReason : tenon_stop_reason {
  end_of_text = TENON_STOP_END_OF_TEXT,
  max_tokens = TENON_STOP_MAX_TOKENS,
  context_length = TENON_STOP_CONTEXT_LENGTH,
  stop_string = TENON_STOP_STRING,
  callback = TENON_STOP_CALLBACK,
};

struct Generation {
  std::string text;                  // All that the callback was given.
  std::vector<std::int64_t> tokens;  // The new ones, including the one that ended the text.
  StopReason stop_reason = StopReason::end_of_text;
  std::int64_t prompt_tokens = 0;  // 0 for features.
  std::int64_t reused_tokens = 0;  // Those of the prompt that an earlier call's cache held.
  double prompt_seconds = 0;       // Until the first new token.
  double decode_seconds = 0;       // From then until the last.
};

// Is given each piece of new text, in whole UTF-8 characters. Returns false to stop.
using TextCallback = std::function<bool(std::string_view piece)>;

namespace detail {

// Keeps an exception of the callback's from passing through the C API.
struct TextReceiver {
  static int receive(void* context, const char* text, std::size_t bytes) noexcept {
    auto& receiver = *static_cast<TextReceiver*>(context);
    try {
      return receiver.callback({text, bytes}) ? 1 : 0;
    } catch (...) {
      receiver.failure = std::current_exception();
      return 0;
    }
  }

  const TextCallback& callback;
  std::exception_ptr failure;
};

// All but the stop strings and the callback. It points into `options`.
inline tenon_generate_options settings_of(const GenerateOptions& options) {
  tenon_generate_options settings{};
  settings.size = sizeof(settings);
  const auto set = [&](auto& field, const auto& given, std::uint32_t flag) {
    if (!given) return;
    field = *given;
    settings.flags |= flag;
  };
  set(settings.max_tokens, options.max_tokens, TENON_GENERATE_HAS_MAX_TOKENS);
  set(settings.min_tokens, options.min_tokens, TENON_GENERATE_HAS_MIN_TOKENS);
  set(settings.temperature, options.temperature, TENON_GENERATE_HAS_TEMPERATURE);
  set(settings.top_k, options.top_k, TENON_GENERATE_HAS_TOP_K);
  set(settings.top_p, options.top_p, TENON_GENERATE_HAS_TOP_P);
  set(settings.min_p, options.min_p, TENON_GENERATE_HAS_MIN_P);
  set(settings.repetition_penalty, options.repetition_penalty,
      TENON_GENERATE_HAS_REPETITION_PENALTY);
  set(settings.seed, options.seed, TENON_GENERATE_HAS_SEED);
  if (options.parse_special_tokens) settings.flags |= TENON_GENERATE_PARSE_SPECIAL;
  if (!options.reuse_cache) settings.flags |= TENON_GENERATE_NO_CACHE_REUSE;
  settings.language = options.language.c_str();
  settings.task = options.task.c_str();
  return settings;
}

}  // namespace detail

// A decoder or an encoder-decoder, with its tokenizer and its defaults. Any number of threads may
// generate at once, and they share its weights.
class LanguageModel {
 public:
  LanguageModel() = default;
  // Takes over a handle of the C API's.
  explicit LanguageModel(tenon_language_model* owned) noexcept : handle_(owned) {}
  // Opens a folder that optimum or onnxruntime-genai exported. It may change or go after the call.
  explicit LanguageModel(const std::string& folder, const LanguageModelOptions& options = {})
      : LanguageModel(load(folder, options)) {}

  Device device() const {
    return Device::from_handle(detail::call<tenon_device*>(tenon_language_model_device, handle()));
  }
  Tokenizer tokenizer() const {
    return Tokenizer(detail::call<tenon_tokenizer*>(tenon_language_model_tokenizer, handle()));
  }
  // The most tokens of a prompt and its continuation together; 0 if the folder states no limit.
  std::int64_t context_length() const {
    return detail::call<std::int64_t>(tenon_language_model_context_length, handle());
  }
  // Of what its encoder takes, with -1 for a size that varies. Empty for a model that takes text.
  Shape feature_shape() const {
    return detail::call_for_list<std::int64_t>(
        [&](auto... list) { return tenon_language_model_feature_shape(handle(), list...); });
  }

  // The prompt is what a decoder continues, or an encoder's input. One that leaves no room in the
  // context throws ErrorCode::out_of_range.
  Generation generate(std::string_view prompt, const GenerateOptions& options = {},
                      const TextCallback& on_text = {}) const {
    return run(options, on_text, tenon_generate, prompt.data(), prompt.size());
  }
  Generation generate_from_tokens(const std::vector<std::int64_t>& prompt,
                                  const GenerateOptions& options = {},
                                  const TextCallback& on_text = {}) const {
    return run(options, on_text, tenon_generate_from_tokens,
               tenon_ints{prompt.data(), prompt.size()});
  }
  // For an encoder that takes floats, such as Whisper's log-mel spectrogram.
  Generation generate_from_features(const Tensor& features, const GenerateOptions& options = {},
                                    const TextCallback& on_text = {}) const {
    return run(options, on_text, tenon_generate_from_features, features.handle());
  }

  tenon_language_model* handle() const noexcept { return handle_.get(); }

 private:
  static tenon_language_model* load(const std::string& folder,
                                    const LanguageModelOptions& options) {
    const tenon_language_model_options settings{sizeof(settings),
                                                static_cast<tenon_precision>(options.precision),
                                                options.device.handle(), options.variant.c_str()};
    return detail::call<tenon_language_model*>(tenon_language_model_load, folder.c_str(),
                                               &settings);
  }

  template <class Function, class... Prompt>
  Generation run(const GenerateOptions& options, const TextCallback& on_text, Function function,
                 Prompt... prompt) const {
    std::vector<const char*> stop;
    stop.reserve(options.stop.size());
    for (const std::string& text : options.stop) {
      if (text.find('\0') != std::string::npos) {
        throw Error(ErrorCode::invalid_argument, "generate: a stop string holds a NUL");
      }
      stop.push_back(text.c_str());
    }
    detail::TextReceiver receiver{on_text, nullptr};
    tenon_generate_options settings = detail::settings_of(options);
    settings.stop = stop.data();
    settings.stop_count = stop.size();
    settings.on_text = on_text ? detail::TextReceiver::receive : nullptr;
    settings.context = &receiver;

    const detail::Owned<tenon_generation, tenon_generation_release> made(
        detail::call<tenon_generation*>(function, handle(), prompt..., &settings));
    if (receiver.failure) std::rethrow_exception(receiver.failure);
    return {{made->text, made->text_bytes},
            {made->tokens, made->tokens + made->token_count},
            static_cast<StopReason>(made->stop_reason),
            made->prompt_tokens,
            made->reused_tokens,
            made->prompt_seconds,
            made->decode_seconds};
  }

  detail::Handle<tenon_language_model, tenon_language_model_retain, tenon_language_model_release>
      handle_;
};

}  // namespace tenon
