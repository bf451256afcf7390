#include "core/text/generation/rules.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/support/error.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::generation {
namespace {

template <class Number>
void require_range(bool holds, std::string_view name, Number value, std::string_view range) {
  if (!holds) reject("generate", name, " is ", value, ", but must be ", range);
}

std::uint64_t random_seed() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

// Folders also spell "greedy" as a top_k of 1 or a temperature of 0.
Sampling without_greed(Sampling sampling) {
  const Sampling usual;
  if (sampling.top_k == 1) sampling.top_k = usual.top_k;
  if (sampling.temperature == 0) sampling.temperature = usual.temperature;
  return sampling;
}

// Any option that only sampling uses turns it on, even where the folder's default is greedy.
Sampling choose_sampling(const Config& config, const Options& options) {
  const bool is_asked_for =
      options.temperature.value_or(0) > 0 || options.top_k || options.top_p || options.min_p;
  const Sampling defaults = is_asked_for ? without_greed(config.sampling) : config.sampling;
  const bool samples = config.samples || is_asked_for;
  const Sampling chosen{
      .temperature = options.temperature.value_or(samples ? defaults.temperature : 0),
      .top_k = options.top_k.value_or(defaults.top_k),
      .top_p = options.top_p.value_or(defaults.top_p),
      .min_p = options.min_p.value_or(defaults.min_p),
      .repetition_penalty = options.repetition_penalty.value_or(defaults.repetition_penalty),
      .seed = options.seed ? *options.seed : random_seed()};

  const auto& [temperature, top_k, top_p, min_p, penalty, seed] = chosen;
  require_range(temperature >= 0 && std::isfinite(temperature), "temperature", temperature,
                "0 or more, and finite");
  require_range(top_k >= 0, "top_k", top_k, "0 or more");
  require_range(top_p >= 0 && top_p <= 1, "top_p", top_p, "from 0 to 1");
  require_range(min_p >= 0 && min_p <= 1, "min_p", min_p, "from 0 to 1");
  require_range(penalty > 0 && std::isfinite(penalty), "repetition_penalty", penalty,
                "above 0, and finite");
  return chosen;
}

// Bans the phrase's last token if the sequence ends with the rest of it.
void ban_completion(std::span<const int64_t> phrase, std::span<const int64_t> sequence,
                    Tokens& banned) {
  if (phrase.empty() || phrase.size() - 1 > sequence.size()) return;
  const std::size_t start_length = phrase.size() - 1;
  if (std::ranges::equal(phrase.first(start_length), sequence.last(start_length)))
    banned.push_back(phrase.back());
}

}  // namespace

Rules::Rules(const Config& config, const Options& options, int64_t prompt_length)
    : config_(config),
      prompt_length_(prompt_length),
      sampling_(choose_sampling(config, options)),
      stop_strings_(options.stop.empty() ? config.stop_strings : options.stop) {
  for (const std::string& stop : stop_strings_) {
    if (stop.empty()) reject("generate", "a stop string is empty");
    if (text::check_utf8(stop).valid < stop.size())
      reject("generate", "a stop string is not UTF-8");
  }
  const int64_t from_min_length = std::max(config.min_length, prompt_length) - prompt_length;
  min_tokens_ = options.min_tokens.value_or(config.min_new_tokens.value_or(from_min_length));
  require_range(min_tokens_ >= 0, "min_tokens", min_tokens_, "0 or more");
  limit_length(options);
}

void Rules::limit_length(const Options& options) {
  // For a model that states no limit of any kind, and so might never stop.
  constexpr int64_t kDefaultMaxTokens = 2048;

  const std::optional<int64_t>& context = config_.context_length;
  if (context && prompt_length_ >= *context) {
    fail(TENON_ERROR_OUT_OF_RANGE, "generate: the prompt has ", prompt_length_,
         " tokens, which leaves no room in the model's context of ", *context);
  }
  std::optional<int64_t> wanted = options.max_tokens ? options.max_tokens : config_.max_new_tokens;
  if (!wanted && config_.max_length) {
    if (prompt_length_ >= *config_.max_length) {
      fail(TENON_ERROR_OUT_OF_RANGE, "generate: the prompt has ", prompt_length_,
           " tokens, which leaves no room in the folder's max_length of ", *config_.max_length,
           "; set max_tokens");
    }
    wanted = *config_.max_length - prompt_length_;
  }
  if (wanted) require_range(*wanted >= 0, "max_tokens", *wanted, "0 or more");

  const int64_t room = context ? *context - prompt_length_ : INT64_MAX;
  max_tokens_ = std::min(room, wanted.value_or(context ? room : kDefaultMaxTokens));
  ends_at_context_ = context && max_tokens_ == room;
}

bool Rules::is_eos(int64_t token) const {
  return std::ranges::count(config_.eos_tokens, token) > 0;
}

bool Rules::restricts() const {
  return min_tokens_ > 0 || config_.no_repeat_ngram_size > 0 || !config_.suppressed.empty() ||
         !config_.suppressed_at_start.empty() || !config_.bad_words.empty() ||
         !config_.forced_tokens.empty() || !config_.forced_eos_tokens.empty();
}

bool Rules::needs_last_token() const {
  return config_.no_repeat_ngram_size > 0 ||
         std::ranges::any_of(config_.bad_words, [](const Tokens& word) { return word.size() > 1; });
}

Restriction Rules::restriction_at(int64_t position, std::span<const int64_t> sequence) const {
  const int64_t made = position - prompt_length_;
  if (made == max_tokens_ - 1 && !config_.forced_eos_tokens.empty())
    return {config_.forced_eos_tokens, /*is_allow_list=*/true};
  const auto forced = config_.forced_tokens.find(position);
  if (forced != config_.forced_tokens.end()) return {{forced->second}, /*is_allow_list=*/true};

  Tokens banned = config_.suppressed;
  const auto ban = [&](const Tokens& more) {
    banned.insert(banned.end(), more.begin(), more.end());
  };
  if (made == 0) ban(config_.suppressed_at_start);
  if (made < min_tokens_) ban(config_.eos_tokens);
  for (const Tokens& word : config_.bad_words) {
    if (word.size() != 1 || !is_eos(word.front())) ban_completion(word, sequence, banned);
  }
  const int64_t size = config_.no_repeat_ngram_size;
  for (int64_t start = 0; size > 0 && start <= std::ssize(sequence) - size; ++start)
    ban_completion(sequence.subspan(start, size), sequence, banned);
  return {std::move(banned)};
}

}  // namespace tenon::core::generation
