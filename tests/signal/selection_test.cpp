// Top-k, compaction, non-maximum suppression and sampling, against plain loops.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

using Positions = std::vector<std::int64_t>;

// The stable order of some values, with NaN above everything.
Positions stable_order(const double* values, std::int64_t count, bool descending) {
  const auto is_below = [](double a, double b) { return a < b || (std::isnan(b) && a == a); };
  Positions order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return descending ? is_below(values[b], values[a]) : is_below(values[a], values[b]);
  });
  return order;
}

float plain_overlap(const float* a, const float* b) {
  const auto area = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto side = [&](int i) {
    return std::max(std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i]), 0.0F);
  };
  const float shared = side(0) * side(1);
  return shared / (area(a) + area(b) - shared);
}

struct Suppression {
  std::int64_t most;
  float max_overlap;
  float min_score = -INFINITY;
};

// Triples of an image, a class and a box.
Positions plain_suppression(const Tensor& boxes, const Tensor& scores, const Suppression& rule) {
  const std::vector<float> corners = boxes.to_vector<float>();
  const std::vector<double> values = scores.to(DType::float64).to_vector<double>();
  const std::int64_t count = scores.size(2);
  Positions triples;
  for (std::int64_t group = 0; group * count < scores.numel(); ++group) {
    const std::int64_t image = group / scores.size(1);
    const auto box = [&](std::int64_t i) { return &corners[(image * count + i) * 4]; };
    Positions kept;
    for (const std::int64_t i : stable_order(&values[group * count], count, true)) {
      const auto hides = [&](std::int64_t j) {
        return plain_overlap(box(i), box(j)) > rule.max_overlap;
      };
      if (std::ssize(kept) == rule.most) break;
      if (!(values[group * count + i] > rule.min_score) || std::ranges::any_of(kept, hides))
        continue;
      kept.push_back(i);
      triples.insert(triples.end(), {image, group % scores.size(1), i});
    }
  }
  return triples;
}

class Selection : public ModelTest {
 protected:
  // For the rows of a matrix, in both directions.
  static void check_top_k(const Tensor& x, const Positions& counts) {
    const std::vector<double> values = x.to(DType::float64).to_vector<double>();
    for (const bool largest : {true, false}) {
      Positions orders;
      for (std::int64_t row = 0; row < x.size(0); ++row) {
        const Positions order = stable_order(&values[row * x.size(1)], x.size(1), largest);
        orders.insert(orders.end(), order.begin(), order.end());
      }
      for (const std::int64_t k : counts) {
        SCOPED_TRACE(testing::Message() << k << " of " << x.shape() << ", largest " << largest);
        const Tensor wanted = tensor(orders, x.shape()).narrow(1, 0, k);
        const ValuesAndIndices best = topk(x, k, 1, largest);
        EXPECT_TRUE(is_close(best.indices, wanted));
        EXPECT_TRUE(is_close(best.values, gather(x.cpu(), 1, wanted)));
      }
    }
  }

  // Boxes with sides of up to `side`, whose corners lie in a square of side 2.
  Tensor random_boxes(std::int64_t images, std::int64_t count, double side) {
    const Tensor low = input({images, count, 2});
    return cat({low, low + abs(input({images, count, 2})) * side}, 2);
  }

  static Tensor suppress(const Tensor& boxes, const Tensor& scores, const Suppression& rule,
                         const Messages& attributes = {}) {
    return run("NonMaxSuppression", 18,
               {boxes, scores, tensor(rule.most), tensor(rule.max_overlap), tensor(rule.min_score)},
               attributes);
  }

  static void check_suppression(const Tensor& boxes, const Tensor& scores,
                                const Suppression& rule) {
    EXPECT_TRUE(is_close(suppress(boxes, scores, rule),
                         tensor(plain_suppression(boxes, scores, rule)).view({-1, 3})))
        << scores.shape() << ", at most " << rule.most;
  }
};
TENON_TEST_ON_DEVICES(Selection);

