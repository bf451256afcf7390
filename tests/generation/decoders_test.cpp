// Decoders: their layouts, long prompts, the reuse of caches, the context's end, and threads.
#include <thread>

#include "tests/generation/fixture.hpp"
#include "tests/model/small_decoder.hpp"

namespace tenon::test {
namespace {

class Decoders : public GenerationTest {
 protected:
  static Tokens random_tokens(std::int64_t count, std::int64_t limit, std::uint64_t seed = 1) {
    return randint(0, limit, {count}, {}, Generator(seed)).to_vector<std::int64_t>();
  }
};
TENON_TEST_ON_DEVICES(Decoders);

constexpr std::array kLayouts{Layout::whole, Layout::recurrent, Layout::merged, Layout::split,
                              Layout::genai};

// The answer outgrows the room that is reserved for it.
TEST_P(Decoders, GiveTheGreedyTokensInEveryLayout) {
  for (const Layout layout : kLayouts) {
    SCOPED_TRACE(static_cast<int>(layout));
    const Generation made = load(toy_, "", layout).generate("Once", at_most(800));
    EXPECT_EQ(made.tokens, toy_.greedy(tokens_of("Once"), 800));
    EXPECT_EQ(made.stop_reason, StopReason::max_tokens);
    EXPECT_EQ(made.prompt_tokens, 4);
  }
}

TEST_P(Decoders, TakePromptsOfAnyNumberOfChunks) {
  for (const Layout layout : kLayouts) {
    const LanguageModel language = load(toy_, "", layout);
    for (const std::int64_t length : {1, 2, 511, 512, 513, 1025}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(layout) << ", " << length);
      const Tokens prompt = random_tokens(length, kBos, length);
      EXPECT_EQ(language.generate_from_tokens(prompt, at_most(4)).tokens, toy_.greedy(prompt, 4));
    }
  }
}

// The logits of every position would take 32 MB, and the rows that pick them 12 MB.
TEST_P(Decoders, KeepALongPromptInBoundedMemory) {
  const LanguageModel language = load(toy_);
  const Tokens prompt = random_tokens(30'000, kBos);
  device().trim();
  const std::uint64_t before = device().memory().in_use;
  device().set_memory_limit(before + (4 << 20));
  Generation made;
  EXPECT_NO_THROW(made = language.generate_from_tokens(prompt, at_most(3)));
  device().set_memory_limit(0);
  EXPECT_EQ(made.tokens, toy_.greedy(prompt, 3));
}

// One chunk's logits would take 16 MB.
TEST_P(Decoders, ComputeTheLogitsOfTheLastPositionAlone) {
  std::vector<float> logits(8192);
  logits[4000] = 1;
  const LanguageModel language = load(ToyModel::with_logits(logits), R"("vocab_size": 8192)");
  device().trim();
  const std::uint64_t before = device().memory().in_use;
  EXPECT_EQ(language.generate_from_tokens(Tokens(512), at_most(1)).tokens, Tokens{4000});
  EXPECT_LT(device().memory().in_use, before + (4 << 20));
}

TEST_P(Decoders, WithAttentionAgreeWithRunsThatHaveNoCache) {
  const Folder folder;
  write_tokenizer(folder);
  folder.write("config.json", R"({"vocab_size": 13, "max_position_embeddings": 700})");
  const Model plain(folder.write("model.onnx", model_file(small_decoder())));
  const LanguageModel language(folder.path(""), device());

  const auto check_turn = [&](const Tokens& prompt) {
    const Generation made = language.generate_from_tokens(prompt, at_most(12));
    const Tensor ids = tensor(joined(prompt, made.tokens)).view({1, -1});
    const Tensor no_past = zeros({1, kKeyHeads, 0, kHeadWidth});
    const Tensor best = plain.run({ids, no_past, no_past})[0][0].argmax(-1);
    EXPECT_EQ(made.tokens, best.slice(0, std::ssize(prompt) - 1, -1).to_vector<std::int64_t>());
    return made.reused_tokens;
  };
  Tokens prompt = random_tokens(600, kVocabulary);
  EXPECT_EQ(check_turn(prompt), 0);
  prompt[40] = (prompt[40] + 1) % kVocabulary;
  EXPECT_EQ(check_turn(prompt), 40);
}

TEST_P(Decoders, ReuseTheCacheOfTheTurnBefore) {
  for (const Layout layout : kLayouts) {
    SCOPED_TRACE(static_cast<int>(layout));
    const LanguageModel language = load(toy_, "", layout);
    Tokens chat = tokens_of("Hello");
    std::int64_t cached = 0;
    for (const std::int64_t count : {1, 7, 300, 3}) {
      const Generation made = language.generate_from_tokens(chat, at_most(count));
      EXPECT_EQ(made.tokens, toy_.greedy(chat, count));
      EXPECT_EQ(made.reused_tokens, cached);
      cached = std::ssize(chat) + count - 1;  // The last token was never fed.
      chat = joined(joined(chat, made.tokens), tokens_of(" and?"));
    }
  }
}

TEST_P(Decoders, RewindToTheSharedPrefixIfTheirStateAllows) {
  for (const Layout layout : kLayouts) {
    SCOPED_TRACE(static_cast<int>(layout));
    const LanguageModel language = load(toy_, "", layout);
    const auto reused_by = [&](const std::string& prompt) {
      const Generation made = language.generate(prompt, at_most(5));
      EXPECT_EQ(made.tokens, toy_.greedy(tokens_of(prompt), 5)) << prompt;
      return made.reused_tokens;
    };
    const bool rewinds = layout != Layout::recurrent;
    EXPECT_EQ(reused_by("The cat sat"), 0);
    EXPECT_EQ(reused_by("The cat ran off"), rewinds ? 8 : 0);
    EXPECT_EQ(reused_by("The cat ran off"), rewinds ? 14 : 0);
    EXPECT_EQ(reused_by("The"), rewinds ? 2 : 0);
    EXPECT_EQ(reused_by("A dog"), 0);
  }
}

TEST_P(Decoders, StartAfreshIfAShortPrefixWouldCostAStepForEachToken) {
  for (const Layout layout : {Layout::whole, Layout::merged, Layout::split}) {
    const LanguageModel language = load(toy_, "", layout);
    language.generate("The cat", at_most(3));
    const std::string prompt = "The " + std::string(100, 'x');
    const Generation made = language.generate(prompt, at_most(3));
    EXPECT_EQ(made.tokens, toy_.greedy(tokens_of(prompt), 3));
    EXPECT_EQ(made.reused_tokens, layout == Layout::whole ? 4 : 0);
  }
}

// After one token, a split decoder's cache is still that of its first file.
TEST_P(Decoders, DoNotRewindACacheThatHasNotBeenHandedOver) {
  const LanguageModel language = load(toy_, "", Layout::split);
  language.generate("The cat", at_most(1));
  EXPECT_EQ(language.generate("The dog", at_most(5)).tokens, toy_.greedy(tokens_of("The dog"), 5));
}

TEST_P(Decoders, ReuseNothingIfAskedNotTo) {
  const LanguageModel language = load(toy_);
  GenerateOptions options = at_most(3);
  options.reuse_cache = false;
  const Tokens first = language.generate("Hello", options).tokens;
  const Generation again = language.generate("Hello", options);
  EXPECT_EQ(again.reused_tokens, 0);
  EXPECT_EQ(again.tokens, first);
}

TEST_P(Decoders, GiveUpIdleCachesToATrim) {
  const LanguageModel language = load(toy_);
  language.generate("Hello", at_most(3));
  device().trim();
  const Generation again = language.generate("Hello", at_most(3));
  EXPECT_EQ(again.reused_tokens, 0);
  EXPECT_EQ(again.tokens, toy_.greedy(tokens_of("Hello"), 3));
}

// A step that is queued ahead has fed the token at which the callback stopped.
TEST_P(Decoders, QueueAStepAheadOnlyOnAnAsynchronousDevice) {
  const LanguageModel language = load(ToyModel::saying("abcdefgh", 2));
  const Generation first = language.generate("Hi", {}, [](std::string_view) { return false; });
  ASSERT_EQ(first.text, "a");
  const Generation second = language.generate("Hiabc");
  EXPECT_EQ(second.reused_tokens, device().is_cpu() ? 2 : 3);
  EXPECT_EQ(second.text, "defgh");
}

TEST_P(Decoders, StopAtTheEndOfTheContext) {
  const LanguageModel language = load(toy_, R"("max_position_embeddings": 10)");
  EXPECT_EQ(language.context_length(), 10);
  for (const GenerateOptions& options : {GenerateOptions(), at_most(100)}) {
    const Generation made = language.generate("Once", options);
    EXPECT_EQ(made.tokens, toy_.greedy(tokens_of("Once"), 6));
    EXPECT_EQ(made.stop_reason, StopReason::context_length);
  }
  EXPECT_EQ(language.generate("123456789").tokens.size(), 1);
  EXPECT_TRUE(fails([&] { language.generate("0123456789"); }, ErrorCode::out_of_range,
                    {"10 tokens", "context of 10"}));
}

TEST_P(Decoders, ReportPositionsThatTheirConfigurationOverstates) {
  const Folder folder;
  write_tokenizer(folder);
  folder.write("config.json", R"({"vocab_size": 13, "max_position_embeddings": 800})");
  folder.write("model.onnx", model_file(small_decoder()));
  const LanguageModel language(folder.path(""), device());
  EXPECT_TRUE(fails([&] { language.generate_from_tokens(Tokens(kMostPositions - 2)); },
                    ErrorCode::out_of_range, {"Gather"}));
  EXPECT_EQ(language.generate_from_tokens({1, 2}, at_most(3)).tokens.size(), 3);
}

TEST_P(Decoders, StartAnEmptyPromptWithTheirFirstToken) {
  EXPECT_EQ(load(toy_).generate("", at_most(5)).tokens, toy_.greedy({kBos}, 5));
  EXPECT_TRUE(fails([&] { load(toy_, R"("bos_token_id": null)").generate(""); },
                    ErrorCode::invalid_argument, {"prompt is empty"}));
}

TEST_P(Decoders, RefusePromptsThatAreNotTheirs) {
  const LanguageModel language = load(toy_);
  for (const std::int64_t token : {std::int64_t{-1}, std::int64_t{kToyVocabulary}}) {
    EXPECT_TRUE(fails(
        [&] {
          language.generate_from_tokens({1, token});
        },
        ErrorCode::out_of_range, {std::to_string(token), "vocabulary of 264"}));
  }
  EXPECT_TRUE(fails(
      [&] {
        language.generate_from_features(ones({4, 3}));
      },
      ErrorCode::invalid_argument, {"takes text"}));
  EXPECT_TRUE(
      fails([&] { capture(device(), [&] { language.generate("a"); }); }, ErrorCode::capture));
}

TEST_P(Decoders, ServeManyThreadsFromOneModel) {
  constexpr int kThreads = 6;
  const LanguageModel language = load(toy_);
  const auto converse = [&](int thread) {
    std::optional<StreamGuard> own_stream;
    if (thread % 2 == 1) own_stream.emplace(Stream(device()));
    Tokens chat = joined(tokens_of("Shared start "), {thread});
    for (int turn = 0; turn < 5; ++turn) {
      const Tokens answer = language.generate_from_tokens(chat, at_most(20)).tokens;
      EXPECT_EQ(answer, toy_.greedy(chat, 20)) << "thread " << thread << ", turn " << turn;
      chat = joined(joined(chat, answer), {turn});
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    threads.emplace_back(converse, thread);
}

// The table takes 1 MB.
TEST_P(Decoders, ShareTheirWeightsAmongOverlappingCalls) {
  const ToyModel large{randn({1000, kToyVocabulary}, {}, Generator(1)) - 9 * (arange(264) > 127),
                       1};
  const LanguageModel language = load(large);
  language.generate("outer", at_most(8));
  const std::uint64_t before = device().memory().in_use;
  const Generation outer = language.generate("outer", at_most(8), [&](std::string_view) {
    EXPECT_EQ(language.generate("inner", at_most(8)).tokens, large.greedy(tokens_of("inner"), 8));
    return true;
  });
  EXPECT_EQ(outer.tokens, large.greedy(tokens_of("outer"), 8));
  EXPECT_LT(device().memory().in_use, before + large.table.nbytes() / 2);
}

}  // namespace
}  // namespace tenon::test
