// Byte-pair encoding. A word starts as a symbol for each character. The pair of neighbours whose
// merge has the lowest rank is merged, the leftmost first, until no pair has a merge.
#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "core/text/pipeline/models.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

using Rank = std::int32_t;
constexpr Rank kNoRank = INT32_MAX;

struct Merge {
  Rank rank = kNoRank;
  Id result = kNoId;
};

// A hash table with linear probing, at most half full.
class MergeTable {
 public:
  explicit MergeTable(std::size_t count) : slots_(std::bit_ceil(2 * count + 1)) {}

  void set(Id left, Id right, Merge merge) { slots_[slot_of(left, right)] = {left, right, merge}; }
  Merge find(Id left, Id right) const { return slots_[slot_of(left, right)].merge; }

 private:
  struct Slot {
    Id left = kNoId;
    Id right = kNoId;
    Merge merge;
  };

  std::size_t slot_of(Id left, Id right) const {
    for (std::size_t i = (left * 0x9E3779B97F4A7C15 + right * 0xC2B2AE3D27D4EB4F) >> 32;; ++i) {
      const std::size_t index = i & (slots_.size() - 1);
      const Slot& slot = slots_[index];
      if (slot.left == kNoId || (slot.left == left && slot.right == right)) return index;
    }
  }

  std::vector<Slot> slots_;
};

// A priority queue of positions in a word, with a bucket for each rank. Unlike a heap, it does not
// slow down as the word grows, and it visits each rank's positions in the order of memory.
class MergeQueue {
 public:
  struct Candidate {
    Rank rank;
    std::uint32_t position;
  };

  bool empty() const { return buckets_.empty(); }

  void push(Candidate candidate) {
    Bucket& bucket = buckets_[candidate.rank];
    bucket.is_sorted &= bucket.positions.empty() || bucket.positions.back() < candidate.position;
    bucket.positions.push_back(candidate.position);
  }

  Candidate pop() {
    auto& [rank, bucket] = *buckets_.begin();
    if (!std::exchange(bucket.is_sorted, true)) {
      std::stable_sort(bucket.positions.begin() + bucket.taken, bucket.positions.end());
    }
    const Candidate lowest{rank, bucket.positions[bucket.taken++]};
    if (bucket.taken == bucket.positions.size()) buckets_.erase(buckets_.begin());
    return lowest;
  }

 private:
  struct Bucket {
    std::vector<std::uint32_t> positions;
    std::size_t taken = 0;
    bool is_sorted = true;
  };

  std::map<Rank, Bucket> buckets_;
};

// The first of equals. Packing each rank with its position spares the loop a branch.
std::uint32_t position_of_lowest(std::span<const Rank> ranks) {
  std::uint64_t lowest = UINT64_MAX;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    lowest = std::min(lowest, static_cast<std::uint64_t>(ranks[i]) << 32 | i);
  }
  return static_cast<std::uint32_t>(lowest);
}

// "a b" in old files, and ["a", "b"] in new ones, whose tokens may hold spaces.
std::pair<std::string_view, std::string_view> read_merge(const Json& json) {
  if (json.is_list()) {
    const auto pair = json.as<Json::List>();
    if (pair.size() != 2) malformed("a merge has ", pair.size(), " tokens");
    return {pair[0].as<std::string_view>(), pair[1].as<std::string_view>()};
  }
  const auto line = json.as<std::string_view>();
  if (std::ranges::count(line, ' ') != 1) malformed("'", line, "' is not two tokens");
  const std::size_t space = line.find(' ');
  return {line.substr(0, space), line.substr(space + 1)};
}

