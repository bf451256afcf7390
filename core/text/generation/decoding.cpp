#include "core/text/generation/decoding.hpp"

#include <algorithm>
#include <utility>

#include "core/support/error.hpp"

namespace tenon::core::generation {
namespace {

Tokens special_tokens_among(std::span<const std::string> strings,
                            const text::Tokenizer& tokenizer) {
  Tokens tokens;
  for (const std::string& string : strings) {
    const auto token = tokenizer.token_to_id(string);
    if (token && tokenizer.is_special(*token)) tokens.push_back(*token);
  }
  return tokens;
}

}  // namespace

int64_t read_token(Session& session) {
  const int64_t token = session.read();
  if (token != kNoToken) return token;
  session.drain();
  fail(TENON_ERROR_OUT_OF_RANGE,
       "generate: the logits are NaN or infinite, or every token is banned; a model that "
       "overflows float16 needs bfloat16 or float32");
}

Decoding::Decoding(const Networks& networks, const text::Tokenizer& tokenizer, const Rules& rules,
                   Tokens prompt, const TextCallback& on_text)
    : rules_(rules),
      on_text_(on_text),
      runs_ahead_(networks.device().is_asynchronous() && !rules.needs_last_token()),
      stop_tokens_(special_tokens_among(rules.stop_strings(), tokenizer)),
      sequence_(std::move(prompt)),
      sampler_(rules.sampling(), networks.vocabulary_size(), sequence_, networks.device()),
      decoder_(tokenizer),
      stop_filter_(rules.stop_strings()) {
  decoder_.prime(sequence_);
}

Generation Decoding::run(Session& session, Clock::time_point start) {
  if (rules_.max_tokens() == 0) return {};
  session.reserve(std::ssize(sequence_), rules_.max_tokens());
  prepare_step(std::ssize(sequence_));
  session.feed(std::span(sequence_).subspan(session.length()), sampler_);
  const auto queue_step = [&](int64_t position) {
    prepare_step(position);
    session.feed_chosen(sampler_);
  };

  for (;;) {
    const int64_t position = std::ssize(sequence_);  // Of the token that is being chosen.
    const bool is_last = std::ssize(result_.tokens) + 1 == rules_.max_tokens();
    if (runs_ahead_ && !is_last) queue_step(position + 1);

    const int64_t token = read_token(session);
    const Clock::time_point now = Clock::now();
    (result_.tokens.empty() ? result_.prompt_seconds : result_.decode_seconds) +=
        std::chrono::duration<double>(now - std::exchange(start, now)).count();

    const std::optional<tenon_stop_reason> reason = accept(token);
    if (reason || is_last) {
      result_.stop_reason = finish_text(reason.value_or(reason_at_limit()));
      session.drain();
      return std::move(result_);
    }
    if (!runs_ahead_) queue_step(position + 1);
  }
}

void Decoding::prepare_step(int64_t position) {
  if (rules_.restricts()) sampler_.restrict_to(rules_.restriction_at(position, sequence_));
}

tenon_stop_reason Decoding::reason_at_limit() const {
  return rules_.ends_at_context() ? TENON_STOP_CONTEXT_LENGTH : TENON_STOP_MAX_TOKENS;
}

// This and show() give the reason to stop, if there is one.
std::optional<tenon_stop_reason> Decoding::accept(int64_t token) {
  sequence_.push_back(token);
  result_.tokens.push_back(token);
  if (rules_.is_eos(token)) return TENON_STOP_END_OF_TEXT;
  if (std::ranges::count(stop_tokens_, token) > 0) return TENON_STOP_STRING;
  return show(decoder_.push(token));
}

std::optional<tenon_stop_reason> Decoding::show(std::string_view decoded) {
  const bool goes_on = emit(stop_filter_.add(decoded));
  if (stop_filter_.has_stopped()) return TENON_STOP_STRING;
  if (!goes_on) return TENON_STOP_CALLBACK;
  return std::nullopt;
}

bool Decoding::emit(const std::string& piece) {
  result_.text += piece;
  return piece.empty() || !on_text_ || on_text_(piece);
}

// Shows what was held back, unless the text has been cut off.
tenon_stop_reason Decoding::finish_text(tenon_stop_reason reason) {
  if (stop_filter_.has_stopped() || reason == TENON_STOP_CALLBACK) return reason;
  if (const auto cut_off = show(decoder_.flush())) return *cut_off;
  emit(stop_filter_.flush());
  return reason;
}

}  // namespace tenon::core::generation
