// Ensembles of decision trees.
#include <algorithm>
#include <numeric>

#include "tests/ml/examples.hpp"

namespace tenon::test {
namespace {

class Trees : public MlTest {};
TENON_TEST_ON_DEVICES(Trees);

// Random trees of uneven depth, with every mode, and their plain evaluation. Features, thresholds
// and weights are small whole numbers, so ties are common and sums are exact.
class RandomForest {
 public:
  static constexpr std::int64_t kFeatures = 5;

  RandomForest(int trees, int depth, int targets, int weights_per_leaf)
      : targets_(targets), weights_per_leaf_(weights_per_leaf) {
    for (int tree = 0; tree < trees; ++tree) {
      roots_.push_back(grow(tree, depth));
    }
  }

  // Children come before their parents, and ids are neither positions nor in order.
  Spec regressor() const {
    std::map<std::string, Shape> lists;
    Names modes;
    Reals thresholds;
    Reals weights;
    for (std::int64_t position = 0; position < std::ssize(nodes_); ++position) {
      const Node& node = nodes_[position];
      lists["nodes_treeids"].push_back(3 * node.tree);
      lists["nodes_nodeids"].push_back(id_of(position));
      lists["nodes_featureids"].push_back(node.feature);
      lists["nodes_truenodeids"].push_back(id_of(node.if_true));
      lists["nodes_falsenodeids"].push_back(id_of(node.if_false));
      lists["nodes_missing_value_tracks_true"].push_back(node.nan_is_true);
      modes.push_back(node.mode);
      thresholds.push_back(node.threshold);
      for (const auto& [target, weight] : node.weights) {
        lists["target_treeids"].push_back(3 * node.tree);
        lists["target_nodeids"].push_back(id_of(position));
        lists["target_ids"].push_back(target);
        weights.push_back(weight);
      }
    }
    Spec spec("TreeEnsembleRegressor");
    for (const auto& [name, list] : lists) {
      spec = spec.integers(name, list);
    }
    return spec.texts("nodes_modes", modes)
        .reals("nodes_values", thresholds)
        .reals("target_weights", weights)
        .integer("n_targets", targets_);
  }

  std::int64_t weight_count() const {
    return std::ranges::count(nodes_, "LEAF", &Node::mode) * weights_per_leaf_;
  }

  Reals rows(std::int64_t count) {
    Reals values(count * kFeatures);
    for (double& value : values) {
      value = random_.pick(0, 9) == 0 ? kNan : random_.pick(-3, 3);
    }
    return values;
  }

  Reals evaluate(const Reals& x, const std::string& aggregate) const {
    Reals result;
    for (std::size_t row = 0; row < x.size(); row += kFeatures) {
      std::vector<Reals> given(targets_);
      for (const std::int64_t root : roots_) {
        for (const auto& [target, weight] : leaf_for(&x[row], root).weights) {
          given[target].push_back(weight);
        }
      }
      for (const Reals& weights : given) {
        result.push_back(combine(weights, aggregate));
      }
    }
    return result;
  }

 private:
  struct Node {
    int tree;
    std::string mode = "LEAF";
    std::int64_t feature = 0;
    double threshold = 0;
    bool nan_is_true = false;
    std::int64_t if_true = 0;
    std::int64_t if_false = 0;
    std::vector<std::pair<std::int64_t, double>> weights;
  };

  static std::int64_t id_of(std::int64_t position) { return 2 * (position ^ 5) + 1; }

  std::int64_t grow(int tree, int depth) {
    static const Names kModes{"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"};
    Node node{tree};
    if (depth == 0 || random_.pick(0, 5) == 0) {
      for (int i = 0; i < weights_per_leaf_; ++i) {
        node.weights.emplace_back(random_.pick(0, targets_ - 1), random_.pick(-99, 99));
      }
    } else {
      node.mode = "BRANCH_" + kModes[random_.pick(0, 5)];
      node.feature = random_.pick(0, kFeatures - 1);
      node.threshold = random_.pick(-2, 2);
      node.nan_is_true = random_.pick(0, 1) == 1;
      node.if_true = grow(tree, depth - 1);
      node.if_false = grow(tree, depth - 1);
    }
    nodes_.push_back(node);
    return std::ssize(nodes_) - 1;
  }

  static bool is_true(const Node& node, double value) {
    if (node.nan_is_true && std::isnan(value)) return true;
    if (node.mode == "BRANCH_LEQ") return value <= node.threshold;
    if (node.mode == "BRANCH_LT") return value < node.threshold;
    if (node.mode == "BRANCH_GTE") return value >= node.threshold;
    if (node.mode == "BRANCH_GT") return value > node.threshold;
    return (value == node.threshold) == (node.mode == "BRANCH_EQ");
  }

