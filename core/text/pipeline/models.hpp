// The algorithms that split a word into tokens.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "core/text/pipeline/vocabulary.hpp"
#include "core/text/tokenizer.hpp"

namespace tenon::core::text::pipeline {

class Model {
 public:
  virtual ~Model() = default;

  // Appends the word's ids. The word is not empty, and has fewer than 2^32 bytes.
  virtual void encode(std::string_view word, bool parse_special,
                      std::vector<TokenId>& ids) const = 0;
};

// The vocabulary must outlive the model.
std::unique_ptr<Model> read_model(const Json& file, const Vocabulary& vocabulary);
std::unique_ptr<Model> read_bpe(const Json& json, const Vocabulary& vocabulary);
std::unique_ptr<Model> read_unigram(const Json& json, const Vocabulary& vocabulary);

// The tokens <0x00> to <0xFF>, which spell what a model with "byte_fallback" has no token for.
class ByteTokens {
 public:
  ByteTokens(const Json& model, const Vocabulary& vocabulary);

  // Appends nothing, and says so, unless each of the bytes has a token.
  bool append(std::string_view bytes, std::vector<TokenId>& ids) const;

 private:
  std::array<Id, 256> ids_;
};

}  // namespace tenon::core::text::pipeline
