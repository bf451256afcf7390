// Choosing tokens, beside plain loops that follow transformers.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "tests/generation/fixture.hpp"

namespace tenon::test {
namespace {

constexpr float kBanned = -INFINITY;

struct Filters {
  double temperature = 1;
  std::int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
};

std::vector<double> probabilities(const std::vector<float>& logits, const Filters& filters) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return logits[i]; });
  const float least = logits[filters.top_k > 0 ? order[filters.top_k - 1] : order.back()];

  std::vector<double> shares(logits.size());
  const auto normalize = [&] {
    const double total = std::reduce(shares.begin(), shares.end());
    for (double& share : shares)
      share /= total;
  };
  for (const std::size_t i : order)
    shares[i] = logits[i] >= least ? std::exp(logits[i] / filters.temperature) : 0;
  normalize();
  const double floor = filters.min_p * shares[order.front()];
  double before = 0;
  for (const std::size_t i : order) {
    const bool is_kept = before < filters.top_p && shares[i] >= floor;
    before += shares[i];
    if (!is_kept) shares[i] = 0;
  }
  normalize();
  return shares;
}

// Pearson's test, with the rare tokens in one class. Chance passes the limit once in 10^5 times.
testing::AssertionResult follows(const Tokens& tokens, const std::vector<double>& shares) {
  double statistic = 0;
  double classes = 0;
  const auto add_class = [&](double seen, double expected) {
    statistic += (seen - expected) * (seen - expected) / expected;
    ++classes;
  };
  double rare_seen = 0;
  double rare_expected = 0;
  for (std::int64_t token = 0; token < std::ssize(shares); ++token) {
    const auto seen = static_cast<double>(std::ranges::count(tokens, token));
    const double expected = shares[token] * static_cast<double>(tokens.size());
    if (expected == 0 && seen > 0) return testing::AssertionFailure() << token << " was chosen";
    if (expected >= 10) {
      add_class(seen, expected);
    } else {
      rare_seen += seen;
      rare_expected += expected;
    }
  }
  if (rare_expected > 0) add_class(rare_seen, rare_expected);
  const double limit = classes + 6 * std::sqrt(2 * classes) + 6;
  if (statistic < limit) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "chi-squared is " << statistic << " over " << classes;
}

class Sampling : public GenerationTest {
 protected:
  // The eighth and ninth best are equal.
  static std::vector<float> falling_logits() {
    std::vector<float> logits(kToyVocabulary);
    for (int rank = 0; rank < kToyVocabulary; ++rank)
      logits[(rank * 37 + 5) % kToyVocabulary] = 2 - std::log1p(rank == 8 ? 7.0F : rank);
    return logits;
  }

  static GenerateOptions drawing(std::int64_t count, const Filters& filters, std::uint64_t seed) {
    GenerateOptions options = at_most(count);
    options.temperature = filters.temperature;
    options.top_k = filters.top_k;
    options.top_p = filters.top_p;
    options.min_p = filters.min_p;
    options.seed = seed;
    return options;
  }

  // Greedy tokens, after `change` has had the sequence so far and its logits.
  template <class Change>
  Tokens greedy_with(Tokens sequence, std::int64_t count, const Change& change) const {
    for (std::int64_t i = 0; i < count; ++i) {
      std::vector<float> logits = toy_.logits_after(sequence);
      change(sequence, logits);
      sequence.push_back(best_of(logits));
    }
    return {sequence.end() - count, sequence.end()};
  }

  static constexpr const char* kEndless = R"("eos_token_id": null)";
};
TENON_TEST_ON_DEVICES(Sampling);

TEST_P(Sampling, FollowsTheDistributionUnderEachFilter) {
  const std::vector<float> logits = falling_logits();
  const LanguageModel language = load(ToyModel::with_logits(logits), kEndless);
  const std::vector<Filters> cases{{},
                                   {.temperature = 0.6},
                                   {.temperature = 1.5, .top_k = 5},
                                   {.top_k = 8},
                                   {.top_k = 100},
                                   {.temperature = 0.8, .top_p = 0.6},
                                   {.top_k = 20, .top_p = 0.7},
                                   {.min_p = 0.15},
                                   {.top_k = 30, .top_p = 0.9, .min_p = 0.11}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Tokens tokens = language.generate("a", drawing(3000, cases[i], i)).tokens;
    ASSERT_EQ(tokens.size(), 3000);
    EXPECT_TRUE(follows(tokens, probabilities(logits, cases[i]))) << "case " << i;
    const Filters warmer{cases[i].temperature * 1.3, cases[i].top_k, cases[i].top_p};
    EXPECT_FALSE(follows(tokens, probabilities(logits, warmer))) << "case " << i;
  }
}

