// The text that goes in and comes out: pieces, stop strings, callbacks and special tokens.
#include <gmock/gmock.h>

#include "tests/generation/fixture.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

class GeneratedText : public GenerationTest {
 protected:
  // Has a model say `text`, a byte for each token, and collects the pieces.
  Generation say(const std::string& text, const GenerateOptions& options = {},
                 const std::string& settings = "") {
    pieces_.clear();
    return load(ToyModel::saying(text, 1), settings).generate("?", options, [&](auto piece) {
      pieces_.emplace_back(piece);
      return true;
    });
  }

  static GenerateOptions stopping_at(std::vector<std::string> stop) {
    GenerateOptions options;
    options.stop = std::move(stop);
    return options;
  }

  std::vector<std::string> pieces_;
};
TENON_TEST_ON_DEVICES(GeneratedText);

TEST_P(GeneratedText, ComesInWholeCharactersAndLeavesOutTheEndToken) {
  const Generation made = say("aé日🙂");
  EXPECT_THAT(pieces_, ElementsAre("a", "é", "日", "🙂"));
  EXPECT_EQ(made.text, "aé日🙂");
  EXPECT_EQ(made.tokens, joined(tokens_of("aé日🙂"), {kEos}));
  EXPECT_EQ(made.stop_reason, StopReason::end_of_text);
}

TEST_P(GeneratedText, EndsAtAnyOfSeveralEndTokensEvenAnOrdinaryOne) {
  const Generation made = say("one.two", {}, R"("eos_token_id": [257, 46])");
  EXPECT_EQ(made.text, "one");
  EXPECT_EQ(made.tokens, tokens_of("one."));
}

TEST_P(GeneratedText, ThatIsCutInsideACharacterEndsInAReplacement) {
  EXPECT_EQ(say("a日", at_most(3)).text, "a\uFFFD");
}

TEST_P(GeneratedText, MayHoldANul) {
  const std::string text("a\0b", 3);
  EXPECT_EQ(say(text).text, text);
}

TEST_P(GeneratedText, IsEmptyIfNoTokenIsWanted) {
  const Generation made = say("abc", at_most(0));
  EXPECT_TRUE(made.tokens.empty() && pieces_.empty());
  EXPECT_EQ(made.stop_reason, StopReason::max_tokens);
}

TEST_P(GeneratedText, ShowsNoPartOfAStopString) {
  const Generation made = say("a-b--c---!d", stopping_at({"never", "--!"}));
  EXPECT_THAT(pieces_, ElementsAre("a", "-b", "--c", "-"));
  EXPECT_EQ(made.text, "a-b--c-");
  EXPECT_EQ(made.tokens, tokens_of("a-b--c---!"));
  EXPECT_EQ(made.stop_reason, StopReason::stop_string);
}

TEST_P(GeneratedText, ThatWasHeldBackComesAtTheEnd) {
  EXPECT_EQ(say("the en", stopping_at({"end"})).text, "the en");
  EXPECT_THAT(pieces_, ElementsAre("t", "h", "e ", "en"));
}

TEST_P(GeneratedText, StopsAtTheFoldersStringsUnlessOthersAreGiven) {
  const std::string settings = R"("stop_strings": ["日"])";
  EXPECT_EQ(say("早日x!", {}, settings).text, "早");
  EXPECT_EQ(say("早日x!", stopping_at({"!"}), settings).text, "早日x");
}

TEST_P(GeneratedText, StopsAtASpecialTokenThatIsGivenAsAString) {
  const std::string settings = R"("forced_decoder_ids": [[3, 261]])";
  static_assert(kTranslate == 261);
  const Generation made = say("a-bc", stopping_at({"--", "<|translate|>"}), settings);
  EXPECT_EQ(made.text, "a-");
  EXPECT_EQ(made.tokens, joined(tokens_of("a-"), {kTranslate}));
  EXPECT_EQ(made.stop_reason, StopReason::stop_string);
}

TEST_P(GeneratedText, CannotStopAtPartOfACharacter) {
  EXPECT_TRUE(
      fails([&] { say("é", stopping_at({"\xA9"})); }, ErrorCode::invalid_argument, {"UTF-8"}));
}

TEST_P(GeneratedText, StopsWhenTheCallbackSaysSo) {
  int calls = 0;
  const Generation made =
      load(ToyModel::saying("abcdef", 1)).generate("?", stopping_at({"cx"}), [&](auto) {
        return ++calls < 2;
      });
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(made.text, "ab");
  EXPECT_EQ(made.stop_reason, StopReason::callback);
}

TEST_P(GeneratedText, PassesOnTheCallbacksException) {
  const LanguageModel language = load(ToyModel::saying("abc", 1));
  EXPECT_THROW(language.generate("?", {}, [](auto) -> bool { throw std::domain_error("mine"); }),
               std::domain_error);
  EXPECT_EQ(language.generate("?").text, "abc");
}

TEST_P(GeneratedText, FollowsAPromptWhoseSpecialTokensAreTextUnlessAsked) {
  const LanguageModel language = load(toy_);
  GenerateOptions options = at_most(5);
  EXPECT_EQ(language.generate("a</s>", options).tokens, toy_.greedy(tokens_of("a</s>"), 5));
  options.parse_special_tokens = true;
  EXPECT_EQ(language.generate("a</s>", options).tokens, toy_.greedy({'a', kEos}, 5));
  EXPECT_EQ(language.tokenizer().encode("ab"), tokens_of("ab"));
}

// As Llama's: it adds a first token, and drops the space that a text starts with.
TEST_P(GeneratedText, KeepsItsFirstSpaceAndGetsNoSecondStartToken) {
  const Folder folder;
  ToyModel::saying("\1\2", 2).write(folder);
  folder.write("tokenizer.json", R"({
    "added_tokens": [{"id": 3, "content": "<s>", "special": true, "normalized": false,
                      "single_word": false, "lstrip": false, "rstrip": false}],
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
    "decoder": {"type": "Metaspace", "replacement": "▁"},
    "post_processor": {"type": "TemplateProcessing", "pair": [],
      "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}},
                 {"Sequence": {"id": "A", "type_id": 0}}],
      "special_tokens": {"<s>": {"id": "<s>", "ids": [3], "tokens": ["<s>"]}}},
    "model": {"type": "Unigram", "unk_id": 3,
              "vocab": [["▁hello", -1], ["▁big", -1], ["▁world", -1], ["<s>", 0]]}})");
  const LanguageModel language(folder.path(""), device());
  EXPECT_EQ(language.generate("hello").text, " big world");
  GenerateOptions options;
  options.parse_special_tokens = true;
  EXPECT_EQ(language.generate("hello", options).prompt_tokens, 2);
  EXPECT_EQ(language.generate("<s>hello", options).prompt_tokens, 2);
}

}  // namespace
}  // namespace tenon::test
