// Operators that scale, fill in, encode, pick and join features.
#include "tests/ml/examples.hpp"

namespace tenon::test {
namespace {

class Features : public MlTest {
 protected:
  static Tensor of_two(const Spec& spec, const Tensor& a, const Tensor& b) {
    const GraphSpec graph{
        {untyped("a"), untyped("b")}, {untyped("y")}, {spec.as_node({"a", "b"}, {"y"})}};
    return load(graph).run({a, b})[0].cpu();
  }
};
TENON_TEST_ON_DEVICES(Features);

TEST_P(Features, AreShiftedAndThenScaled) {
  const Spec each = Spec("Scaler").reals("offset", {1, 2}).reals("scale", {10, -1});
  for (const DType dtype : {DType::float32, DType::float64, DType::int64}) {
    EXPECT_TRUE(has_rows(scores(each, matrix(2, {1, 1, 3, 5}, dtype)), 2, {0, 1, 20, -3}));
  }
  const Spec all = Spec("Scaler").reals("offset", {1}).reals("scale", {2});
  EXPECT_TRUE(has_rows(scores(all, matrix(3, {1, 2, 3})), 3, {0, 2, 4}));
  EXPECT_TRUE(refuses(each, zeros({2, 3}), "'offset' has 2 entries"));
}

TEST_P(Features, AreNormalisedWithTheirSigns) {
  const Tensor x = matrix(2, {3, -4, -1, -2, 0, 0});
  const Spec spec("Normalizer");
  const double root = std::sqrt(5);
  EXPECT_TRUE(has_rows(scores(spec, x), 2, {1, -4.0 / 3, 1, 2, 0, 0}));
  EXPECT_TRUE(has_rows(scores(spec.text("norm", "L1"), x), 2,
                       {3.0 / 7, -4.0 / 7, -1.0 / 3, -2.0 / 3, 0, 0}));
  EXPECT_TRUE(
      has_rows(scores(spec.text("norm", "L2"), x), 2, {0.6, -0.8, -1 / root, -2 / root, 0, 0}));
  EXPECT_TRUE(is_close(scores(spec, int64s({0, -2})), floats({0, -2})));
  EXPECT_TRUE(is_unsupported(spec.text("norm", "L3"), "norm 'L3'"));
}

TEST_P(Features, AreImputed) {
  const Spec reals = Spec("Imputer").reals("imputed_value_floats", {7, 8});
  const Tensor x = matrix(2, {kNan, 0, 1, kNan});
  EXPECT_TRUE(holds(scores(reals.real("replaced_value_float", kNan), x), {7, 0, 1, 8}));
  EXPECT_TRUE(holds(scores(reals, x), {kNan, 8, 1, kNan}));

  const Spec whole =
      Spec("Imputer").integers("imputed_value_int64s", {5}).integer("replaced_value_int64", -1);
  EXPECT_TRUE(is_close(scores(whole, int64s({-1, 0, -1})), int64s({5, 0, 5})));
  EXPECT_TRUE(refuses(whole, x, "imputed values are int64"));
  EXPECT_TRUE(refuses(reals, zeros({1, 3}), "has 2 entries"));
}

TEST_P(Features, AreBinarisedInTheirOwnType) {
  const Spec spec = Spec("Binarizer").real("threshold", -0.5);
  EXPECT_TRUE(is_close(scores(spec, floats({-0.5, 0, -1})), floats({0, 1, 0})));
  EXPECT_TRUE(is_close(scores(spec, int64s({0, -1})), int64s({1, 0})));
}

TEST_P(Features, AreEncodedOneHot) {
  const Spec spec = Spec("OneHotEncoder").integers("cats_int64s", {4, 0, -2});
  const Tensor y = scores(spec, matrix(2, {-2.5, 4, 7, kNan, 0.5, 0}));
  EXPECT_EQ(y.shape(), (Shape{3, 2, 3}));
  EXPECT_TRUE(
      has_rows(y.reshape({3, 6}), 6, {0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0}));

  const Model strict = load_node(spec.integer("zeros", 0));
  EXPECT_TRUE(has_rows(strict.run({int64s({0, 4})})[0], 3, {0, 1, 0, 1, 0, 0}));
  EXPECT_TRUE(fails(
      [&] {
        strict.run({int64s({0, 5})})[0].cpu();
      },
      ErrorCode::out_of_range, {"node 'it'", "none of the categories"}));
}

TEST_P(Features, AreLookedUpAmongKeys) {
  EXPECT_TRUE(
      is_close(scores(label_encoder().real("default_float", 0.5), int64s({9, 5, 6, -2, -3})),
               floats({3, 1, 0.5, 2, 0.5})));
  const Spec repeated = Spec("LabelEncoder")
                            .reals("keys_floats", {2, kNan, 0.5, 2})
                            .integers("values_int64s", {10, 20, 30, 40});
  EXPECT_TRUE(is_close(scores(repeated, one_feature({kNan, 2, 0.5, 3})),
                       one_feature({20, 40, 30, -1}, DType::int64)));

  constexpr std::int64_t kLarge = (std::int64_t{1} << 60) + 1;
  const Spec tensors = Spec("LabelEncoder")
                           .table("keys_tensor", int64s({kLarge, kLarge + 1}))
                           .table("values_tensor", tensor({1, 2}, DType::int16))
                           .table("default_tensor", tensor({42}, DType::int16));
  EXPECT_TRUE(is_close(scores(tensors, int64s({kLarge, kLarge + 1, kLarge + 2})),
                       tensor({1, 2, 42}, DType::int16)));
  EXPECT_TRUE(is_malformed(label_encoder().reals("values_floats", {1}), "3 keys, but 1 values"));
}

TEST_P(Features, AreFoundAmongAnyNumberOfKeys) {
  for (const std::int64_t count : {1, 2, 3, 7, 8, 100}) {
    const Tensor keys = (count - 1 - arange(count)) * 2;
    const Spec spec =
        Spec("LabelEncoder").table("keys_tensor", keys).table("values_tensor", keys + 1);
    const Tensor x = arange(2 * count + 1) - 1;
    Shape wanted;
    for (const std::int64_t value : x.to_vector<std::int64_t>()) {
      wanted.push_back(value % 2 == 0 ? value + 1 : -1);
    }
    EXPECT_TRUE(is_close(scores(spec, x), int64s(wanted))) << count;
  }
}

TEST_P(Features, InTensorsThatFunctionsRepeatHaveALimit) {
  const Spec scaler = Spec("Scaler").table("scale", zeros({1 << 20}));
  GraphSpec graph{{untyped("x")}};
  for (int call = 0; call < 20; ++call) {
    graph.nodes.push_back(function_call("F", {"x"}, {"y" + std::to_string(call)}));
  }
  const Message file =
      model_file(graph) + function_definition("F", {"a"}, {"b"}, {scaler.as_node({"a"}, {"b"})});
  EXPECT_TRUE(fails([&] { from_file(file); }, ErrorCode::unsupported, {"node 'it'", "limit"}));
}

TEST_P(Features, ArePickedFromTheLastDimension) {
  const Spec spec("ArrayFeatureExtractor");
  EXPECT_TRUE(has_rows(of_two(spec, counting({2, 3}), int64s({2, 0})), 2, {3, 1, 6, 4}));
  EXPECT_TRUE(has_rows(of_two(spec, counting({2, 3}), tensor(std::int64_t{1})), 1, {2, 5}));
  EXPECT_TRUE(
      has_rows(of_two(spec, counting({3}), one_feature({2, 2, 0}, DType::int64)), 3, {3, 3, 1}));
  EXPECT_TRUE(fails([&] { of_two(spec, counting({3}), int64s({3})); }, ErrorCode::out_of_range,
                    {"node 'it'"}));
}

TEST_P(Features, AreCutOrPaddedAndJoined) {
  const Spec spec = Spec("FeatureVectorizer").integers("inputdimensions", {2, 3});
  EXPECT_TRUE(has_rows(of_two(spec, counting({2, 3}), one_feature({7, 8}, DType::int64)), 5,
                       {1, 2, 7, 0, 0, 4, 5, 8, 0, 0}));
  EXPECT_TRUE(has_rows(of_two(spec, counting({2}), counting({3})), 5, {1, 2, 1, 2, 3}));
  EXPECT_TRUE(refuses(spec, counting({2}), "'inputdimensions'"));
  EXPECT_TRUE(is_malformed(spec.integers("inputdimensions", {-1}), "holds -1"));
}

}  // namespace
}  // namespace tenon::test
