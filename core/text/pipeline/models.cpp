#include "core/text/pipeline/models.hpp"

#include <algorithm>
#include <utility>

#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// BERT's model: the longest token that starts the word, and then the longest continuations.
class WordPiece final : public Model {
 public:
  WordPiece(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.at(json.get<std::string_view>("unk_token"))),
        continuations_(
            vocabulary.trie().walk(json.get<std::string_view>("continuing_subword_prefix", "##"))),
        max_characters_(json.get<std::int64_t>("max_input_chars_per_word", INT64_MAX)) {}

  void encode(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const override {
    const std::size_t start = ids.size();
    const bool fits = std::cmp_less_equal(count_characters(word), max_characters_);
    if (fits && append_pieces(word, parse_special, ids)) return;
    ids.resize(start);
    ids.push_back(unknown_);
  }

 private:
  bool append_pieces(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const {
    for (Trie::Node node = Trie::kRoot; !word.empty(); node = continuations_) {
      Trie::Match longest;
      vocabulary_.trie().for_each_prefix(word, node, [&](Trie::Match match) {
        if (vocabulary_.allows(match.id, parse_special)) longest = match;
      });
      if (longest.id == kNoId) return false;
      ids.push_back(longest.id);
      word.remove_prefix(longest.size);
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  Id unknown_;
  Trie::Node continuations_;
  std::int64_t max_characters_;
};

// A token for each word.
class WordLevel final : public Model {
 public:
  WordLevel(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(vocabulary.at(json.get<std::string_view>("unk_token"))) {}

  void encode(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const override {
    const Id id = vocabulary_.trie().find(word);
    ids.push_back(vocabulary_.allows(id, parse_special) ? id : unknown_);
  }

 private:
  const Vocabulary& vocabulary_;
  Id unknown_;
};

// Old files do not state it.
std::string_view type_of_model(const Json& json) {
  if (json.find("type")) return json.get<std::string_view>("type");
  if (json.find("merges")) return "BPE";
  if (json.at("vocab").is_list()) return "Unigram";
  return json.find("continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

}  // namespace

std::unique_ptr<Model> read_model(const Json& file, const Vocabulary& vocabulary) {
  return about("model", [&]() -> std::unique_ptr<Model> {
    const Json& json = file.at("model");
    const std::string_view type = type_of_model(json);
    if (type == "BPE") return read_bpe(json, vocabulary);
    if (type == "Unigram") return read_unigram(json, vocabulary);
    if (type == "WordPiece") return std::make_unique<WordPiece>(json, vocabulary);
    if (type == "WordLevel") return std::make_unique<WordLevel>(json, vocabulary);
    unsupported("type", type);
  });
}

ByteTokens::ByteTokens(const Json& model, const Vocabulary& vocabulary) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  ids_.fill(kNoId);
  if (!model.get("byte_fallback", false)) return;
  for (std::size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = vocabulary.trie().find(concat("<0x", kHex[byte / 16], kHex[byte % 16], '>'));
  }
}

bool ByteTokens::append(std::string_view bytes, std::vector<TokenId>& ids) const {
  const auto has_token = [&](unsigned char byte) { return ids_[byte] != kNoId; };
  if (!std::ranges::all_of(bytes, has_token)) return false;
  for (const unsigned char byte : bytes) {
    ids.push_back(ids_[byte]);
  }
  return true;
}

}  // namespace tenon::core::text::pipeline
