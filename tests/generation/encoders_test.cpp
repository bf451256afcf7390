// Encoder-decoders, of text as T5 and of features as Whisper.
#include <algorithm>
#include <numeric>

#include "tests/generation/fixture.hpp"

namespace tenon::test {
namespace {

class EncoderDecoders : public GenerationTest {
 protected:
  static constexpr std::array kLayouts{Layout::merged, Layout::split, Layout::genai};

  // Features whose sum is `sum`.
  static Tensor features(std::int64_t sum) {
    Tensor result = zeros({4, 3});
    result[1][2].fill(sum);
    return result;
  }

  std::int64_t likelier_language(std::int64_t sum) const {
    const std::vector<float> logits = toy_.logits_after({kStartOfTranscript}, sum);
    return logits[kEnglish] > logits[kGerman] ? kEnglish : kGerman;
  }
};
TENON_TEST_ON_DEVICES(EncoderDecoders);

constexpr const char* kMultilingual = R"("is_multilingual": true)";

TEST_P(EncoderDecoders, AnswerEachTextAfreshInEveryLayout) {
  for (const Layout layout : kLayouts) {
    const LanguageModel language = load(toy_, "", layout, Source::text);
    EXPECT_TRUE(language.feature_shape().empty());
    for (const std::string prompt : {"translate this", "translate that one", "x"}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(layout) << ", " << prompt);
      const Tokens source = tokens_of(prompt);
      const Generation made = language.generate(prompt, at_most(30));
      EXPECT_EQ(made.tokens, toy_.greedy({kBos}, 30, std::reduce(source.begin(), source.end())));
      EXPECT_EQ(made.prompt_tokens, std::ssize(prompt));
      EXPECT_EQ(made.reused_tokens, 0);
    }
  }
}

// BART starts its decoder with the token that also ends it.
TEST_P(EncoderDecoders, DoNotStopAtTheirStartToken) {
  const LanguageModel language =
      load(toy_, R"("decoder_start_token_id": 257)", Layout::merged, Source::text);
  EXPECT_EQ(language.generate("a", at_most(5)).tokens, toy_.greedy({kEos}, 5, 'a'));
}

TEST_P(EncoderDecoders, LimitTheSourceAndTheAnswerApart) {
  const LanguageModel language = load(toy_, R"("n_positions": 6)", Layout::merged, Source::text);
  const Generation made = language.generate("123456");
  EXPECT_EQ(made.tokens.size(), 5);
  EXPECT_EQ(made.stop_reason, StopReason::context_length);
  EXPECT_TRUE(fails([&] { language.generate("1234567"); }, ErrorCode::out_of_range,
                    {"7 tokens", "context of 6"}));
  EXPECT_TRUE(fails([&] { language.generate(""); }, ErrorCode::invalid_argument, {"empty"}));
}

TEST_P(EncoderDecoders, DetectTheLanguageOfSpeech) {
  for (const Layout layout : kLayouts) {
    const LanguageModel language = load(toy_, kMultilingual, layout, Source::features);
    EXPECT_EQ(language.feature_shape(), (Shape{-1, 4, -1}));
    Tokens detected;
    for (std::int64_t sum = 0; sum < 6; ++sum) {
      detected.push_back(likelier_language(sum));
      const Tokens start{kStartOfTranscript, detected.back(), kTranscribe, kNoTimestamps};
      EXPECT_EQ(language.generate_from_features(features(sum), at_most(8)).tokens,
                toy_.greedy(start, 8, sum));
    }
    EXPECT_NE(std::ranges::min(detected), std::ranges::max(detected));
  }
}

TEST_P(EncoderDecoders, TakeTheLanguageAndTaskFromTheCallerOrElseTheFolder) {
  const auto expect_start = [&](const std::string& settings, GenerateOptions options,
                                const Tokens& start) {
    options.max_tokens = 8;
    const LanguageModel language = load(toy_, settings, Layout::merged, Source::features);
    const Tensor batch = features(5).unsqueeze(0).to(device(), DType::float64);
    EXPECT_EQ(language.generate_from_features(batch, options).tokens,
              toy_.greedy(joined({kStartOfTranscript}, joined(start, {kNoTimestamps})), 8, 5))
        << settings;
  };
  const std::string forced = R"("forced_decoder_ids": [[1, 260], [2, 261]], )";
  GenerateOptions english;
  english.language = "en";
  english.task = "transcribe";
  expect_start(forced + kMultilingual, {}, {kGerman, kTranslate});
  expect_start(forced + kMultilingual, english, {kEnglish, kTranscribe});
  expect_start(R"("language": "<|de|>", "is_multilingual": true)", {}, {kGerman, kTranscribe});
  expect_start(R"("language": "German", "is_multilingual": true)", {}, {kGerman, kTranscribe});
  expect_start(R"("forced_decoder_ids": [[1, null], [2, 261]], "is_multilingual": true)", {},
               {likelier_language(5), kTranslate});
  expect_start(R"("is_multilingual": false)", english, {});
}

TEST_P(EncoderDecoders, RefuseWhatWhisperCannotDo) {
  const LanguageModel language = load(toy_, kMultilingual, Layout::merged, Source::features);
  const auto is_refused = [&](const LanguageModel& model, const std::string& code,
                              const std::string& task, const std::string& phrase) {
    GenerateOptions options;
    options.language = code;
    options.task = task;
    return fails([&] { model.generate_from_features(features(1), options); },
                 ErrorCode::invalid_argument, {phrase});
  };
  EXPECT_TRUE(is_refused(language, "xx", "", "no language 'xx'"));
  EXPECT_TRUE(is_refused(language, "translate", "", "no language 'translate'"));
  EXPECT_TRUE(is_refused(language, "", "en", "task"));
  EXPECT_TRUE(is_refused(load(toy_, "", Layout::merged, Source::features), "de", "", "English"));
  EXPECT_TRUE(fails([&] { language.generate("text"); }, ErrorCode::invalid_argument, {"features"}));
  EXPECT_TRUE(fails(
      [&] {
        language.generate_from_features(ones({2, 4, 3}));
      },
      ErrorCode::invalid_argument, {"batch of 1"}));
  EXPECT_TRUE(fails(
      [&] {
        language.generate_from_features(ones({5, 3}));
      },
      ErrorCode::invalid_argument, {"input_features"}));
}

}  // namespace
}  // namespace tenon::test