class Bpe final : public Model {
 public:
  Bpe(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        bytes_(json, vocabulary),
        prefix_(json.get<std::string_view>("continuing_subword_prefix", "")),
        suffix_(json.get<std::string_view>("end_of_word_suffix", "")),
        continuations_(vocabulary.trie().walk(prefix_)),
        fuses_unknowns_(json.get("fuse_unk", false)),
        tries_whole_word_(json.get("ignore_merges", false)),
        merges_(json.get<Json::List>("merges").size()) {
    if (json.get("dropout", 0.0) != 0) unsupported("option", "dropout");
    if (json.find("unk_token")) unknown_token_ = json.get<std::string_view>("unk_token");
    about("merges", [&] { read_merges(json.get<Json::List>("merges")); });
  }

  void encode(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const override {
    if (tries_whole_word_) {
      const Id id = vocabulary_.trie().find(word);
      if (vocabulary_.allows(id, parse_special)) return ids.push_back(id);
    }
    const std::size_t start = ids.size();
    append_symbols(word, ids);
    const std::span symbols = std::span(ids).subspan(start);
    if (symbols.size() < 2) return;
    ids.resize(start + (symbols.size() <= kMaxShortWord ? merge_short(symbols, parse_special)
                                                        : merge_long(symbols, parse_special)));
  }

 private:
  static constexpr std::size_t kMaxShortWord = 256;

  void read_merges(Json::List list) {
    Rank rank = 0;
    for (const Json& json : list) {
      if (json.is_string() && json.as<std::string_view>().starts_with("#version")) continue;
      const auto [left, right] = read_merge(json);
      const std::string_view tail = right.substr(std::min(prefix_.size(), right.size()));
      const Merge merge{rank++, vocabulary_.at(concat(left, tail))};
      merges_.set(vocabulary_.at(left), vocabulary_.at(right), merge);
    }
  }

  void append_symbols(std::string_view word, std::vector<TokenId>& ids) const {
    const Trie& trie = vocabulary_.trie();
    bool owes_unknown = false;
    const auto settle_unknown = [&] {
      if (std::exchange(owes_unknown, false)) ids.push_back(vocabulary_.at(*unknown_token_));
    };
    for (std::size_t i = 0; i < word.size();) {
      const bool is_first = i == 0;
      const std::string_view character = word.substr(i, character_at(word, i).size);
      i += character.size();
      const std::string_view suffix = i == word.size() ? suffix_ : std::string_view();
      const Trie::Node node = trie.walk(character, is_first ? Trie::kRoot : continuations_);
      if (const Id id = trie.id_at(trie.walk(suffix, node)); id != kNoId) {
        settle_unknown();
        ids.push_back(id);
      } else if (!bytes_.append(concat(is_first ? "" : prefix_, character, suffix), ids)) {
        if (!fuses_unknowns_) settle_unknown();
        owes_unknown = unknown_token_.has_value();  // Without one, the character vanishes.
      }
    }
    settle_unknown();
  }

  Merge find_merge(TokenId left, TokenId right, bool parse_special) const {
    const Merge merge = merges_.find(left, right);
    return vocabulary_.allows(merge.result, parse_special) ? merge : Merge();
  }

  // These two merge in place, and return how many symbols are left. This one scans for each merge.
  std::size_t merge_short(std::span<TokenId> symbols, bool parse_special) const {
    Rank ranks[kMaxShortWord];  // Of each symbol with the next.
    Id results[kMaxShortWord];
    std::size_t pairs = symbols.size() - 1;
    const auto look_up = [&](std::size_t i) {
      const Merge merge = find_merge(symbols[i], symbols[i + 1], parse_special);
      ranks[i] = merge.rank;
      results[i] = merge.result;
    };
    for (std::size_t i = 0; i < pairs; ++i) {
      look_up(i);
    }
    while (pairs > 0) {
      const std::size_t best = position_of_lowest({ranks, pairs});
      if (ranks[best] == kNoRank) break;
      symbols[best] = results[best];
      --pairs;
      for (std::size_t i = best + 1; i <= pairs; ++i) {
        symbols[i] = symbols[i + 1];
        ranks[i - 1] = ranks[i];
        results[i - 1] = results[i];
      }
      if (best > 0) look_up(best - 1);
      if (best < pairs) look_up(best);
    }
    return pairs + 1;
  }

  // The symbols form a linked list. A queued pair that has since changed is passed over.
  std::size_t merge_long(std::span<TokenId> symbols, bool parse_special) const {
    struct Link {
      std::uint32_t previous;
      std::uint32_t next;
      Merge merge;  // With the next.
    };
    const auto end = static_cast<std::uint32_t>(symbols.size());
    std::vector<Link> links(end);
    MergeQueue queue;
    const auto look_up = [&](std::uint32_t i) {
      Link& link = links[i];
      link.merge =
          link.next < end ? find_merge(symbols[i], symbols[link.next], parse_special) : Merge();
      if (link.merge.rank != kNoRank) queue.push({link.merge.rank, i});
    };
    for (std::uint32_t i = 0; i < end; ++i) {
      links[i] = {i - 1, i + 1};
      look_up(i);
    }
    while (!queue.empty()) {
      const auto [rank, i] = queue.pop();
      Link& link = links[i];
      if (link.merge.rank != rank) continue;
      symbols[i] = link.merge.result;
      links[link.next].merge = {};
      link.next = links[link.next].next;
      if (link.next < end) links[link.next].previous = i;
      if (i > 0) look_up(link.previous);
      look_up(i);
    }
    std::size_t count = 0;
    for (std::uint32_t i = 0; i < end; i = links[i].next) {
      symbols[count++] = symbols[i];
    }
    return count;
  }

  const Vocabulary& vocabulary_;
  ByteTokens bytes_;
  std::string prefix_;  // Of every symbol but a word's first.
  std::string suffix_;  // Of a word's last symbol.
  Trie::Node continuations_;
  // Byte-level files never need it, and some name one that they lack. So it is looked up when used.
  std::optional<std::string> unknown_token_;
  bool fuses_unknowns_;
  bool tries_whole_word_;
  MergeTable merges_;
};

}  // namespace

std::unique_ptr<Model> read_bpe(const Json& json, const Vocabulary& vocabulary) {
  return std::make_unique<Bpe>(json, vocabulary);
}

}  // namespace tenon::core::text::pipeline
