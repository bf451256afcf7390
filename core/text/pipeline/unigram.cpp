// SentencePiece's unigram model: Viterbi's algorithm finds the tokens whose scores sum highest.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text/pipeline/models.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// `tokenizers` reads a decimal by rounding its digits to a double and dividing by a power of ten,
// which leaves a quarter of T5's scores one bit off. That bit decides between paths of equal score,
// such as two orders of the same tokens, so scores are given the same error here.
double with_rounding_of_tokenizers(double score) {
  constexpr int kLargestExactPower = 22;
  char text[32];
  const auto [end, error] =
      std::to_chars(text, std::end(text), std::abs(score), std::chars_format::fixed);
  const char* point = std::find(text, end, '.');
  if (error != std::errc() || point == end || end - point - 1 > kLargestExactPower) return score;
  std::uint64_t digits = 0;
  double divisor = 1;
  for (const char* digit = text; digit != end; ++digit) {
    if (digit != point) digits = 10 * digits + (*digit - '0');
    if (digit > point) divisor *= 10;
  }
  return std::copysign(static_cast<double>(digits) / divisor, score);
}

class Unigram final : public Model {
 public:
  Unigram(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), bytes_(json, vocabulary) {
    constexpr double kUnknownPenalty = 10;
    for (const Json& entry : json.get<Json::List>("vocab")) {
      const double score = about("vocab", [&] { return entry.as<Json::List>()[1].as<double>(); });
      scores_.push_back(with_rounding_of_tokenizers(score));
    }
    if (scores_.empty()) malformed("the vocabulary is empty");
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (json.find("unk_id")) {
      unknown_ = checked_id(json.get<std::int64_t>("unk_id"));
      if (unknown_ >= scores_.size()) malformed("unk_id ", unknown_, " is not in the vocabulary");
    }
  }

  void encode(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const override {
    const std::vector<Path> paths = find_paths(word, parse_special);
    // The best path is walked from its end, so its ids come out backwards.
    const std::size_t start = ids.size();
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t begin = paths[end].begin;
      if (paths[end].id != unknown_) {
        ids.push_back(paths[end].id);
      } else {
        while (begin > 0 && paths[begin].id == unknown_) {
          begin = paths[begin].begin;
        }
        append_unknown_backwards(word.substr(begin, end - begin), parse_special, ids);
      }
      end = begin;
    }
    std::reverse(ids.begin() + start, ids.end());
  }

 private:
  // The best way to spell the word up to some offset, by its last token.
  struct Path {
    double score = 0;
    std::uint32_t begin = UINT32_MAX;  // So until there is one.
    Id id = kNoId;
  };

  std::vector<Path> find_paths(std::string_view word, bool parse_special) const {
    std::vector<Path> paths(word.size() + 1);
    for (std::uint32_t begin = 0; begin < word.size();) {
      const auto extend = [&](std::size_t size, Id id, double token_score) {
        const double score = paths[begin].score + token_score;
        Path& path = paths[begin + size];
        if (path.begin == Path().begin || score > path.score) path = {score, begin, id};
      };
      const std::size_t character_size = character_at(word, begin).size;
      bool is_known = false;
      vocabulary_.trie().for_each_prefix(word.substr(begin), Trie::kRoot, [&](Trie::Match match) {
        if (!vocabulary_.allows(match.id, parse_special)) return;
        extend(match.size, match.id, scores_[match.id]);
        is_known |= match.size == character_size;
      });
      if (!is_known) extend(character_size, unknown_, unknown_score_);
      begin += character_size;
    }
    return paths;
  }

  void append_unknown_backwards(std::string_view run, bool parse_special,
                                std::vector<TokenId>& ids) const {
    const std::size_t start = ids.size();
    if (const Id id = vocabulary_.trie().find(run); vocabulary_.allows(id, parse_special)) {
      ids.push_back(id);
    } else if (bytes_.append(run, ids)) {
      std::reverse(ids.begin() + start, ids.end());
    } else if (unknown_ != kNoId) {
      ids.push_back(unknown_);
    } else {
      reject("encode", "the tokenizer has neither an unknown token nor one for '",
             run.substr(0, character_at(run, 0).size), "'");
    }
  }

  const Vocabulary& vocabulary_;
  ByteTokens bytes_;
  std::vector<double> scores_;  // By id.
  Id unknown_ = kNoId;
  double unknown_score_ = 0;
};

}  // namespace

std::unique_ptr<Model> read_unigram(const Json& json, const Vocabulary& vocabulary) {
  return std::make_unique<Unigram>(json, vocabulary);
}

}  // namespace tenon::core::text::pipeline
