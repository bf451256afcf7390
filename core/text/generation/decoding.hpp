// The loop of one generation: from a decoder's prompt to tokens and text.
#pragma once

#include <tenon/c/language_model.h>

#include <chrono>
#include <functional>

#include "core/text/generation/rules.hpp"
#include "core/text/generation/session.hpp"
#include "core/text/generation/stop_filter.hpp"
#include "core/text/tokenizer.hpp"

namespace tenon::core::generation {

// <tenon/c/language_model.h> describes the fields.
struct Generation {
  std::string text;
  Tokens tokens;
  tenon_stop_reason stop_reason = TENON_STOP_MAX_TOKENS;
  std::int64_t prompt_tokens = 0;
  std::int64_t reused_tokens = 0;
  double prompt_seconds = 0;
  double decode_seconds = 0;
};

// Returns false to stop. It may be empty.
using TextCallback = std::function<bool(std::string_view piece)>;

class Decoding {
 public:
  using Clock = std::chrono::steady_clock;

  Decoding(const Networks& networks, const text::Tokenizer& tokenizer, const Rules& rules,
           Tokens prompt, const TextCallback& on_text);

  // The session's cache holds a proper prefix of the prompt, which may be empty. No work is left
  // queued on return. The prompt's time counts from `start`.
  Generation run(Session& session, Clock::time_point start);

 private:
  void prepare_step(std::int64_t position);
  std::optional<tenon_stop_reason> accept(std::int64_t token);
  std::optional<tenon_stop_reason> show(std::string_view decoded);
  bool emit(const std::string& piece);
  tenon_stop_reason finish_text(tenon_stop_reason reason);
  tenon_stop_reason reason_at_limit() const;

  const Rules& rules_;
  const TextCallback& on_text_;
  // On an asynchronous device each step is queued before the host has read the token before it, so
  // the device never waits for the host. One step is wasted if that token ends the text.
  const bool runs_ahead_;
  const Tokens stop_tokens_;  // The stop strings that are special tokens, and so give no text.
  Tokens sequence_;           // The prompt, and the tokens read so far.
  Sampler sampler_;
  text::StreamDecoder decoder_;
  StopFilter stop_filter_;
  Generation result_;
};

// Waits for the session's next token, and throws if there could be none.
std::int64_t read_token(Session& session);

}  // namespace tenon::core::generation