TEST_P(Sampling, DrawsTheFirstTokensOfSuccessiveSeedsIndependently) {
  const std::vector<float> logits = falling_logits();
  const LanguageModel language = load(ToyModel::with_logits(logits), kEndless);
  Tokens firsts;
  for (int seed = 0; seed < 600; ++seed)
    firsts.push_back(language.generate("a", drawing(1, {.top_k = 6}, seed)).tokens.at(0));
  EXPECT_TRUE(follows(firsts, probabilities(logits, {.top_k = 6})));
}

TEST_P(Sampling, RepeatsWithASeedAndOnlyThen) {
  const LanguageModel language = load(ToyModel::with_logits(falling_logits()), kEndless);
  GenerateOptions options = drawing(600, {}, 0);
  const Tokens first = language.generate("abc", options).tokens;
  EXPECT_FALSE(std::ranges::equal(std::span(first).first(256), std::span(first).subspan(256, 256)));
  EXPECT_EQ(language.generate("abc", options).tokens, first);
  EXPECT_EQ(language.generate(std::string(600, 'x'), options).tokens, first);
  options.seed = 1;
  EXPECT_NE(language.generate("abc", options).tokens, first);
  options.seed.reset();
  EXPECT_NE(language.generate("abc", options).tokens, language.generate("abc", options).tokens);
}

TEST_P(Sampling, BecomesGreedyAtItsLimits) {
  const LanguageModel language = load(toy_);
  for (const Filters& filters : {Filters{.temperature = 0, .top_k = 9},
                                 {.temperature = 1e-300},
                                 {.top_k = 1},
                                 {.top_p = 0},
                                 {.min_p = 1}}) {
    EXPECT_EQ(language.generate("a", drawing(20, filters, 1)).tokens, toy_.greedy({'a'}, 20));
  }
}

TEST_P(Sampling, TakesItsDefaultsFromTheFolder) {
  const std::vector<float> logits = falling_logits();
  const ToyModel model = ToyModel::with_logits(logits);
  GenerateOptions options = at_most(2000);
  options.seed = 4;
  const std::string settings = R"("eos_token_id": null, "temperature": 0.7, "top_p": 0.9)";
  const LanguageModel sampled = load(model, settings + R"(, "do_sample": true)");
  EXPECT_TRUE(
      follows(sampled.generate("a", options).tokens, probabilities(logits, {0.7, 50, 0.9})));

  const LanguageModel greedy = load(model, settings);
  EXPECT_EQ(greedy.generate("a", at_most(20)).tokens, Tokens(20, best_of(logits)));
  options.top_k = 4;
  EXPECT_TRUE(follows(greedy.generate("a", options).tokens, probabilities(logits, {0.7, 4, 0.9})));
}

TEST_P(Sampling, ThatIsAskedForOverridesAFolderThatSpellsOutGreed) {
  const std::vector<float> logits = falling_logits();
  const LanguageModel language =
      load(ToyModel::with_logits(logits), R"("eos_token_id": null, "temperature": 0, "top_k": 1)");
  GenerateOptions warm = at_most(2000);
  warm.seed = 4;
  GenerateOptions nucleus = warm;
  warm.temperature = 0.7;
  nucleus.top_p = 0.9;
  EXPECT_TRUE(follows(language.generate("a", warm).tokens, probabilities(logits, {0.7, 50})));
  EXPECT_TRUE(follows(language.generate("a", nucleus).tokens, probabilities(logits, {1, 50, 0.9})));
}

TEST_P(Sampling, PenalizesEachTokenSeenOnce) {
  const Tokens prompt = randint(0, 100, {600}, {}, Generator(1)).to_vector<std::int64_t>();
  for (const Layout layout : {Layout::whole, Layout::split}) {
    GenerateOptions options = at_most(60);
    options.repetition_penalty = 1.25;
    const Tokens wanted = greedy_with(prompt, 60, [](const Tokens& sequence, auto& logits) {
      for (const std::int64_t token : std::set(sequence.begin(), sequence.end()))
        logits[token] = logits[token] < 0 ? logits[token] * 1.25F : logits[token] / 1.25F;
    });
    EXPECT_NE(wanted, toy_.greedy(prompt, 60));
    EXPECT_EQ(load(toy_, "", layout).generate_from_tokens(prompt, options).tokens, wanted);
  }
}

TEST_P(Sampling, PenalizesNegativeLogitsDownwards) {
  std::vector<float> logits(kToyVocabulary, -9);
  std::ranges::copy(std::array{-1.0F, -1.5F, -1.8F, -2.5F}, logits.begin() + 'a');
  const LanguageModel language = load(ToyModel::with_logits(logits), R"("repetition_penalty": 2)");
  EXPECT_EQ(language.generate("b", at_most(4)).text, "acaa");
}

TEST_P(Sampling, KeepsToTheFoldersBans) {
  const Tokens free = toy_.greedy({'a'}, 2);
  const std::string settings = R"("begin_suppress_tokens": [)" + std::to_string(free[0]) +
                               R"(], "suppress_tokens": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 99999])";
  const Tokens wanted = greedy_with({'a'}, 200, [&](const Tokens& sequence, auto& logits) {
    std::fill_n(logits.begin(), 10, kBanned);
    if (sequence.size() == 1) logits[free[0]] = kBanned;
  });
  EXPECT_EQ(load(toy_, settings).generate("a", at_most(200)).tokens, wanted);
}