TEST_P(Selection, TopKAtTheEdgesOfBlocksAndSegments) {
  for (const std::int64_t length : {33, 64, 1024, 1025, 2049, 4096, 4097, 4100, 12'289}) {
    check_top_k(input({3, length}), {1, 2, 5, length / 16, length / 16 + 1, length / 2, length});
  }
}

TEST_P(Selection, TopKOfLongRows) {
  check_top_k(input({1, 200'000}), {5, 1000, 1500, 20'000});
}

TEST_P(Selection, TopKKeepsTheFirstOfEqualsInEveryType) {
  const Tensor few_values = floor(input({2, 9000}) * 20);
  for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                            DType::int8, DType::int32, DType::int64, DType::boolean}) {
    check_top_k(few_values.to(dtype), {3, 300});
  }
  check_top_k(abs(few_values).to(DType::uint64), {300});
  check_top_k(zeros({1, 9000}, device()), {7});
}

TEST_P(Selection, TopKOrdersSpecialValuesAsASortDoes) {
  const Tensor specials = floats({NAN, -NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1e-40F, -1e-40F});
  const Tensor x = index_select(specials, 0, (abs(input({2, 7000})) * 7.99).to(DType::int64));
  check_top_k(x, {1, 400, 3000});
  check_top_k(where(input({2, 7000}) > 0.999, x, input({2, 7000})), {1, 20});
  check_top_k(where(input({2, 7000}) > 0.999, x, NAN).to(DType::float64), {1, 20});
}

