// The tokens that an encoder-decoder's decoder starts from.
#pragma once

#include "core/text/generation/config.hpp"
#include "core/text/tokenizer.hpp"

namespace tenon::core::generation {

struct DecoderStart {
  Tokens tokens;
  // If there are any, the second token is still open: the model picks it from among these.
  Tokens languages;
};

bool is_whisper(const Config& config);

// One token, or for Whisper also the language, the task and the token that turns timestamps off.
DecoderStart make_decoder_start(const Config& config, const text::Tokenizer& tokenizer,
                                const Options& options);

}  // namespace tenon::core::generation
