// Decoders, on whole lists of ids and on streams.
#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

std::vector<std::string> streamed(const Tokenizer& tokenizer, const Ids& ids) {
  const StreamDecoder decoder(tokenizer);
  std::vector<std::string> pieces;
  for (const std::int64_t id : ids) {
    pieces.push_back(decoder.push(id));
  }
  pieces.push_back(decoder.flush());
  return pieces;
}

// The ids are 0 for "a", and then those of the tokens.
Tokenizer with_decoder(const std::string& decoder, std::vector<std::string> tokens) {
  tokens.insert(tokens.begin(), "a");
  return Tokenizer::from_json(R"({"decoder":)" + decoder + R"(,"model":{"unk_token":"a",)" +
                              vocab_json(tokens) + "}}");
}

TEST(Decoders, UndoEachFamilysSpelling) {
  const std::string text("the é\0\n 😀", 13);
  EXPECT_EQ(round_trip(Tokenizer::from_json(gpt2_like()), text), text);
  EXPECT_EQ(round_trip(Tokenizer::from_json(llama_like()), " " + text), " " + text);
  EXPECT_EQ(round_trip(Tokenizer::from_json(bert_like()), "Dogs , cat"), "dogs, cat");
  EXPECT_EQ(round_trip(Tokenizer::from_json(t5_like()), " a  ab"), "a ab");
  EXPECT_EQ(with_decoder("null", {"b"}).decode({0, 1}), "a b");
  EXPECT_EQ(with_decoder(R"({"type":"BPEDecoder","suffix":"</w>"})", {"b</w>"}).decode({0, 1, 1}),
            "ab b");
}

TEST(Decoders, SkipSpecialTokensAndIdsThatNameNone) {
  const Tokenizer tokenizer = Tokenizer::from_json(gpt2_like());
  const Ids ids{'x', 260, -1, 262, INT64_MAX, (1LL << 32) + 'x', 261};
  EXPECT_EQ(tokenizer.decode(ids), "x<tool call>");
  EXPECT_EQ(tokenizer.decode(ids, kKeepSpecial), "x<|end|><tool call>");
}

TEST(Decoders, ReplaceBytesThatMakeNoCharacter) {
  const Tokenizer gpt2 = Tokenizer::from_json(gpt2_like());
  EXPECT_EQ(gpt2.decode({0xF0, 0x9F, 0x98, 'x', 0xE2}), "\uFFFDx\uFFFD");
  // An overlong form, a surrogate, and a number past the last code point.
  EXPECT_EQ(gpt2.decode({0xC0, 0x80, 0xED, 0xA0, 0x80, 0xF4, 0x90}), repeated("\uFFFD", 7));
  EXPECT_EQ(Tokenizer::from_json(llama_like()).decode({'x', 0xF0, 0x9F, 258}),
            "\uFFFD\uFFFD\uFFFDa");
}

TEST(StreamDecoder, HoldsACharacterUntilItIsWhole) {
  for (const std::string& file : {gpt2_like(), llama_like()}) {
    EXPECT_THAT(streamed(Tokenizer::from_json(file), {'x', 0xF0, 0x9F, 0x98, 0x80, '\n', 0xC3}),
                testing::ElementsAre("x", "", "", "", "😀", "\n", "", "\uFFFD"));
  }
}

TEST(StreamDecoder, ContinuesAPromptWithItsSpacingAndThenStartsAfresh) {
  const std::map<std::string, std::int64_t> word_starts{{llama_like(), 259}, {t5_like(), 5}};
  for (const auto& [file, id] : word_starts) {
    const StreamDecoder decoder(Tokenizer::from_json(file));
    EXPECT_EQ(decoder.push({id, id}), "a a");
    EXPECT_EQ(decoder.push(id), " a");
    EXPECT_EQ(decoder.flush(), "");
    EXPECT_EQ(decoder.push(id), "a");
  }
}

TEST(StreamDecoder, WaitsForTheEndIfAStepNeedsTheWholeText) {
  const Tokenizer tokenizer = with_decoder(R"({"type":"Sequence","decoders":[{"type":"Fuse"},
      {"type":"Strip","content":"a","start":2,"stop":1}]})",
                                           {"b"});
  EXPECT_THAT(streamed(tokenizer, {0, 0, 0, 1, 0}), testing::ElementsAre("", "", "", "", "", "ab"));
}

TEST(StreamDecoder, GivesTheTextOfDecodeForAnyIds) {
  std::mt19937 random(3);
  for (const std::string& file : {gpt2_like(), bert_like(), t5_like()}) {
    const Tokenizer tokenizer = Tokenizer::from_json(file);
    Ids ids(5000);
    for (std::int64_t& id : ids) {
      id = random() % tokenizer.vocabulary_size();
    }
    std::string text;
    for (const std::string& piece : streamed(tokenizer, ids)) {
      ASSERT_NO_THROW(tokenizer.encode(piece));  // Which takes only whole characters.
      text += piece;
    }
    EXPECT_EQ(text, tokenizer.decode(ids));
  }
}

TEST(StreamDecoder, TakesAnEndlessRunOfBadBytes) {
  for (const std::string& file : {gpt2_like(), llama_like()}) {
    std::size_t bytes = 0;
    for (const std::string& piece : streamed(Tokenizer::from_json(file), Ids(300'000, 0xF0))) {
      bytes += piece.size();
    }
    EXPECT_EQ(bytes, 900'000);
  }
}

}  // namespace
}  // namespace tenon::test
