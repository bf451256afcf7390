// Reductions that are fused with the elementwise programs before them.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "tests/formats/onnx_writer.hpp"
#include "tests/fusion/random_views.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

enum class Fold { sum, mean, amax, amin, prod };

Tensor fold(Fold how, const Tensor& terms, const std::vector<std::int64_t>& dims) {
  switch (how) {
    case Fold::sum: return terms.sum(dims);
    case Fold::mean: return terms.mean(dims);
    case Fold::amax: return terms.amax(dims);
    case Fold::amin: return terms.amin(dims);
    default: return terms.prod(dims);
  }
}

// The same by plain loops, in float64, as a vector.
Tensor fold_plainly(Fold how, const Tensor& terms, const std::vector<std::int64_t>& dims) {
  std::vector<std::int64_t> order;
  std::int64_t count = 1;
  for (std::int64_t dim = 0; dim < terms.dim(); ++dim) {
    if (std::ranges::count(dims, dim) == 0) order.push_back(dim);
  }
  for (const std::int64_t dim : dims) {
    order.push_back(dim);
    count *= terms.size(dim);
  }
  const Tensor rows = terms.cpu().to(DType::float64).permute(order).contiguous();
  std::vector<double> totals;
  for (const double* row = rows.data<double>(); std::ssize(totals) * count < rows.numel();
       row += count) {
    double total = row[0];
    for (std::int64_t i = 1; i < count; ++i) {
      if (how == Fold::amax) total = std::max(total, row[i]);
      if (how == Fold::amin) total = std::min(total, row[i]);
      if (how == Fold::prod) total *= row[i];
      if (how == Fold::sum || how == Fold::mean) total += row[i];
    }
    totals.push_back(how == Fold::mean ? total / count : total);
  }
  return tensor(totals);
}

class MapReduce : public DeviceTest {
 protected:
  // The second stand-in declines the node, so that its spelling is tested.
  static bool fuses() { return GetParam() != "standin:1"; }

  static Graph replayed(const std::function<void()>& body) {
    Graph graph = capture(device(), body);
    graph.replay();
    return graph;
  }

  // The terms are small whole numbers, so every order of combining them gives the same result.
  static void check_random_case(int seed, std::int64_t count) {
    RandomViews random(seed);
    manual_seed(seed);
    const DType dtype = random.pick({DType::float16, DType::bfloat16, DType::float32,
                                     DType::float64, DType::int8, DType::int64, DType::uint64});
    const bool is_float = dtype >= DType::float16;
    Fold how = random.pick({Fold::sum, Fold::sum, Fold::mean, Fold::amax, Fold::amin, Fold::prod});
    if (how == Fold::mean && !is_float) how = Fold::sum;
    const int rank = 1 + static_cast<int>(random.below(4));
    const Shape shape = random.shape(rank, count);
    std::vector<std::int64_t> dims;
    for (int dim = 0; dim < rank; ++dim) {
      if (random.one_in(2) || (dims.empty() && dim == rank - 1)) dims.push_back(dim);
    }
    const auto operand = [&](const Shape& sizes) {
      const Tensor signs = floor(rand(sizes) * 2) * 2 - 1;
      const Tensor values = how == Fold::prod ? signs : floor(rand(sizes) * 9) - 4;
      return random.place((dtype == DType::uint64 ? abs(values) : values).to(dtype), device()).view;
    };
    const Tensor x = operand(shape);
    const Tensor y = operand(random.broadcast(shape));
    const auto terms = [&] { return how == Fold::prod ? x * y : x * y + x; };

    Tensor result;
    const Graph graph = replayed([&] { result = fold(how, terms(), dims); });
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + describe_view(x) + describe_view(y) +
                 graph.plan());
    const Tensor wanted = fold_plainly(how, terms(), dims);
    const double rounding = how == Fold::mean ? epsilon(dtype) : 0;
    EXPECT_TRUE(is_close(result.cpu().flatten(), wanted.to(result.dtype()), rounding));
    EXPECT_EQ(graph.plan().find("map_reduce") != std::string::npos, fuses());
  }
};
TENON_TEST_ON_DEVICES(MapReduce);

TEST_P(MapReduce, AgreesWithPlainLoopsOnSmallViews) {
  for (int seed = 0; seed < 80; ++seed)
    check_random_case(seed, 5000);
}

TEST_P(MapReduce, AgreesWithPlainLoopsWhereWorkIsSplit) {
  for (int seed = 100; seed < 130; ++seed)
    check_random_case(seed, 300000);
}

