// The operators and meanings of opsets 7 to 10 that later ones dropped.
#include <limits>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class OldOpsets : public ModelTest {
 protected:
  // Running sums of each sequence of x[batch, time], from a state of its own.
  static std::vector<Tensor> scan_sums(const Tensor& lengths, const Tensor& state, const Tensor& x,
                                       std::int64_t direction = 0) {
    const GraphSpec body{
        {untyped("total"), untyped("item")},
        {untyped("next"), port("shown", DType::float32, {})},
        {node("Add", {"total", "item"}, {"next"}), node("Identity", {"next"}, {"shown"})}};
    return run_for(2, "Scan", 8, {lengths, state, x},
                   {attribute("body", body), attribute("num_scan_inputs", 1),
                    attribute("directions", Shape{direction})});
  }
};
TENON_TEST_ON_DEVICES(OldOpsets);

TEST_P(OldOpsets, ScanHadABatchOfSequences) {
  const Tensor state = tensor<float>({10, 20});
  const std::vector<Tensor> whole = scan_sums({}, state, counting({2, 3}));
  EXPECT_TRUE(holds(whole.at(0), {16, 35}));
  EXPECT_TRUE(is_close(whole.at(1), tensor<float>({11, 13, 16, 24, 29, 35}, {2, 3})));

  const std::vector<Tensor> backwards = scan_sums(int64s({2, 3}), state, counting({2, 3}), 1);
  EXPECT_TRUE(holds(backwards.at(0), {13, 35}));
  EXPECT_TRUE(holds(backwards.at(1), {12, 13, 0, 26, 31, 35}));

  EXPECT_EQ(scan_sums({}, zeros({0}), zeros({0, 3})).at(1).shape(), (Shape{0, 3}));
}

TEST_P(OldOpsets, ScanChecksItsBatchAndItsLengths) {
  EXPECT_TRUE(fails(
      [] {
        scan_sums({}, zeros({3}), ones({2, 3}));
      },
      ErrorCode::invalid_argument, {"input 1", "start with [2]"}));
  EXPECT_TRUE(fails(
      [] {
        scan_sums(int64s({1, 4}), zeros({2}), ones({2, 3}));
      },
      ErrorCode::invalid_argument, {"from 0 to 3, not 4"}));
}

TEST_P(OldOpsets, BatchNormalizationCouldHaveStatisticsForEachPosition) {
  const Messages attributes{attribute("spatial", 0), attribute("epsilon", 0.0)};
  const Tensor x = full({1, 2, 2}, 5.0);
  const Tensor each = counting({2, 2});
  const Tensor y = run("BatchNormalization", 7, {x, each, each, each, ones({2, 2})}, attributes);
  EXPECT_TRUE(is_close(y, tensor<float>({5, 8, 9, 8}, {1, 2, 2}), 1e-6));

  const Tensor shared = counting({2});
  const Tensor z = run("BatchNormalization", 7, {x, shared, shared, shared, ones({2})}, attributes);
  EXPECT_TRUE(is_close(z, tensor<float>({5, 5, 8, 8}, {1, 2, 2}), 1e-6));
}

TEST_P(OldOpsets, BatchNormalizationTrainedIfItsStatisticsWereOutputs) {
  const Tensor x = tensor<float>({1, 5}, {2, 1});
  const std::vector<Tensor> outputs =
      run_for(5, "BatchNormalization", 9, {x, ones({1}), zeros({1}), ones({1}), ones({1})},
              {attribute("epsilon", 0.0), attribute("momentum", 0.5)});
  EXPECT_TRUE(is_close(outputs.at(0), tensor<float>({-1, 1}, {2, 1}), 1e-6));
  const Tensor statistics = cat({outputs.at(1), outputs.at(2), outputs.at(3), outputs.at(4)});
  EXPECT_TRUE(is_close(statistics, tensor<float>({2, 2.5, 3, 0.5}), 1e-6));
}

TEST_P(OldOpsets, ClipHadFiniteDefaults) {
  using Limits = std::numeric_limits<float>;
  const Tensor x = tensor<float>({-Limits::infinity(), Limits::infinity()});
  EXPECT_TRUE(holds(run("Clip", 9, {x}), {Limits::lowest(), Limits::max()}));
}

TEST_P(OldOpsets, MeanVarianceNormalizationHadFlags) {
  const auto normalize = [](const Messages& flags) {
    return run("MeanVarianceNormalization", 8, {counting({1, 2, 1, 2})}, flags).flatten();
  };
  EXPECT_TRUE(is_close(normalize({}), tensor<float>({-1, 1, -1, 1}), 1e-6));
  EXPECT_TRUE(
      holds(normalize({attribute("across_channels", 1), attribute("normalize_variance", 0)}),
            {-1.5, -0.5, 0.5, 1.5}));
}

TEST_P(OldOpsets, ExperimentalOperatorsScale) {
  const Tensor x = counting({1, 2, 1, 2});
  const Messages parameters{attribute("alpha", 2.0), attribute("beta", 0.5)};
  EXPECT_TRUE(holds(run("Affine", 7, {x}, parameters), {2.5, 4.5, 6.5, 8.5}));
  EXPECT_TRUE(is_close(run("ScaledTanh", 7, {x}, parameters), tanh(x / 2) * 2, 1e-6));
  EXPECT_TRUE(is_close(run("ParametricSoftplus", 7, {x}, parameters), log1p(exp(x / 2)) * 2, 1e-6));
  EXPECT_TRUE(holds(run("ThresholdedRelu", 7, {x}, {attribute("alpha", 2.0)}), {0, 0, 3, 4}));

  const Message scale = attribute("scale", 3.0);
  EXPECT_TRUE(holds(run("Scale", 7, {x}, {scale}), {3, 6, 9, 12}));
  EXPECT_TRUE(holds(run("ImageScaler", 7, {x}, {scale, reals_attribute("bias", {10, 20})}),
                    {13, 16, 29, 32}));
}

TEST_P(OldOpsets, ExperimentalOperatorsCrop) {
  const Tensor x = counting({1, 1, 3, 4});
  const Message border = attribute("border", Shape{2, 1, 0, 1});
  EXPECT_TRUE(holds(run("Crop", 7, {x}, {border}), {7, 8}));
  EXPECT_TRUE(holds(run("Crop", 7, {x}, {border, attribute("scale", Shape{2, 1})}), {7, 11}));
  EXPECT_TRUE(
      holds(run("DynamicSlice", 9, {x, int64s({-1}), int64s({9}), int64s({3})}), {4, 8, 12}));
}

}  // namespace
}  // namespace tenon::test
