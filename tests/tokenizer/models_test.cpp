// BPE, WordPiece, Unigram and WordLevel, and the cache of words in front of them.
#include <algorithm>
#include <future>

#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

using Strings = std::vector<std::string>;
using Merges = std::vector<std::pair<std::string, std::string>>;

Tokenizer with_model(const std::string& members) {
  return Tokenizer::from_json(R"({"model":{)" + members + "}}");
}

Strings tokens_of(const Tokenizer& tokenizer, const std::string& text) {
  Strings tokens;
  for (const std::int64_t id : tokenizer.encode(text)) {
    tokens.push_back(tokenizer.id_to_token(id).value());
  }
  return tokens;
}

Strings merge_by_definition(const std::string& word, const Merges& merges) {
  Strings symbols;
  for (const char letter : word) {
    symbols.emplace_back(1, letter);
  }
  for (auto merge = merges.begin(); merge != merges.end();) {
    const auto found =
        std::ranges::adjacent_find(symbols, [&](const auto& left, const auto& right) {
          return left == merge->first && right == merge->second;
        });
    if (found == symbols.end()) {
      ++merge;
      continue;
    }
    *found += merge->second;
    symbols.erase(found + 1);
    merge = merges.begin();
  }
  return symbols;
}

// The merges are shuffled, so that one may bring about another of a lower rank.
TEST(Bpe, MergesShortAndLongWordsByTheDefinition) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) {
    Strings tokens{"a", "b", "c"};
    Merges merges;
    while (merges.size() < 20) {
      const std::string left = tokens[random() % tokens.size()];
      const std::string right = tokens[random() % std::min<std::size_t>(tokens.size(), 6)];
      if (std::ranges::count(merges, std::pair(left, right)) > 0) continue;
      merges.emplace_back(left, right);
      if (std::ranges::count(tokens, left + right) == 0) tokens.push_back(left + right);
    }
    std::ranges::shuffle(merges, random);
    std::string list;
    for (const auto& [left, right] : merges) {
      list.append(list.empty() ? "\"" : ",\"").append(left).append(" ").append(right) += '"';
    }
    const Tokenizer tokenizer = with_model(vocab_json(tokens) + R"(,"merges":[)" + list + "]");
    for (const std::size_t size : {1, 2, 9, 40, 256, 257, 400}) {
      const std::string word = random_text(random, {"a", "a", "b", "c"}, size);
      ASSERT_EQ(tokens_of(tokenizer, word), merge_by_definition(word, merges)) << list;
    }
  }
}

TEST(Bpe, WorksOnBytes) {
  EXPECT_EQ(Tokenizer::from_json(gpt2_like()).encode("the the é"),
            (Ids{'t', 256, 258, ' ', 0xC3, 0xA9}));
  EXPECT_EQ(Tokenizer::from_json(llama_like()).encode("a é"), (Ids{256, 259, 257, 0xC3, 0xA9}));
}

TEST(Bpe, TreatsUnknownCharactersAsAsked) {
  const std::string model = vocab_json({"?", "a", "aa"}) + R"(,"merges":["a a"])";
  EXPECT_EQ(with_model(model).encode("axya"), (Ids{2}));
  EXPECT_EQ(with_model(model + R"(,"unk_token":"?")").encode("axya"), (Ids{1, 0, 0, 1}));
  EXPECT_EQ(with_model(model + R"(,"unk_token":"?","fuse_unk":true)").encode("axyax"),
            (Ids{1, 0, 1, 0}));
}

TEST(Bpe, MarksThePlacesOfSymbolsInTheirWord) {
  const Tokenizer tokenizer =
      with_model(vocab_json({"a", "##a", "##a</w>", "aa"}) + R"(,"merges":[["a","##a"]],
          "continuing_subword_prefix":"##","end_of_word_suffix":"</w>")");
  EXPECT_EQ(tokens_of(tokenizer, "aaaa"), (Strings{"aa", "##a", "##a</w>"}));
}

TEST(Bpe, MayTakeAWholeWordWithoutMerging) {
  const std::string model = vocab_json({"a", "aa"}) + R"(,"merges":[])";
  EXPECT_EQ(with_model(model).encode("aa"), (Ids{0, 0}));
  EXPECT_EQ(with_model(model + R"(,"ignore_merges":true)").encode("aa"), (Ids{1}));
}

