// Added tokens, and the post-processor's.
#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

// The text with each word ending in |, given one added token with these members.
std::string with_added(const std::string& members, std::string_view text) {
  const std::string token = R"({"id":256,)" + members + "}";
  return round_trip(
      speller(R"("normalizer":{"type":"Lowercase"},"added_tokens":[)" + token + "]", "|"), text);
}

TEST(SpecialTokens, InTextStayTextUnlessAsked) {
  const Tokenizer gpt2 = Tokenizer::from_json(gpt2_like());
  EXPECT_EQ(gpt2.encode("<|end|>"), (Ids{'<', '|', 'e', 'n', 'd', '|', '>'}));
  EXPECT_EQ(gpt2.encode("x<|end|>y", kParsing), (Ids{'x', 260, 'y'}));
  const Tokenizer bert = Tokenizer::from_json(bert_like());
  EXPECT_EQ(bert.encode("[SEP]", kBare), (Ids{8, 0, 9}));
  EXPECT_EQ(bert.encode("[SEP]", kParsing), (Ids{2}));
}

TEST(SpecialTokens, AreNotFoundByTheModelEither) {
  EXPECT_EQ(Tokenizer::from_json(t5_like()).encode("</s>", kBare), (Ids{2, 1, 8, 1}));
  EXPECT_EQ(Tokenizer::from_json(llama_like()).encode("<s>", kBare), (Ids{257, 263, 262}));
  for (const std::string model : {R"("type":"WordPiece")", R"("type":"WordLevel")",
                                  R"("merges":[],"ignore_merges":true,"fuse_unk":true)"}) {
    const Tokenizer tokenizer = Tokenizer::from_json(
        R"({"added_tokens":[{"id":1,"content":"end","special":true}],
            "normalizer":{"type":"Lowercase"},"model":{"unk_token":"?",)" +
        vocab_json({"?", "end"}) + "," + model + "}}");
    EXPECT_EQ(tokenizer.encode("END", kParsing), (Ids{1})) << model;
    EXPECT_EQ(tokenizer.encode("END"), (Ids{0})) << model;
  }
}

TEST(AddedTokens, ThatAreNotSpecialAlwaysCount) {
  EXPECT_EQ(Tokenizer::from_json(gpt2_like()).encode("x<tool call>"), (Ids{'x', 261}));
}

TEST(AddedTokens, MatchLeftmostAndThenLongest) {
  const Tokenizer tokenizer = speller(R"("added_tokens":[{"id":256,"content":"bcde"},
      {"id":257,"content":"ab"},{"id":258,"content":"abc"}])");
  EXPECT_EQ(tokenizer.encode("abcdeab"), (Ids{258, 'd', 'e', 257}));
}

TEST(AddedTokens, FollowTheirOptions) {
  EXPECT_EQ(with_added(R"("content":"#","lstrip":true)", "a\u3000 # b"), "a|# b|");
  EXPECT_EQ(with_added(R"("content":"#","rstrip":true)", "a # \nb"), "a |#b|");
  EXPECT_EQ(with_added(R"("content":"#","single_word":true)", "é# #1 # ."), "é# #1 |# .|");
  EXPECT_EQ(with_added(R"("content":"Hi","normalized":true)", "aHIb"), "a|hib|");
  EXPECT_EQ(with_added(R"("content":"Hi","normalized":false)", "aHIbHi"), "ahib|Hi");
}

TEST(PostProcessors, FrameATextOrAPair) {
  const Tokenizer bert = Tokenizer::from_json(bert_like());
  EXPECT_EQ(bert.encode(""), (Ids{1, 2}));
  const Encoding pair = bert.encode_pair("cat", "dogs");
  EXPECT_EQ(pair.ids, (Ids{1, 3, 2, 6, 5, 2}));
  EXPECT_EQ(pair.type_ids, (Ids{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(bert.encode_pair("cat", "dogs", kBare).type_ids, (Ids{0, 1, 1}));

  const Encoding roberta =
      speller(R"("post_processor":{"type":"RobertaProcessing","cls":["<s>",0],"sep":["</s>",2]})")
          .encode_pair("a", "b");
  EXPECT_EQ(roberta.ids, (Ids{0, 'a', 2, 2, 'b', 2}));
  EXPECT_EQ(roberta.type_ids, Ids(6, 0));
}

TEST(PostProcessors, RefuseAPairThatTheyHaveNoFrameFor) {
  EXPECT_TRUE(fails([] { Tokenizer::from_json(t5_like()).encode_pair("a", "b"); },
                    ErrorCode::invalid_argument, {"pair"}));
}

TEST(Truncation, IsTheCallersAndNotTheFiles) {
  const Tokenizer bert = Tokenizer::from_json(bert_like());
  EXPECT_EQ(bert.encode("cat dog cat dog"), (Ids{1, 3, 6, 3, 6, 2}));
  EXPECT_EQ(bert.encode("cat dog cat dog", {.max_length = 5}), (Ids{1, 3, 6, 3, 2}));
  EXPECT_TRUE(fails([&] { bert.encode("cat", {.max_length = 1}); }, ErrorCode::invalid_argument,
                    {"max_length is 1"}));
}

TEST(Truncation, CutsTheLongerTextOfAPairFirst) {
  const Tokenizer tokenizer = Tokenizer::from_json(gpt2_like());
  const auto cut = [&](const char* first, const char* second) {
    return tokenizer.decode(tokenizer.encode_pair(first, second, {.max_length = 5}).ids);
  };
  EXPECT_EQ(cut("1", "uvwxyz"), "1uvwx");
  EXPECT_EQ(cut("123456", "uvwx"), "123uv");
  EXPECT_EQ(cut("1234", "uvwx"), "12uvw");
}

}  // namespace
}  // namespace tenon::test
