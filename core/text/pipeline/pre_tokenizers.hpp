// Splitting text into the words that a model takes one at a time. Each step hands its pieces
// straight to the next, so no list of them is ever built.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/text/pipeline/word_encoder.hpp"

namespace tenon::core::text::pipeline {

struct PieceSink;
using PreTokenizer = std::function<void(Piece piece, const PieceSink& next)>;

// Takes a piece through the remaining steps, and then through the model.
struct PieceSink {
  void operator()(Piece piece) const {
    if (piece.text.empty()) return;
    if (steps.empty()) {
      words.encode(piece.text, parse_special, ids);
    } else {
      steps[0](piece, {steps.subspan(1), words, parse_special, ids});
    }
  }

  std::span<const PreTokenizer> steps;
  const WordEncoder& words;
  bool parse_special;
  std::vector<TokenId>& ids;
};

struct PreTokenizers {
  std::vector<PreTokenizer> steps;
  // The words are still to be spelt in GPT-2's alphabet, which the cache of words often saves.
  bool ends_in_byte_level = false;
};

PreTokenizers read_pre_tokenizers(const Json& file);

}  // namespace tenon::core::text::pipeline
