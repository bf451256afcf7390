// Ensembles of decision trees.
#include <algorithm>

#include "core/model/operators/ml/scores.hpp"
#include "core/model/operators/ml/tree_attributes.hpp"

namespace tenon::core::onnx {
namespace {

// In the order of TreeEnsemble's numbers for them.
enum class Aggregate { average, sum, min, max };

std::vector<std::string> aggregate_names() {
  return {"AVERAGE", "SUM", "MIN", "MAX"};
}

// The trees, and what is done to their result to make raw scores.
class Ensemble {
 public:
  // `base` is undefined, or has a value for each target.
  Ensemble(Trees trees, int64_t target_count, Aggregate aggregate, Tensor base)
      : aggregate_(aggregate), base_(std::move(base)) {
    trees.target_count = target_count;
    if (aggregate == Aggregate::min) trees.combiner = TENON_COMBINE_MIN;
    if (aggregate == Aggregate::max) trees.combiner = TENON_COMBINE_MAX;
    forest_ = build_forest(trees);
    if (base_.defined()) check_entry_count("base_values", length_of(base_), target_count);
  }

  Tensor scores(const Call& call) const {
    Tensor total = evaluate_forest(as_floats(feature_rows(call)), forest_);
    if (aggregate_ == Aggregate::average) total = total / length_of(forest_.roots);
    if (forest_.params.combiner != TENON_COMBINE_SUM) {
      // A target that no leaf has spoken for scores 0.
      total =
          where(apply(TENON_FN_EQ, {total, forest_identity(forest_.params.combiner)}), 0, total);
    }
    return base_.defined() ? total + placed_like(base_, total) : total;
  }

 private:
  Forest forest_;
  Aggregate aggregate_;
  Tensor base_;
};

Tensor base_values(const MlAttributes& attributes) {
  const Tensor base = attributes.elements({"base_values", "base_values_as_tensor"});
  return length_of(base) > 0 ? base : Tensor();
}

// Converters give a model of two classes one score, and file it under either class. Some repeat its
// base value.
bool has_one_score(const Trees& trees, const Tensor& base) {
  if (trees.weights.empty()) return false;
  const int64_t target = trees.weights.front().target;
  const std::vector<double> bases = reals_of(base);
  return (target == 0 || target == 1) &&
         std::ranges::count(trees.weights, target, &LeafWeight::target) ==
             std::ssize(trees.weights) &&
         (bases.size() < 2 || (bases.size() == 2 && bases[0] == bases[1]));
}

Implementation binary_tree_classifier(Trees trees, const Tensor& base, const Classes& classes,
                                      PostTransform transform) {
  BinaryScore kind = BinaryScore::probability;
  for (LeafWeight& weight : trees.weights) {
    weight.target = 0;
    if (weight.value < 0) kind = BinaryScore::margin;
  }
  const Ensemble ensemble(std::move(trees), 1, Aggregate::sum,
                          base.defined() ? narrow(base, 0, 0, 1) : base);
  return [=](const Call& call) {
    const Tensor score = ensemble.scores(call);
    const double threshold = kind == BinaryScore::probability ? 0.5 : 0;
    return classes.choose_above(threshold, score, both_classes(score, kind, transform));
  };
}

Implementation prepare_tree_classifier(const MlAttributes& attributes) {
  const Classes classes(attributes);
  const PostTransform transform = post_transform_of(attributes);
  const Tensor base = base_values(attributes);
  Trees trees = read_trees_by_id(attributes, "class_");
  if (classes.count() == 2 && has_one_score(trees, base)) {
    return binary_tree_classifier(std::move(trees), base, classes, transform);
  }
  const Ensemble ensemble(std::move(trees), classes.count(), Aggregate::sum, base);
  return [=](const Call& call) {
    const Tensor scores = ensemble.scores(call);
    return classes.choose_best(scores, transformed(scores, transform));
  };
}

Implementation prepare_tree_regressor(const MlAttributes& attributes) {
  const Aggregate aggregate =
      attributes.has("aggregate_function")
          ? Aggregate{attributes.choice("aggregate_function", aggregate_names())}
          : Aggregate::sum;
  const Ensemble ensemble(read_trees_by_id(attributes, "target_"),
                          attributes.integer("n_targets", 1), aggregate, base_values(attributes));
  const PostTransform transform = post_transform_of(attributes);
  return [=](const Call& call) -> Results {
    return to(transformed(ensemble.scores(call), transform), TENON_FLOAT32);
  };
}

Implementation prepare_tree_ensemble(const MlAttributes& attributes) {
  const auto aggregate = static_cast<Aggregate>(attributes.integer("aggregate_function", 1));
  const auto transform = static_cast<PostTransform>(attributes.integer("post_transform", 0));
  const Ensemble ensemble(read_trees_by_position(attributes), attributes.integer("n_targets", 1),
                          aggregate, {});
  return [=](const Call& call) -> Results {
    const DType dtype = require_floats(call.shape_only(0)).dtype;
    return to(transformed(ensemble.scores(call), transform), dtype);
  };
}

// The hit rates are hints for speed, which change no result.
std::vector<std::string_view> with_node_attributes(std::vector<std::string_view> names) {
  names.insert(names.end(), {"nodes_falsenodeids", "nodes_featureids", "nodes_hitrates",
                             "nodes_missing_value_tracks_true", "nodes_modes", "nodes_truenodeids",
                             "post_transform"});
  return names;
}

std::vector<std::string_view> with_attributes_by_id(std::vector<std::string_view> names) {
  names.insert(names.end(),
               {"base_values", "base_values_as_tensor", "nodes_hitrates_as_tensor", "nodes_nodeids",
                "nodes_treeids", "nodes_values", "nodes_values_as_tensor"});
  return with_node_attributes(std::move(names));
}

}  // namespace

MlOperators tree_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble",
       prepare_tree_ensemble,
       with_node_attributes({"aggregate_function", "leaf_targetids", "leaf_weights",
                             "membership_values", "n_targets", "nodes_falseleafs", "nodes_splits",
                             "nodes_trueleafs", "tree_roots"}),
       {integer_in("aggregate_function", {0, 1, 2, 3}),
        integer_in("post_transform", {0, 1, 2, 3, 4})}},
      {"ai.onnx.ml.TreeEnsembleClassifier",
       prepare_tree_classifier,
       with_attributes_by_id({"class_ids", "class_nodeids", "class_treeids", "class_weights",
                              "class_weights_as_tensor", "classlabels_int64s",
                              "classlabels_strings"}),
       {known_post_transform()}},
      {"ai.onnx.ml.TreeEnsembleRegressor",
       prepare_tree_regressor,
       with_attributes_by_id({"aggregate_function", "n_targets", "target_ids", "target_nodeids",
                              "target_treeids", "target_weights", "target_weights_as_tensor"}),
       {known_post_transform(), one_of("aggregate_function", aggregate_names())}},
  };
}

}  // namespace tenon::core::onnx
