// A program that was made at one size is right at all others: a size that it took for granted would
// be a wrong answer with no error.
#include <optional>
#include <random>

#include "tests/model/model_test.hpp"
#include "tests/model/random_model.hpp"

namespace tenon::test {
namespace {

constexpr unsigned kModelCount = 250;
constexpr int kRunsOfEach = 14;

// Zero and one, sizes that happen to be equal, and sizes that broadcast, among ordinary ones.
class RandomSizes {
 public:
  explicit RandomSizes(unsigned seed) : random_(seed) {}

  std::pair<Shape, Shape> next() {
    for (std::size_t dim = 0; dim < first_.size(); ++dim) {
      if (chance(2)) first_[dim] = chance(5) ? first_[random_() % first_.size()] : any();
    }
    Shape second = first_;
    for (std::int64_t& size : second) {
      if (chance(5)) size = chance(2) ? 1 : any();
    }
    return {first_, second};
  }

 private:
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  std::int64_t any() {
    constexpr std::array kSizes{0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 8, 9, 12, 16, 17, 35};
    return kSizes[random_() % kSizes.size()];
  }

  std::mt19937 random_;
  Shape first_{2, 3, 4};
};

std::optional<std::vector<Tensor>> unless_refused(const std::function<std::vector<Tensor>()>& run) {
  try {
    return run();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument) << error.what();
    return std::nullopt;
  }
}

class AnySize : public ModelTest {};
TENON_TEST_ON_DEVICES(AnySize);

TEST_P(AnySize, RandomModelsAgreeWithEagerCalls) {
  int compared = 0;
  for (unsigned seed = 0; seed < kModelCount; ++seed) {
    const RandomModel random_model(seed);
    const Model model = load(random_model.graph());
    RandomSizes sizes(seed);
    const Generator generator(seed);
    for (int run = 0; run < kRunsOfEach; ++run) {
      const auto [x_shape, y_shape] = sizes.next();
      const Tensor x = randn(x_shape, {}, generator);
      const Tensor y = randn(y_shape, {}, generator);
      SCOPED_TRACE(testing::Message()
                   << "seed " << seed << ", run " << run << ": " << random_model.summary()
                   << to_string(x.shape()) << to_string(y.shape()));
      const auto wanted = unless_refused([&] { return random_model.run_eagerly(x, y); });
      const auto actual = unless_refused([&] { return model.run({x, y}); });
      ASSERT_EQ(actual.has_value(), wanted.has_value());
      if (!wanted) continue;
      ++compared;
      for (std::size_t i = 0; i < wanted->size(); ++i) {
        ASSERT_TRUE(is_close(actual->at(i).cpu(), wanted->at(i), 1e-4));
      }
    }
  }
  EXPECT_GT(compared, static_cast<int>(kModelCount) * kRunsOfEach / 2);
}

TEST_P(AnySize, PositionsAreRightPastTheTableThatHoldsThem) {
  const Model model =
      load({{untyped("x")},
            {untyped("y")},
            {node("Size", {"x"}, {"count"}), node("Mul", {"count", "count"}, {"square"}),
             node("Sub", {"count", "square"}, {"first"}), node("Add", {"first", "count"}, {"end"}),
             node("Range", {"first", "end", "one"}, {"y"})},
            {weight("one", full({}, 1))}});
  for (const std::int64_t count : {3, 5, 128, 129, 16'384, 16'385, 70'000, 2}) {
    EXPECT_TRUE(
        equal(model.run({empty({count})}).at(0).cpu(), arange(count) + (count - count * count)));
  }
}

}  // namespace
}  // namespace tenon::test