TEST_P(MapReduce, PairwiseDistancesHoldNoDifferences) {
  const Tensor x = input({60, 1, 200});
  const Tensor bank = input({1, 100, 200});
  const auto distances = [&] { return sqrt(pow(x - bank, 2).sum({-1})); };
  Tensor result;
  const Graph graph = replayed([&] { result = distances(); });
  EXPECT_TRUE(is_close(result, distances(), 1e-6));
  if (fuses()) {
    EXPECT_LE(graph.arena_bytes(), 2 * result.nbytes()) << graph.plan();
  }
}

TEST_P(MapReduce, KeepsNaNAndInfinities) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Tensor x = input({4, 3000});
  x[0][2999].fill(std::nan(""));
  x[1][17].fill(kInfinity);
  x[2].fill(-kInfinity);
  for (const Fold how : {Fold::sum, Fold::amax, Fold::amin}) {
    for (const Tensor& rows : {x, x.t().contiguous().t()}) {
      Tensor result;
      replayed([&] { result = fold(how, rows * 2, {1}); });
      const std::vector<float> totals = result.to_vector<float>();
      EXPECT_TRUE(std::isnan(totals[0]));
      EXPECT_EQ(totals[1] == kInfinity, how != Fold::amin);
      EXPECT_EQ(totals[2], -kInfinity);
      EXPECT_TRUE(std::isfinite(totals[3]));
    }
  }
}

TEST_P(MapReduce, LongSumsStayAccurate) {
  constexpr std::int64_t kCount = 1 << 21;
  const Tensor x = full({1, 8}, 0.1F, device()).expand({kCount, 8});
  Tensor result;
  replayed([&] { result = (x * x).mean({0}); });
  EXPECT_TRUE(is_close(result, x[0] * x[0], 1e-5));
}

TEST_P(MapReduce, TakesMoreDimensionsThanABackendDoes) {
  const Tensor x = input(Shape(10, 2)).permute({9, 1, 7, 3, 5, 4, 6, 2, 8, 0});
  Tensor result;
  replayed([&] { result = exp(x).sum({0, 3, 8}); });
  EXPECT_TRUE(is_close(result, exp(x).sum({0, 3, 8}), 1e-6));
}

TEST_P(MapReduce, SeesThroughAReshapeOfABroadcast) {
  const Tensor x = input({4, 6, 50});
  const Tensor scale = input({6, 1});
  const auto body = [&] { return (x * scale).reshape({8, 150}).sum({1}); };
  Tensor result;
  const Graph graph = replayed([&] { result = body(); });
  EXPECT_TRUE(is_close(result, body(), 1e-5));
  EXPECT_EQ(graph.kernel_count(), fuses() ? 1 : 2) << graph.plan();
}

TEST_P(MapReduce, ASpeltOutVarianceStoresNoDeviations) {
  const Tensor x = input({2, 24, 100});
  const auto body = [&] {
    const Tensor deviations = x - x.mean({1}, true);
    return deviations / sqrt((deviations * deviations).mean({1}, true) + 1e-5);
  };
  Tensor result;
  const Graph graph = replayed([&] { result = body(); });
  EXPECT_TRUE(is_close(result, body(), 1e-5));
  if (fuses()) {
    EXPECT_LT(graph.arena_bytes(), x.nbytes()) << graph.plan();
  }
}

TEST_P(MapReduce, APoolReadsA16BitResultAsItIs) {
  const Tensor x = input({2, 8, 12, 12});
  const Message file = model_file(
      {{untyped("x")},
       {untyped("y")},
       {node("Conv", {"x", "w"}, {"features"}), node("GlobalAveragePool", {"features"}, {"y"})},
       {weight("w", input({16, 8, 3, 3}).cpu())}});
  const Model exact = Model::from_bytes(file.data(), file.size(), device());
  const Model lowered = Model::from_bytes(file.data(), file.size(), {device(), Precision::f16});
  Tensor y;
  const Graph graph = replayed([&] { y = lowered.run({x}).front(); });
  EXPECT_TRUE(is_close(y, exact.run({x}).front(), 4 * epsilon(DType::float16)));
  if (!GetParam().starts_with("cuda")) return;  // The CPU's kernels compute in float32.
  EXPECT_TRUE(mentions(graph.plan(), {"map_reduce() float16[2, 16, 10, 10]"}));
}

}  // namespace
}  // namespace tenon::test
