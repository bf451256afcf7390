// The tokens of a tokenizer's model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/pipeline/trie.hpp"

namespace tenon::core::text::pipeline {

class Vocabulary {
 public:
  explicit Vocabulary(const Json& file);

  const Trie& trie() const { return trie_; }
  std::optional<Id> find(std::string_view token) const;
  // The same for a token that the file refers to, and so must have.
  Id at(std::string_view token) const;
  std::optional<std::string_view> spelling(std::int64_t id) const;
  // One more than the highest id.
  std::size_t id_limit() const { return places_.size(); }

  // Many models list their special tokens among the others, and would find "</s>" in a user's text
  // by themselves. So they ask here before they use an id, which may be kNoId.
  bool allows(Id id, bool parse_special) const {
    return id != kNoId && (parse_special || !is_special_[id]);
  }

 private:
  struct Place {
    std::uint32_t offset = UINT32_MAX;  // So if the id has no token.
    std::uint32_t size = 0;
  };

  void mark_special_tokens(const Json& file);

  std::string spellings_;      // End to end.
  std::vector<Place> places_;  // By id.
  std::vector<bool> is_special_;
  Trie trie_;
};

}  // namespace tenon::core::text::pipeline
