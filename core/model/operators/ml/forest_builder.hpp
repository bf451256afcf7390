// Turning ONNX's decision trees into the tables of a forest node.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/ops/forest.hpp"

namespace tenon::core::onnx {

// In the order of TreeEnsemble's numbers for them.
enum class SplitMode { at_most, below, at_least, above, equal, not_equal, member };

// A branch is the position of a split, or the complement of a leaf's number. Several may lead to
// one place, as they do in LightGBM's splits on categories.
struct TreeSplit {
  SplitMode mode;
  bool nan_is_true;
  int64_t feature;
  double threshold;
  int64_t if_true;
  int64_t if_false;
};

struct LeafWeight {
  int64_t leaf;
  int64_t target;
  double value;
};

// Every branch and every weight's leaf exists. Nothing else has been checked.
struct Trees {
  std::vector<TreeSplit> splits;
  std::vector<int64_t> roots;
  int64_t leaf_count = 0;
  std::vector<LeafWeight> weights;
  std::vector<double> members;  // The sets of the splits that have one, each ended by a NaN.
  int64_t target_count = 0;
  tenon_combiner combiner = TENON_COMBINE_SUM;
  DType dtype = TENON_FLOAT32;  // float32 or float64, whichever holds the numbers.
};

// The tables are frozen, on the CPU, and in proportion to the trees. Refuses a cycle, and a feature
// or a target that is out of range.
Forest build_forest(const Trees& trees);

}  // namespace tenon::core::onnx