TEST(WordPiece, TakesTheLongestPiecesOrGivesUpTheWord) {
  const Tokenizer tokenizer = Tokenizer::from_json(bert_like());
  EXPECT_EQ(tokenizer.encode("Cätss, dogsx", kBare), (Ids{4, 5, 7, 0}));
  EXPECT_EQ(tokenizer.encode("catssssss catsssssss", kBare), (Ids{4, 5, 5, 5, 5, 5, 0}));
}

TEST(WordLevel, HasATokenForEachWord) {
  const Tokenizer tokenizer = with_model(vocab_json({"?", "cat"}) + R"(,"unk_token":"?")");
  EXPECT_EQ(tokenizer.encode("cat"), (Ids{1}));
  EXPECT_EQ(tokenizer.encode("cats"), (Ids{0}));
}

TEST(Unigram, FindsTheBestSumAndFusesUnknowns) {
  const Tokenizer tokenizer = Tokenizer::from_json(t5_like());
  EXPECT_EQ(tokens_of(tokenizer, "Ab a xéb"),
            (Strings{"▁", "ab", "▁a", "▁", "<unk>", "b", "</s>"}));
}

TEST(Unigram, BreaksTiesAsTokenizersDoes) {
  EXPECT_EQ(with_model(R"("vocab":[["a",-3],["aa",-4]])").encode("aaa"), (Ids{0, 1}));
  // Read exactly, these scores tie too.
  const Tokenizer tokenizer = with_model(
      R"("vocab":[["b",-10.650979042053223],["a",-9.841277122497559],["aa",-11.108549118041992]])");
  EXPECT_EQ(tokenizer.encode("baaa"), (Ids{0, 2, 1}));
}

TEST(Unigram, SpellsUnknownsInBytesOrRefusesThem) {
  const std::string vocab = R"("vocab":[["a",-1],["<0xC3>",0],["<0xA9>",0]])";
  EXPECT_EQ(with_model(vocab + R"(,"byte_fallback":true)").encode("éa"), (Ids{1, 2, 0}));
  EXPECT_TRUE(fails([&] { with_model(vocab).encode("éa"); }, ErrorCode::invalid_argument, {"'é'"}));
}

// Quadratic time would take hours.
TEST(Models, TakeAWordOfTenMegabytes) {
  const std::size_t half = 5'000'000;
  const std::string word(2 * half, 'a');
  EXPECT_TRUE(Tokenizer::from_json(gpt2_like()).encode(word) == Ids(half, 259));
  EXPECT_EQ(Tokenizer::from_json(bert_like()).encode(word, kBare), (Ids{0}));
  EXPECT_TRUE(with_model(R"("vocab":[["a",-3],["aa",-4]])").encode(word) == Ids(half, 1));
}

TEST(WordCache, TellsApartWordsThatDifferInOneByteOrInSize) {
  Strings words;
  for (std::size_t size = 1; size <= 26; ++size) {
    words.emplace_back(size, 'a');
    for (std::size_t place = 0; place < size; ++place) {
      words.emplace_back(size, 'a')[place] = 'b';
    }
  }
  const Tokenizer tokenizer = with_model(R"("unk_token":"a",)" + vocab_json(words));
  for (std::size_t i = 0; i < 2 * words.size(); ++i) {
    const auto id = static_cast<std::int64_t>(i % words.size());
    ASSERT_EQ(tokenizer.encode(words[id]), Ids{id});
  }
}

// There are more words than the cache has slots, so threads overwrite what others are reading.
TEST(WordCache, ServesManyThreads) {
  const Tokenizer tokenizer = Tokenizer::from_json(gpt2_like());
  std::string text;
  for (int number = 0; number < 60'000; ++number) {
    text += ' ' + std::to_string(number);
  }
  const Ids expected(text.begin(), text.end());
  std::vector<std::future<bool>> threads(4);
  for (std::future<bool>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      return tokenizer.encode(text) == expected && tokenizer.encode(text) == expected;
    });
  }
  for (std::future<bool>& thread : threads) {
    EXPECT_TRUE(thread.get());
  }
}

}  // namespace
}  // namespace tenon::test
