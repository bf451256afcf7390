#include "core/text/pipeline/added_tokens.hpp"

#include <algorithm>
#include <utility>

#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

AddedToken read_added_token(const Json& json, const Vocabulary& vocabulary) {
  const auto content = json.get<std::string_view>("content");
  const bool is_special = json.get("special", false);
  return {.content = std::string(content),
          .id = vocabulary.find(content).value_or(checked_id(json.get<std::int64_t>("id"))),
          .is_special = is_special,
          .is_normalized = json.get("normalized", !is_special),
          .is_single_word = json.get("single_word", false),
          .strips_left = json.get("lstrip", false),
          .strips_right = json.get("rstrip", false)};
}

bool touches_a_word(std::string_view text, std::size_t begin, std::size_t end) {
  return (begin > 0 && is_word_character(character_before(text, begin).code)) ||
         (end < text.size() && is_word_character(character_at(text, end).code));
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Trie::Entry> entries;
  for (const AddedToken& token : tokens_) {
    entries.push_back({token.content, static_cast<Id>(entries.size())});
    starts_a_token_[static_cast<unsigned char>(token.content[0])] = true;
    has_ordinary_tokens_ |= !token.is_special;
  }
  trie_ = Trie(std::move(entries));
}

AddedTokenFinder::Found AddedTokenFinder::find(std::string_view text, std::size_t from,
                                               bool parse_special) const {
  const Found nothing{text.size(), text.size(), kNoId};
  if (parse_special ? tokens_.empty() : !has_ordinary_tokens_) return nothing;
  for (std::size_t begin = from; begin < text.size(); ++begin) {
    if (!starts_a_token_[static_cast<unsigned char>(text[begin])]) continue;
    Trie::Match longest;
    trie_.for_each_prefix(text.substr(begin), Trie::kRoot, [&](Trie::Match m) { longest = m; });
    if (longest.id == kNoId) continue;

    const AddedToken& token = tokens_[longest.id];
    std::size_t end = begin + longest.size;
    if ((token.is_special && !parse_special) ||
        (token.is_single_word && touches_a_word(text, begin, end))) {
      begin = end - 1;  // No other token is looked for inside it.
      continue;
    }
    if (token.strips_left) begin = from + trim_right(text.substr(from, begin - from)).size();
    if (token.strips_right) end = text.size() - trim_left(text.substr(end)).size();
    return {begin, end, token.id};
  }
  return nothing;
}

AddedTokens::AddedTokens(const Json& file, const Vocabulary& vocabulary,
                         const Normalizer& normalizer) {
  for (const Json& json : file.get<Json::List>("added_tokens", {})) {
    AddedToken token = about("added_tokens", [&] { return read_added_token(json, vocabulary); });
    if (!token.content.empty()) tokens_.push_back(std::move(token));
  }
  std::ranges::stable_sort(tokens_, {}, &AddedToken::id);

  std::vector<Trie::Entry> entries;
  for (const AddedToken& token : tokens_) {
    entries.push_back({token.content, token.id});
  }
  ids_ = Trie(std::move(entries));

  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  std::string buffer;
  for (AddedToken& token : tokens_) {
    if (token.is_normalized) token.content = normalizer.apply(token.content, buffer);
    if (!token.content.empty()) (token.is_normalized ? normalized : raw).push_back(token);
  }
  raw_ = AddedTokenFinder(std::move(raw));
  normalized_ = AddedTokenFinder(std::move(normalized));
}

const AddedToken* AddedTokens::find(TokenId id) const {
  const auto found = std::ranges::lower_bound(tokens_, id, {}, &AddedToken::id);
  return found != tokens_.end() && found->id == id ? &*found : nullptr;
}

std::optional<TokenId> AddedTokens::id_of(std::string_view content) const {
  const Id id = ids_.find(content);
  return id == kNoId ? std::nullopt : std::optional<TokenId>(id);
}

}  // namespace tenon::core::text::pipeline
