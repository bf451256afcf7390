#include "core/text/generation/decoder_start.hpp"

#include <algorithm>

#include "core/support/error.hpp"
#include "core/text/generation/whisper_languages.hpp"

namespace tenon::core::generation {
namespace {

// Its tokens come from the tokenizer, since onnxruntime-genai's configuration has none of them.
class WhisperPrompt {
 public:
  WhisperPrompt(const Config& config, const text::Tokenizer& tokenizer, const Options& options)
      : config_(config), tokenizer_(tokenizer), options_(options) {}

  DecoderStart make() const {
    const int64_t start = token("startoftranscript");
    const int64_t no_timestamps = token("notimestamps");
    if (!is_multilingual()) {
      const bool is_english = options_.language.empty() || options_.language == "en";
      if (is_english && (options_.task.empty() || options_.task == "transcribe"))
        return {{start, no_timestamps}};
      reject("generate", "this Whisper model only transcribes English");
    }

    // The languages lie between these two tokens.
    Tokens languages;
    for (int64_t id = start + 1, end = token("translate"); id < end; ++id)
      languages.push_back(id);
    const std::optional<int64_t> language = choose_language(languages);
    return {{start, language.value_or(start), choose_task(), no_timestamps},
            language ? Tokens() : languages};
  }

 private:
  enum Position { kLanguagePosition = 1, kTaskPosition };

  bool is_multilingual() const {
    constexpr int64_t kSmallestMultilingualVocabulary = 51865;
    return config_.is_multilingual.value_or(config_.vocabulary_size >=
                                            kSmallestMultilingualVocabulary);
  }

  std::optional<int64_t> find_token(std::string_view name) const {
    return tokenizer_.token_to_id(name.starts_with("<|") ? concat(name) : concat("<|", name, "|>"));
  }

  int64_t token(std::string_view name) const {
    const std::optional<int64_t> id = find_token(name);
    if (!id) malformed("Whisper's tokenizer lacks the token <|", name, "|>");
    return *id;
  }

  std::optional<int64_t> forced_at(Position position) const {
    const auto found = config_.forced_tokens.find(position);
    return found == config_.forced_tokens.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<int64_t> choose_language(const Tokens& languages) const {
    const std::string& code = options_.language.empty() ? config_.language : options_.language;
    if (code.empty()) return forced_at(kLanguagePosition);
    const std::optional<int64_t> id = find_token(whisper_language_code(code));
    if (id && std::ranges::binary_search(languages, *id)) return id;
    reject("generate", "the model has no language '", code,
           "'; set the language to a code such as 'de'");
  }

  int64_t choose_task() const {
    const std::string& task = options_.task.empty() ? config_.task : options_.task;
    if (task.empty()) return forced_at(kTaskPosition).value_or(token("transcribe"));
    if (task == "transcribe" || task == "translate") return token(task);
    reject("generate", "the task is '", task, "', but must be 'transcribe' or 'translate'");
  }

  const Config& config_;
  const text::Tokenizer& tokenizer_;
  const Options& options_;
};

}  // namespace

bool is_whisper(const Config& config) {
  return config.model_type == "whisper";
}

DecoderStart make_decoder_start(const Config& config, const text::Tokenizer& tokenizer,
                                const Options& options) {
  if (is_whisper(config)) return WhisperPrompt(config, tokenizer, options).make();
  const auto start = config.decoder_start_token ? config.decoder_start_token : config.bos_token;
  if (!start) malformed("the folder's configuration has no 'decoder_start_token_id'");
  return {{*start}};
}

}  // namespace tenon::core::generation
