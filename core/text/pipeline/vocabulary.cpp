#include "core/text/pipeline/vocabulary.hpp"

#include <utility>

#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// Unigram lists tokens with their scores. The other models map tokens to ids.
std::vector<Trie::Entry> read_entries(const Json& vocab) {
  std::vector<Trie::Entry> entries;
  if (vocab.is_list()) {
    for (const Json& item : vocab.as<Json::List>()) {
      const auto pair = item.as<Json::List>();
      if (pair.size() != 2) malformed("entry ", entries.size(), " is not a token and a score");
      entries.push_back({pair[0].as<std::string_view>(), static_cast<Id>(entries.size())});
    }
    return entries;
  }
  constexpr std::size_t kMaxUnusedIds = 1 << 20;
  const auto members = vocab.as<Json::Object>();
  for (const auto& [token, value] : members) {
    const Id id = checked_id(value.as<std::int64_t>());
    if (id >= members.size() + kMaxUnusedIds) {
      malformed("the id ", id, " leaves more than ", kMaxUnusedIds, " ids unused");
    }
    entries.push_back({token, id});
  }
  return entries;
}

}  // namespace

Vocabulary::Vocabulary(const Json& file) {
  const Json* vocab = about("model", [&] { return &file.at("model").at("vocab"); });
  std::vector<Trie::Entry> entries = about("model: vocab", [&] { return read_entries(*vocab); });
  for (const auto& [token, id] : entries) {
    if (id >= places_.size()) places_.resize(id + 1);
    places_[id] = {static_cast<std::uint32_t>(spellings_.size()),
                   static_cast<std::uint32_t>(token.size())};
    spellings_ += token;
  }
  trie_ = Trie(std::move(entries));
  is_special_.resize(places_.size());
  about("added_tokens", [&] { mark_special_tokens(file); });
}

// A special token of one character stays in use, since text has no other way to spell that.
void Vocabulary::mark_special_tokens(const Json& file) {
  for (const Json& added : file.get<Json::List>("added_tokens", {})) {
    const auto content = added.get<std::string_view>("content");
    const std::optional<Id> id = find(content);
    if (id && added.get("special", false) && count_characters(content) > 1) is_special_[*id] = true;
  }
}

std::optional<Id> Vocabulary::find(std::string_view token) const {
  const Id id = trie_.find(token);
  return id == kNoId ? std::nullopt : std::optional(id);
}

Id Vocabulary::at(std::string_view token) const {
  const Id id = trie_.find(token);
  if (id == kNoId) malformed("the token '", token, "' is not in the vocabulary");
  return id;
}

std::optional<std::string_view> Vocabulary::spelling(std::int64_t id) const {
  if (id < 0 || std::cmp_greater_equal(id, places_.size())) return std::nullopt;
  const Place place = places_[id];
  if (place.offset == Place().offset) return std::nullopt;
  return std::string_view(spellings_).substr(place.offset, place.size);
}

}  // namespace tenon::core::text::pipeline
