// What the tokenizer's tests share.
#pragma once

#include <gmock/gmock.h>
#include <tenon/tenon.hpp>

#include <random>

#include "tests/support/compare.hpp"
#include "tests/tokenizer/files.hpp"

namespace tenon::test {

using Ids = std::vector<std::int64_t>;

inline constexpr EncodeOptions kBare{.add_special_tokens = false};
inline constexpr EncodeOptions kParsing{.add_special_tokens = false, .parse_special_tokens = true};
inline constexpr DecodeOptions kKeepSpecial{.skip_special_tokens = false};

// A tokenizer that has these members, and spells each word in bytes, followed by `word_end`.
inline Tokenizer speller(const std::string& members, const std::string& word_end = "") {
  return Tokenizer::from_json("{" + members +
                              R"(,"decoder":{"type":"ByteFallback"},"model":{"merges":[],)" +
                              R"("byte_fallback":true,"end_of_word_suffix":")" + word_end + "\"," +
                              vocab_json(byte_tokens_and({})) + "}}");
}

inline std::string round_trip(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.decode(tokenizer.encode(text));
}

inline std::string random_text(std::mt19937& random, const std::vector<std::string>& parts,
                               std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += parts[random() % parts.size()];
  }
  return text;
}

inline std::string repeated(const std::string& part, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += part;
  }
  return text;
}

}  // namespace tenon::test