TEST_P(Selection, TopKOfSortedAndStridedRows) {
  check_top_k(arange(10'000).to(device()).view({2, 5000}), {1, 40});
  check_top_k(input({5000, 3}).t(), {9});
  const Tensor x = input({3000, 2});
  EXPECT_TRUE(is_close(topk(x, 4, 0).indices, topk(x.t(), 4).indices.t()));
}

TEST_P(Selection, NonzeroAtEveryDensityAndAlignment) {
  for (const std::int64_t length : {1, 7, 8, 17, 4096, 4097, 65'536, 65'545, 4'200'000}) {
    const Tensor noise = rand({length + 3}, device());
    for (const double density : {0.0, 0.01, length < 100'000 ? 0.6 : 0.001}) {
      const Tensor mask = (noise < density).narrow(0, length % 4, length);
      const std::vector<std::uint8_t> bytes = mask.to(DType::uint8).to_vector<std::uint8_t>();
      Positions wanted;
      for (std::int64_t i = 0; i < length; ++i) {
        if (bytes[i] != 0) wanted.push_back(i);
      }
      EXPECT_EQ(nonzero(mask).to_vector<std::int64_t>(), wanted) << length << " at " << density;
    }
  }
  EXPECT_TRUE(is_close(nonzero(ones({5000}, device())), arange(5000).unsqueeze(1)));
  EXPECT_TRUE(
      holds(nonzero(floats({0, 2, NAN, 0, -0.0F, 1}).view({2, 3}).t()), {1, 0, 2, 0, 2, 1}));
  EXPECT_TRUE(holds(nonzero((floats({1, 1, 0, 1, 1, 1}) > 0).slice(0, 0, 6, 2)), {0, 2}));
  EXPECT_EQ(nonzero(input({3, 0})).shape(), (Shape{0, 2}));
}

TEST_P(Selection, AnyByteButZeroIsATrueBool) {
  std::vector<std::uint8_t> bytes(100);
  bytes[3] = 2;
  bytes[50] = 128;
  bytes[99] = 255;
  const Tensor mask = from_blob(bytes.data(), {100}, DType::boolean).to(device());
  EXPECT_TRUE(holds(nonzero(mask), {3, 50, 99}));
  EXPECT_TRUE(holds(mask.argmax(), {3}));
  EXPECT_TRUE(holds(mask.any().to(DType::int64), {1}));
  EXPECT_TRUE(holds(mask.sum(), {3}));
}

TEST_P(Selection, SuppressionInManyClassesAndImages) {
  const Tensor boxes = random_boxes(2, 700, 0.8);
  const Tensor scores = floor(input({2, 5, 700}) * 100);  // With ties.
  scores[0][2].fill(-1000);
  for (const std::int64_t most : {1, 33, 140}) {
    check_suppression(boxes, scores, {most, 0.3F, 0});
  }
  check_suppression(boxes, scores, {INT64_MAX, 0.5F, 98});
  check_suppression(boxes, scores, {10, 0});
}

TEST_P(Selection, SuppressionOfOneLargeClass) {
  for (const std::int64_t count : {1, 32, 33, 500}) {
    check_suppression(random_boxes(1, count, 0.5), input({1, 1, count}), {INT64_MAX, 0.4F});
  }
  for (const std::int64_t most : {100, 200}) {
    check_suppression(random_boxes(1, 8193, 2), input({1, 1, 8193}), {most, 0.2F});
  }
}

// The GPU's matrix of overlaps then has several bands, which end within classes.
TEST_P(Selection, SuppressionOfTensOfThousands) {
  if (GetParam() == "standin:1") GTEST_SKIP() << "spelt out, this takes a round for each box";
  check_suppression(random_boxes(1, 9001, 0.4), input({1, 3, 9001}), {INT64_MAX, 0.1F});
  check_suppression(random_boxes(1, 13'000, 0.2), input({1, 1, 13'000}), {INT64_MAX, 0.1F});
}

TEST_P(Selection, ASuppressedBoxSuppressesNoOther) {
  // Each box overlaps only its two neighbours, so every second one is kept.
  const Tensor left = arange(150).to(DType::float32).view({1, -1, 1});
  const Tensor boxes = cat({left, 0 * left, left + 2, 0 * left + 1}, 2);
  EXPECT_TRUE(
      is_close(suppress(boxes, -left.view({1, 1, -1}), {1000, 0.3F}).select(1, 2), arange(75) * 2));
}

TEST_P(Selection, SuppressionOfOddBoxes) {
  const Tensor scores = floats({5, 4, NAN, 3, 2, 1}).view({1, 1, 6});
  const Tensor corners = tensor<float>(
      {0, 0, 2, 2, 2, 2, 0, 0, 9, 9, 10, 10, 1, 1, 1, 1, 0, 0, NAN, 2, 0, 0, 2, 2.1F}, {1, 6, 4});
  EXPECT_TRUE(holds(suppress(corners, scores, {9, 0.5F}).select(1, 2), {0, 3, 4}));
  const Tensor centres = tensor<float>({1, 1, 2, 2, 1.1F, 1, 2, 2, 2.5F, 1, 2, 2}, {1, 3, 4});
  const Tensor kept = suppress(centres, floats({3, 2, 1}).view({1, 1, 3}), {9, 0.5F},
                               {attribute("center_point_box", 1)});
  EXPECT_TRUE(holds(kept.select(1, 2), {0, 2}));

  EXPECT_EQ(suppress(corners, scores, {0, 0.5F}).shape(), (Shape{0, 3}));
  EXPECT_EQ(suppress(corners, scores, {9, 0.5F, 7}).shape(), (Shape{0, 3}));
  EXPECT_EQ(suppress(zeros({1, 0, 4}), zeros({1, 2, 0}), {9, 0.5F}).shape(), (Shape{0, 3}));
  const auto is_refused = [](const Tensor& boxes, float max_overlap, const Names& phrases) {
    return fails(
        [&] {
          suppress(boxes, ones({1, 1, 6}), {9, max_overlap});
        },
        ErrorCode::invalid_argument, phrases);
  };
  EXPECT_TRUE(is_refused(centres, 0.5F, {"[1, 1, 6]", "[1, 3, 4]"}));
  EXPECT_TRUE(is_refused(corners, -1, {"iou_threshold"}));
}

TEST_P(Selection, MultinomialDrawsEachClassAsOftenAsItsWeight) {
  constexpr int kDraws = 20'000;
  const Tensor chances = floats({0, 0.1F, 0, 0.25F, 0.05F, 0.6F, 0});
  const auto check = [&](const Tensor& classes, const Tensor& wanted) {
    const Tensor shares = (classes.view({-1, 1}) == arange(7)).to(DType::float32).mean(0);
    EXPECT_TRUE(is_close(shares, wanted, 0.025));
    EXPECT_TRUE(is_close(shares == 0, wanted == 0));
  };
  const Tensor logits = log(chances) + 500;
  const Tensor rows = run("Multinomial", 18, {stack({logits, roll(logits, 1, 0)})},
                          {attribute("sample_size", kDraws)});
  check(rows[0], chances);
  check(rows[1], roll(chances, 1, 0));
  check(run("Multinomial", 18, {logits.expand({kDraws, 7})}), chances);
  for (const int count : {1, 3}) {
    const Messages size{attribute("sample_size", count)};
    EXPECT_TRUE(all(run("Multinomial", 18, {ones({2, 1})}, size) == 0).item<bool>());
    const Tensor certain = floats({9, 9, INFINITY, 9}).view({1, 4});
    EXPECT_TRUE(all(run("Multinomial", 18, {certain}, size) == 2).item<bool>());
  }
}

}  // namespace
}  // namespace tenon::test
