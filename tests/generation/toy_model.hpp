// Language models whose logits a few lines can work out, in each layout that exporters write.
#pragma once

#include <tenon/tenon.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "tests/formats/folder.hpp"

namespace tenon::test {

using Tokens = std::vector<std::int64_t>;

// The tokenizer has a token for each byte, whose id is its value, and then these special ones.
enum SpecialToken : std::int64_t {
  kBos = 256,
  kEos,
  kStartOfTranscript,
  kEnglish,
  kGerman,
  kTranslate,
  kTranscribe,
  kNoTimestamps,
  kToyVocabulary
};

Tokens tokens_of(std::string_view text);
Tokens joined(Tokens first, const Tokens& second);
void write_tokenizer(const Folder& folder);

enum class Layout {
  whole,      // One graph for every step.
  recurrent,  // The same, with state that is replaced and so cannot be rewound.
  merged,     // A branch for the first step, and one for the rest.
  split,      // A file for each of those.
  genai,      // As `whole`, with int32 ids. Its encoder makes cross-attention's keys.
};
enum class Source { none, text, features };

// Its logits are the row of a table that a checksum picks: the last token's position, plus
// `token_weight` times the sum of the tokens, plus twice the sum of the encoder's input. The tokens
// come from its cache, so a stale or missing one shows.
struct ToyModel {
  // Seeded logits, under which the greedy token is never a special one.
  static ToyModel random();
  // Says `text` after a prompt of this length, and then ends.
  static ToyModel saying(std::string_view text, std::int64_t prompt_length);
  static ToyModel with_logits(const std::vector<float>& logits);

  std::vector<float> logits_after(const Tokens& sequence, std::int64_t source_sum = 0) const;
  Tokens greedy(Tokens sequence, std::int64_t count, std::int64_t source_sum = 0) const;

  // Writes the ONNX files, the tokenizer, and a configuration with these JSON members added.
  void write(const Folder& folder, const std::string& settings = "", Layout layout = Layout::whole,
             Source source = Source::none) const;

  Tensor table;
  std::int64_t token_weight = 0;
};

std::int64_t best_of(const std::vector<float>& logits);

inline GenerateOptions at_most(std::int64_t count) {
  GenerateOptions options;
  options.max_tokens = count;
  return options;
}

}  // namespace tenon::test