  const Node& leaf_for(const double* row, std::int64_t position) const {
    const Node& node = nodes_[position];
    if (node.mode == "LEAF") return node;
    return leaf_for(row, is_true(node, row[node.feature]) ? node.if_true : node.if_false);
  }

  double combine(const Reals& weights, const std::string& aggregate) const {
    if (weights.empty()) return 0;
    if (aggregate == "MIN") return std::ranges::min(weights);
    if (aggregate == "MAX") return std::ranges::max(weights);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    return aggregate == "SUM" ? total : total / std::ssize(roots_);
  }

  int targets_;
  int weights_per_leaf_;
  Inputs random_;
  std::vector<Node> nodes_;
  std::vector<std::int64_t> roots_;
};

TEST_P(Trees, AgreeWithAPlainWalk) {
  const std::pair<int, int> leaves[] = {{1, 1}, {3, 3}, {7, 1}, {40, 2}};
  for (const auto& [targets, weights_per_leaf] : leaves) {
    RandomForest forest(19, 6, targets, weights_per_leaf);
    for (const std::string aggregate : {"SUM", "AVERAGE", "MIN", "MAX"}) {
      const Model model =
          load_node(forest.regressor().text("aggregate_function", aggregate.c_str()));
      for (const std::int64_t rows : {1, 0, 7, 31, 32, 45, 1100}) {
        const Reals x = forest.rows(rows);
        const Tensor y = model.run({matrix(RandomForest::kFeatures, x)})[0];
        EXPECT_TRUE(is_close(y, matrix(targets, forest.evaluate(x, aggregate)),
                             aggregate == "AVERAGE" ? 2e-7 : 0))
            << aggregate << " of " << rows << " rows into " << targets;
      }
    }
  }
}

TEST_P(Trees, TakeAnyTypeAndLayoutOfInput) {
  RandomForest forest(9, 5, 2, 1);
  const Model model = load_node(forest.regressor());
  Reals x = forest.rows(40);
  std::ranges::replace_if(
      x, [](double value) { return std::isnan(value); }, 0);
  const Tensor wanted = matrix(2, forest.evaluate(x, "SUM"));
  for (const DType dtype : {DType::float64, DType::float16, DType::int32, DType::int64}) {
    const Tensor rows = matrix(RandomForest::kFeatures, x, dtype).to(device());
    EXPECT_TRUE(
        is_close(model.run({rows.transpose(0, 1).contiguous().transpose(0, 1)})[0], wanted));
  }
  EXPECT_TRUE(has_rows(scores(regression_stump(), floats({2, 0})), 1, {20}));
}

TEST_P(Trees, NeedNoMemoryForEveryPairOfARowAndATree) {
  // An int32 and a float32 for each would already be 190 MB.
  constexpr std::int64_t kCopies = 4000;
  device().set_memory_limit(device().memory().in_use + (96 << 20));
  for (const int targets : {1, 3}) {
    RandomForest forest(600, 2, targets, 1);
    const Reals few = forest.rows(10);
    const Tensor wanted = matrix(targets, forest.evaluate(few, "SUM"));
    const Tensor x = matrix(RandomForest::kFeatures, few);
    EXPECT_NO_THROW({
      const Model model = load_node(forest.regressor());
      EXPECT_TRUE(is_close(model.run({x})[0], wanted));
      EXPECT_TRUE(is_close(model.run({tile(x, {kCopies, 1})})[0], tile(wanted, {kCopies, 1})));
    });
  }
  device().set_memory_limit(0);
}

// Weights of 2^70 and -2^70 swallow the small ones between them, so any other order shows.
TEST(ForestKernel, GivesTheSameBitsForAnyThreadsAndRows) {
  RandomForest forest(700, 5, 3, 2);
  Inputs random;
  Reals weights(forest.weight_count());
  for (double& weight : weights) {
    weight = random.pick(0, 99) == 0 ? 0x1p70 * random.pick(-1, 1) : random.pick(-99, 99);
  }
  const Model model = from_file(forest.regressor().reals("target_weights", weights).as_model());
  const Tensor x = matrix(RandomForest::kFeatures, forest.rows(300));
  set_num_threads(1);
  const Tensor wanted = model.run({x})[0];
  for (const int threads : {2, 5}) {
    set_num_threads(threads);
    for (const std::int64_t rows : {1, 31, 300}) {
      EXPECT_TRUE(is_close(model.run({x.narrow(0, 0, rows)})[0], wanted.narrow(0, 0, rows)));
    }
  }
  set_num_threads(0);
}

TEST_P(Trees, CompareNanNormallyUnlessItTracksTrue) {
  const Tensor x = one_feature({kNan, 1});
  const Spec unequal = regression_stump().texts("nodes_modes", {"BRANCH_NEQ", "LEAF", "LEAF"});
  const Spec tracking = regression_stump().integers("nodes_missing_value_tracks_true", {1, 0, 0});
  EXPECT_TRUE(holds(scores(regression_stump(), x), {20, 10}));
  EXPECT_TRUE(holds(scores(unequal, x), {10, 20}));
  EXPECT_TRUE(holds(scores(tracking, x), {10, 10}));
  EXPECT_TRUE(holds(scores(tracking.reals("nodes_values", {kNan, 0, 0}), x), {10, 20}));
}

TEST_P(Trees, NeverNarrowAnInputOrAThreshold) {
  EXPECT_TRUE(
      holds(scores(regression_stump(), one_feature({1 + 1e-12, 1}, DType::float64)), {20, 10}));
  const Spec doubles = regression_stump()
                           .without("nodes_values")
                           .table("nodes_values_as_tensor", tensor(Reals{1 - 1e-12, 0, 0}));
  EXPECT_TRUE(holds(scores(doubles, one_feature({1, 0.5})), {20, 10}));
  const Spec large = regression_stump().reals("nodes_values", {0x1p24, 0, 0});
  EXPECT_TRUE(holds(scores(large, one_feature({0x1p24 + 1, 0x1p24}, DType::int64)), {20, 10}));
}

TEST_P(Trees, AverageBeforeTheBaseValue) {
  const Spec two = regression_stump()
                       .integers("nodes_treeids", {0, 1, 1})
                       .texts("nodes_modes", {"LEAF", "LEAF", "LEAF"})
                       .integers("target_treeids", {0, 1})
                       .integers("target_nodeids", {0, 1})
                       .text("aggregate_function", "AVERAGE");
  EXPECT_TRUE(holds(scores(two.reals("base_values", {100}), one_feature({0})), {115}));
  EXPECT_TRUE(
      holds(scores(two.table("base_values_as_tensor", tensor(Reals{7})), one_feature({0})), {22}));
}

TEST_P(Trees, MayShareASubtree) {
  // Feature 0 is 2 or 5, as LightGBM writes it, and a weight on a split has no effect.
  const Spec shared = regression_stump()
                          .integers("nodes_treeids", {0, 0, 0, 0})
                          .integers("nodes_nodeids", {0, 1, 2, 3})
                          .texts("nodes_modes", {"BRANCH_EQ", "LEAF", "LEAF", "BRANCH_EQ"})
                          .integers("nodes_featureids", {0, 0, 0, 0})
                          .reals("nodes_values", {2, 0, 0, 5})
                          .integers("nodes_truenodeids", {1, 0, 0, 1})
                          .integers("nodes_falsenodeids", {3, 0, 0, 2})
                          .integers("target_treeids", {0, 0, 0})
                          .integers("target_nodeids", {1, 2, 3})
                          .integers("target_ids", {0, 0, 0})
                          .reals("target_weights", {10, 20, 99});
  EXPECT_TRUE(holds(scores(shared, one_feature({2, 3, 5})), {10, 20, 10}));
}

TEST_P(Trees, TransformTheScoreOfOneTarget) {
  const Spec spec = regression_stump().reals("target_weights", {-1, 2});
  EXPECT_TRUE(has_rows(scores(spec.text("post_transform", "LOGISTIC"), one_feature({0, 2})), 1,
                       {logistic(-1), logistic(2)}));
}

TEST_P(Trees, GiveOneScoreOfTwoClassesToTheSecond) {
  const Tensor x = one_feature({0, 2});
  const Spec shares = binary_stump(0.5, 0.75);
  EXPECT_TRUE(has_rows(scores(shares, x), 2, {0.5, 0.5, 0.25, 0.75}));
  EXPECT_TRUE(holds(labels(shares, x), {7, -3}));
  EXPECT_TRUE(has_rows(scores(shares.integers("class_ids", {1, 1}), x), 2, {0.5, 0.5, 0.25, 0.75}));

  const Spec margins = binary_stump(-1, 0.25);
  EXPECT_TRUE(has_rows(scores(margins, x), 2, {1, -1, -0.25, 0.25}));
  EXPECT_TRUE(holds(labels(margins, x), {7, -3}));
  EXPECT_TRUE(
      has_rows(scores(margins.text("post_transform", "SOFTMAX"), x), 2, {1, -1, -0.25, 0.25}));
  for (const Reals& base : {Reals{2}, Reals{2, 2}}) {
    EXPECT_TRUE(has_rows(scores(margins.reals("base_values", base), x), 2, {-1, 1, -2.25, 2.25}));
    EXPECT_TRUE(holds(labels(margins.reals("base_values", base), x), {-3, -3}));
  }
  for (const double low : {-1.0, 0.5}) {
    EXPECT_TRUE(has_rows(scores(binary_stump(low, 2).text("post_transform", "LOGISTIC"), x), 2,
                         {logistic(-low), logistic(low), logistic(-2), logistic(2)}));
  }
  EXPECT_TRUE(has_rows(scores(binary_stump(0.5, 0.975).text("post_transform", "PROBIT"), x), 2,
                       {0, 0, -1.959964, 1.959964}));
}

TEST_P(Trees, ChooseTheBestOfScoresForEachClass) {
  const Spec both = binary_stump(0, 0)
                        .integers("class_treeids", {0, 0, 0, 0})
                        .integers("class_nodeids", {1, 1, 2, 2})
                        .integers("class_ids", {0, 1, 0, 1})
                        .reals("class_weights", {0.75, 0.25, 1, 3});
  const Tensor x = one_feature({0, 2});
  EXPECT_TRUE(has_rows(scores(both, x), 2, {0.75, 0.25, 1, 3}));
  EXPECT_TRUE(holds(labels(both, x), {7, -3}));

  const Spec three =
      both.integers("classlabels_int64s", {7, -3, 4}).reals("base_values", {0, 0, 2});
  EXPECT_TRUE(has_rows(scores(three, x), 3, {0.75, 0.25, 2, 1, 3, 2}));
  EXPECT_TRUE(holds(labels(three, x), {4, -3}));
}

TEST_P(Trees, TestMembersOfSets) {
  const Tensor x = one_feature({0, 1, 2, 3, 4, 5, 6, 8, 9, 10, kNan});
  const Tensor y = scores(tree_of_sets(), x);
  EXPECT_TRUE(holds(y.select(1, 0), {0, 10, 0, 10, 10, 0, 0, 10, 10, 0, 0}));
  EXPECT_TRUE(holds(y.select(1, 1), {30, 0, 30, 0, 0, 20, 30, 0, 0, 30, 30}));

  const Spec tracking = tree_of_sets().integers("nodes_missing_value_tracks_true", {0, 1});
  EXPECT_TRUE(holds(scores(tracking, one_feature({kNan})), {0, 20}));
  const Spec empty_set = tree_of_sets().table("membership_values", tensor(Reals{kNan, 5, kNan}));
  EXPECT_TRUE(holds(scores(empty_set, one_feature({0, 5})), {0, 30, 0, 20}));
}

TEST_P(Trees, NumberTheirChoicesInOpset5) {
  const Spec twice = tree_of_sets().integers("tree_roots", {0, 1});
  const Tensor x = one_feature({1, 5});
  EXPECT_TRUE(holds(scores(twice, x), {10, 30, 0, 40}));
  EXPECT_TRUE(holds(scores(twice.integer("aggregate_function", 0), x), {5, 15, 0, 20}));
  EXPECT_TRUE(holds(scores(twice.integer("aggregate_function", 3), x), {10, 30, 0, 20}));

  const Spec small = twice.table("leaf_weights", tensor({1, 2, 3}, DType::float32));
  EXPECT_TRUE(has_rows(scores(small.integer("post_transform", 1), x), 2,
                       {logistic(-2), logistic(2), logistic(-4), logistic(4)}));
  EXPECT_TRUE(has_rows(scores(small.integer("post_transform", 2), x), 2,
                       {logistic(1), logistic(3), 0.5, logistic(4)}));
  for (const DType dtype : {DType::float16, DType::float64}) {
    EXPECT_TRUE(is_close(scores(twice, x.to(dtype)), matrix(2, {10, 30, 0, 40}, dtype)));
  }
}

TEST_P(Trees, ThatAreMalformedAreRefusedAtLoad) {
  const Spec sound = regression_stump();
  const Spec all_splits = sound.texts("nodes_modes", {"BRANCH_LT", "BRANCH_LT", "LEAF"});
  EXPECT_TRUE(is_malformed(sound.integers("nodes_truenodeids", {0, 0, 0}), "cycle"));
  EXPECT_TRUE(is_malformed(all_splits, "cycle"));
  EXPECT_TRUE(is_malformed(
      all_splits.integers("nodes_truenodeids", {1, 1, 0}).integers("nodes_falsenodeids", {2, 2, 0}),
      "cycle"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_falsenodeids", {3, 0, 0}), "node 3 of tree 0"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_treeids", {0, 0, 1}), "node 2 of tree 0"));
  EXPECT_TRUE(is_malformed(sound.integers("target_treeids", {0, 4}), "a weight refers"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_nodeids", {0, 1, 1}), "node 1 twice"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_featureids", {-1, 0, 0}), "feature -1"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_featureids", {1LL << 32, 0, 0}), "feature 42"));
  EXPECT_TRUE(is_malformed(sound.integers("nodes_featureids", {0}), "'nodes_featureids' has 1"));
  EXPECT_TRUE(is_malformed(sound.integers("target_ids", {0, 1}), "target 1"));
  EXPECT_TRUE(is_malformed(sound.integer("n_targets", -1), "n_targets"));
  EXPECT_TRUE(is_malformed(sound.reals("base_values", {1, 2}), "base_values"));
  EXPECT_TRUE(is_malformed(sound.texts("nodes_modes", {"FORK", "LEAF", "LEAF"}), "'FORK'"));
  EXPECT_TRUE(is_malformed(sound.table("nodes_values_as_tensor", zeros({3})), "only one of"));
  EXPECT_TRUE(is_malformed(sound.without("target_weights"), "'target_weights'"));
  EXPECT_TRUE(is_malformed(binary_stump(0, 1).without("classlabels_int64s"), "no class labels"));
  EXPECT_TRUE(is_malformed(binary_stump(0, 1).integers("class_ids", {2, 2}), "target 2"));

  const Spec sets = tree_of_sets();
  EXPECT_TRUE(is_malformed(sets.integers("nodes_trueleafs", {0, 1}), "cycle"));
  EXPECT_TRUE(is_malformed(sets.integers("nodes_truenodeids", {0, 3}), "position 3"));
  EXPECT_TRUE(is_malformed(sets.integers("tree_roots", {2}), "'tree_roots'"));
  EXPECT_TRUE(is_malformed(sets.without("tree_roots"), "no tree"));
  EXPECT_TRUE(is_malformed(sets.table("nodes_modes", tensor({6, 7}, DType::uint8)), "mode 7"));
  EXPECT_TRUE(is_malformed(sets.table("nodes_modes", tensor({6, 0}, DType::uint8)), "more sets"));
  EXPECT_TRUE(is_malformed(sets.without("membership_values"), "fewer sets"));
}

TEST_P(Trees, RefuseWhatTheyCannotDo) {
  const Spec third_feature = regression_stump().integers("nodes_featureids", {2, 0, 0});
  EXPECT_TRUE(refuses(third_feature, zeros({4, 2}), "feature 2"));
  EXPECT_TRUE(refuses(regression_stump(), zeros({4, 2, 2}), "rank 2"));
  EXPECT_TRUE(is_unsupported(regression_stump().text("aggregate_function", "MEDIAN"), "'MEDIAN'"));
  EXPECT_TRUE(is_unsupported(regression_stump().text("post_transform", "TANH"), "'TANH'"));
  EXPECT_TRUE(is_unsupported(regression_stump().integer("pruned", 1), "the attribute 'pruned'"));
  EXPECT_TRUE(is_unsupported(tree_of_sets().integer("post_transform", 5), "post_transform 5"));
  EXPECT_TRUE(fails([] { from_file(regression_stump().as_model(untyped("x"), 6)); },
                    ErrorCode::unsupported, {"opset 6 of ai.onnx.ml"}));
}

TEST_P(Trees, RefuseALeafThatWouldPadAllTheOthers) {
  constexpr std::int64_t kCount = 3000;
  Shape ids(kCount);
  std::iota(ids.begin(), ids.end(), 0);
  const Shape nothing(kCount);
  const Spec lopsided = regression_stump()
                            .integers("nodes_treeids", ids)
                            .integers("nodes_nodeids", nothing)
                            .texts("nodes_modes", Names(kCount, "LEAF"))
                            .integers("nodes_featureids", nothing)
                            .reals("nodes_values", Reals(kCount))
                            .integers("nodes_truenodeids", nothing)
                            .integers("nodes_falsenodeids", nothing)
                            .integer("n_targets", kCount)
                            .integers("target_treeids", nothing)
                            .integers("target_nodeids", nothing)
                            .integers("target_ids", ids)
                            .reals("target_weights", Reals(kCount));
  EXPECT_TRUE(is_unsupported(lopsided, "a leaf has 3000 weights"));
  EXPECT_EQ(scores(lopsided.integers("target_treeids", ids), one_feature({0})).numel(), kCount);
}

}  // namespace
}  // namespace tenon::test
