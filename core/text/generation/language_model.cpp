#include "core/text/generation/language_model.hpp"

#include <algorithm>
#include <utility>

#include "core/node/recording.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/views.hpp"
#include "core/text/generation/decoder_start.hpp"
#include "system/paths.hpp"

namespace tenon::core::generation {

LanguageModel::LanguageModel(const std::string& folder, const std::string& variant, Device& device,
                             Precision precision)
    : config_(read_config(folder)),
      files_(find_model_files(folder, config_, variant)),
      tokenizer_(text::Tokenizer::load(system::path_in(folder, "tokenizer.json"))),
      networks_(files_, config_, device, precision) {
  for (const auto& [position, token] : config_.forced_tokens)
    check_token("the folder's forced token", token);
  for (const int64_t token : config_.forced_eos_tokens)
    check_token("the folder's forced_eos_token_id", token);
  device.add_cache(sessions_);
}

Generation LanguageModel::generate(std::string_view prompt, const Options& options,
                                   const TextCallback& on_text) const {
  Tokens tokens = tokenizer_.encode(prompt, {.parse_special_tokens = options.parse_special_tokens});
  // A chat template may spell the first token that the tokenizer adds too.
  const bool starts_twice = options.parse_special_tokens && tokens.size() >= 2 &&
                            tokens[0] == tokens[1] &&
                            std::ranges::count(tokenizer_.encode(""), tokens[0]) > 0;
  if (starts_twice) tokens.erase(tokens.begin());
  return generate(std::move(tokens), options, on_text);
}

Generation LanguageModel::generate(Tokens prompt, const Options& options,
                                   const TextCallback& on_text) const {
  check_call(/*gives_features=*/false, options);
  if (prompt.empty() && config_.bos_token && !networks_.has_encoder())
    prompt.push_back(*config_.bos_token);
  check_tokens(prompt);
  Generation result =
      networks_.has_encoder()
          ? answer(unsqueeze(as_vector(prompt, networks_.device()), 0), options, on_text)
          : continue_prompt(prompt, options, on_text);
  result.prompt_tokens = std::ssize(prompt);
  return result;
}

Generation LanguageModel::generate(const Tensor& features, const Options& options,
                                   const TextCallback& on_text) const {
  check_call(/*gives_features=*/true, options);
  return answer(features, options, on_text);
}

void LanguageModel::check_call(bool gives_features, const Options& options) const {
  forbid_during_capture("generate");
  if (gives_features != networks_.takes_features()) {
    reject("generate", gives_features ? "this model takes text, not features"
                                      : "this model takes features, such as a sound's, not text");
  }
  if (!is_whisper(config_) && !(options.language.empty() && options.task.empty()))
    reject("generate", "only Whisper takes a language or a task");
}

// A device would report a wrong token late, and take a negative one from the end of its table.
void LanguageModel::check_tokens(const Tokens& prompt) const {
  if (prompt.empty()) reject("generate", "the prompt is empty");
  const std::optional<int64_t>& context = config_.context_length;
  if (context && std::ssize(prompt) > *context) {
    fail(TENON_ERROR_OUT_OF_RANGE, "generate: the prompt has ", prompt.size(),
         " tokens, which is past the model's context of ", *context);
  }
  for (const int64_t token : prompt)
    check_token("generate: the prompt's token", token);
}

void LanguageModel::check_token(std::string_view subject, int64_t token) const {
  if (token >= 0 && token < networks_.vocabulary_size()) return;
  fail(TENON_ERROR_OUT_OF_RANGE, subject, " ", token, " is outside the model's vocabulary of ",
       networks_.vocabulary_size());
}

// Here and in answer(), an exception drops the session, whose state is then unknown.
Generation LanguageModel::continue_prompt(const Tokens& prompt, const Options& options,
                                          const TextCallback& on_text) const {
  const auto start = Decoding::Clock::now();
  const Rules rules(config_, options, std::ssize(prompt));
  const std::span<const int64_t> reusable =
      std::span(prompt).first(options.reuses_cache ? prompt.size() : 0);
  std::unique_ptr<Session> session = sessions_->borrow(networks_, reusable);
  session->resume(reusable);
  const int64_t reused = session->length();

  Generation result = Decoding(networks_, tokenizer_, rules, prompt, on_text).run(*session, start);
  result.reused_tokens = reused;
  sessions_->give_back(std::move(session));
  return result;
}

Generation LanguageModel::answer(const Tensor& source, const Options& options,
                                 const TextCallback& on_text) const {
  const auto start = Decoding::Clock::now();
  auto [prompt, languages] = make_decoder_start(config_, tokenizer_, options);
  const Rules rules(config_, options, std::ssize(prompt));
  std::unique_ptr<Session> session = sessions_->borrow(networks_, {});
  session->restart();  // Frees the last source's keys and values first.
  session->restart(networks_.encode(source));
  if (!languages.empty()) prompt[1] = detect_language(*session, prompt[0], std::move(languages));

  Generation result = Decoding(networks_, tokenizer_, rules, prompt, on_text).run(*session, start);
  sessions_->give_back(std::move(session));
  return result;
}

int64_t LanguageModel::detect_language(Session& session, int64_t start, Tokens languages) const {
  Sampler greedy({.temperature = 0}, networks_.vocabulary_size(), {}, networks_.device());
  greedy.restrict_to({std::move(languages), /*is_allow_list=*/true});
  session.feed({&start, 1}, greedy);
  return read_token(session);
}

}  // namespace tenon::core::generation