TEST_P(Sampling, NeverDrawsABannedToken) {
  std::vector<float> logits = falling_logits();
  const LanguageModel language =
      load(ToyModel::with_logits(logits), R"("eos_token_id": null, "suppress_tokens": [0, 5, 79])");
  logits[0] = logits[5] = logits[79] = kBanned;
  for (const Filters& filters : {Filters{}, {.top_k = 3}}) {
    EXPECT_TRUE(follows(language.generate("a", drawing(1500, filters, 1)).tokens,
                        probabilities(logits, filters)));
  }
}

TEST_P(Sampling, BansRepeatedNgramsAndPhrases) {
  std::vector<float> logits(kToyVocabulary);
  std::ranges::copy(std::array{4.0F, 3.0F, 2.0F, 1.0F}, logits.begin() + 'a');
  const ToyModel model = ToyModel::with_logits(logits);
  EXPECT_EQ(load(model, R"("no_repeat_ngram_size": 2)").generate("ab", at_most(6)).text, "aacada");
  EXPECT_EQ(load(model, R"("bad_words_ids": [[98], [97, 97, 97]])").generate("a", at_most(6)).text,
            "acaaca");
}

TEST_P(Sampling, ForcesTheFirstAndLastTokens) {
  const LanguageModel language =
      load(toy_, R"("forced_bos_token_id": 7, "forced_eos_token_id": 257, "max_length": 6)");
  const Generation made = language.generate("a");
  EXPECT_EQ(made.tokens, joined(joined({7}, toy_.greedy({'a', 7}, 3)), {kEos}));
  EXPECT_TRUE(fails([&] { language.generate("abcdef"); }, ErrorCode::out_of_range,
                    {"max_length of 6", "max_tokens"}));
  for (const char* forced : {R"("forced_bos_token_id": 9999)", R"("forced_eos_token_id": 9999)"}) {
    EXPECT_TRUE(fails([&] { load(toy_, forced); }, ErrorCode::out_of_range, {"forced", "9999"}));
  }
}

TEST_P(Sampling, DoesNotEndBeforeTheLeastLength) {
  std::vector<float> logits(kToyVocabulary);
  logits[kEos] = 2;
  logits['z'] = 1;
  const LanguageModel language = load(ToyModel::with_logits(logits), R"("min_length": 5)");
  EXPECT_EQ(language.generate("ab").text, "zzz");
  GenerateOptions options;
  options.min_tokens = 0;
  EXPECT_EQ(language.generate("ab", options).tokens, Tokens{kEos});
  options.min_tokens = 1;
  EXPECT_EQ(language.generate("ab", options).text, "z");
}

TEST_P(Sampling, ReportsLogitsThatAreNotNumbers) {
  std::vector<float> logits = falling_logits();
  logits[17] = NAN;
  const LanguageModel language = load(ToyModel::with_logits(logits));
  for (const Filters& filters : {Filters{.temperature = 0}, {}, {.top_k = 5}}) {
    EXPECT_TRUE(fails([&] { language.generate("a", drawing(5, filters, 1)); },
                      ErrorCode::out_of_range, {"NaN"}));
  }
}

TEST_P(Sampling, RefusesOptionsOutOfRange) {
  const LanguageModel language = load(toy_);
  const auto is_refused = [&](auto field, auto value, const std::string& phrase) {
    GenerateOptions options;
    options.*field = value;
    return fails([&] { language.generate("a", options); }, ErrorCode::invalid_argument, {phrase});
  };
  EXPECT_TRUE(is_refused(&GenerateOptions::max_tokens, -1, "max_tokens is -1"));
  EXPECT_TRUE(is_refused(&GenerateOptions::min_tokens, -1, "min_tokens is -1"));
  EXPECT_TRUE(is_refused(&GenerateOptions::temperature, -0.5, "temperature is -0.5"));
  EXPECT_TRUE(is_refused(&GenerateOptions::temperature, NAN, "temperature"));
  EXPECT_TRUE(is_refused(&GenerateOptions::top_k, -2, "top_k is -2"));
  EXPECT_TRUE(is_refused(&GenerateOptions::top_p, 1.5, "top_p is 1.5"));
  EXPECT_TRUE(is_refused(&GenerateOptions::min_p, 2, "min_p is 2"));
  EXPECT_TRUE(is_refused(&GenerateOptions::repetition_penalty, 0, "repetition_penalty is 0"));
  EXPECT_TRUE(is_refused(&GenerateOptions::stop, std::vector<std::string>{""}, "stop string"));
  EXPECT_TRUE(is_refused(&GenerateOptions::language, "de", "Whisper"));
}

}  // namespace
}  // namespace tenon::test
