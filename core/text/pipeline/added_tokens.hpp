// The tokens that are picked out of the text before the model sees it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/text/pipeline/normalizers.hpp"
#include "core/text/pipeline/vocabulary.hpp"
#include "core/text/tokenizer.hpp"

namespace tenon::core::text::pipeline {

struct AddedToken {
  std::string content;
  Id id;
  bool is_special;
  bool is_normalized;   // It is looked for after the normaliser, and its content is normalised.
  bool is_single_word;  // It counts only where no word character touches it.
  bool strips_left;     // It swallows the white space on that side.
  bool strips_right;
};

// Finds added tokens in text: the leftmost first, and of those the longest.
class AddedTokenFinder {
 public:
  AddedTokenFinder() = default;
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  // Appends the id of each token, and in between calls take_gap(piece) for the text around them.
  template <class TakeGap>
  void split(Piece piece, bool parse_special, std::vector<TokenId>& ids,
             const TakeGap& take_gap) const {
    for (std::size_t done = 0; done < piece.text.size();) {
      const Found found = find(piece.text, done, parse_special);
      if (found.begin > done) take_gap(piece.part(done, found.begin));
      if (found.id != kNoId) ids.push_back(found.id);
      done = found.end;
    }
  }

 private:
  struct Found {
    std::size_t begin;
    std::size_t end;
    Id id;  // kNoId, at the end of the text, if there is no more to find.
  };

  Found find(std::string_view text, std::size_t from, bool parse_special) const;

  std::vector<AddedToken> tokens_;
  Trie trie_;  // To positions in tokens_.
  std::array<bool, 256> starts_a_token_{};
  bool has_ordinary_tokens_ = false;
};

class AddedTokens {
 public:
  AddedTokens(const Json& file, const Vocabulary& vocabulary, const Normalizer& normalizer);

  const AddedTokenFinder& raw() const { return raw_; }
  const AddedTokenFinder& normalized() const { return normalized_; }

  const AddedToken* find(TokenId id) const;
  std::optional<TokenId> id_of(std::string_view content) const;
  // One more than the highest id.
  std::size_t id_limit() const { return tokens_.empty() ? 0 : tokens_.back().id + 1; }

 private:
  std::vector<AddedToken> tokens_;  // Sorted by id.
  Trie ids_;                        // From contents as the file spells them.
  AddedTokenFinder raw_;
  AddedTokenFinder normalized_;
};

}  // namespace tenon::core::text::pipeline
