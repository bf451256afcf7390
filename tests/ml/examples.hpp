// Small sound nodes, which the tests vary and the fuzzers start from.
#pragma once

#include "tests/ml/ml_test.hpp"

namespace tenon::test {

// One split of feature 0 at 1. Its true branch is leaf 1, and its false branch leaf 2.
inline Spec stump_nodes(const std::string& type) {
  return Spec(type)
      .integers("nodes_treeids", {0, 0, 0})
      .integers("nodes_nodeids", {0, 1, 2})
      .texts("nodes_modes", {"BRANCH_LEQ", "LEAF", "LEAF"})
      .integers("nodes_featureids", {0, 0, 0})
      .reals("nodes_values", {1, 0, 0})
      .integers("nodes_truenodeids", {1, 0, 0})
      .integers("nodes_falsenodeids", {2, 0, 0});
}

// Gives 10 if its split holds, and otherwise 20.
inline Spec regression_stump() {
  return stump_nodes("TreeEnsembleRegressor")
      .integer("n_targets", 1)
      .integers("target_treeids", {0, 0})
      .integers("target_nodeids", {1, 2})
      .integers("target_ids", {0, 0})
      .reals("target_weights", {10, 20});
}

// Of the classes 7 and -3, with one score, which is `low` if the split holds.
inline Spec binary_stump(double low, double high) {
  return stump_nodes("TreeEnsembleClassifier")
      .integers("classlabels_int64s", {7, -3})
      .integers("class_treeids", {0, 0})
      .integers("class_nodeids", {1, 2})
      .integers("class_ids", {0, 0})
      .reals("class_weights", {low, high});
}

// Gives 10 to target 0 for one of 1, 3, 4, 8 and 9; or else 20 to target 1 for 5; or else 30 to it.
inline Spec tree_of_sets() {
  return Spec("TreeEnsemble")
      .integer("n_targets", 2)
      .integers("tree_roots", {0})
      .table("nodes_modes", tensor({6, 6}, DType::uint8))
      .integers("nodes_featureids", {0, 0})
      .table("nodes_splits", zeros({2}))
      .table("membership_values", tensor(Reals{9, 1, 4, 8, 3, kNan, 5, kNan}).to(DType::float32))
      .integers("nodes_truenodeids", {0, 1})
      .integers("nodes_trueleafs", {1, 1})
      .integers("nodes_falsenodeids", {1, 2})
      .integers("nodes_falseleafs", {0, 1})
      .integers("leaf_targetids", {0, 1, 1})
      .table("leaf_weights", tensor({10, 20, 30}, DType::float32));
}

// Its scores are x0, x1 and 1 - x0 - x1.
inline Spec linear_classifier() {
  return Spec("LinearClassifier")
      .integers("classlabels_ints", {30, 10, 20})
      .reals("coefficients", {1, 0, 0, 1, -1, -1})
      .reals("intercepts", {0, 0, 1});
}

// Of one feature, with a support vector at 1 for each class. Its pairs score x + 0.5, 2x - 1 and
// -x.
inline Spec svm_of_three_classes() {
  return Spec("SVMClassifier")
      .integers("classlabels_ints", {30, 10, 20})
      .integers("vectors_per_class", {1, 1, 1})
      .reals("support_vectors", {1, 1, 1})
      .reals("coefficients", {3, -2, -5, 7, 4, -5})
      .reals("rho", {0.5, -1, 0});
}

inline Spec label_encoder() {
  return Spec("LabelEncoder").integers("keys_int64s", {5, -2, 9}).reals("values_floats", {1, 2, 3});
}

}  // namespace tenon::test
