// Ensembles of decision trees. TENON_NODE_FOREST, in <tenon/plugin/node.h>, defines their tables.
#pragma once

#include <cstdint>

#include "core/node/node.hpp"

namespace tenon::core {

// A row of the table of splits. A child is another split, or the complement of a leaf's number.
struct ForestSplit {
  std::int32_t feature;
  std::int32_t if_nan;
  std::int32_t if_above;
  std::int32_t if_below;
  std::int32_t if_equal;
};
inline constexpr int64_t kForestSplitColumns = sizeof(ForestSplit) / sizeof(std::int32_t);

// Its maker has checked every index in the tables, since the kernels do not.
struct Forest {
  Tensor splits;
  Tensor thresholds;
  Tensor roots;
  Tensor values;
  Tensor targets;         // Undefined if each leaf has a value for every target.
  int64_t feature_count;  // One more than the highest that a split reads.
  int64_t target_count;
  tenon_forest_params params;
};

// The value that the combiner of a forest starts from.
double forest_identity(tenon_combiner combiner);

// Takes floats x[rows, features] and gives [rows, targets]. That is float64 if x or the tables are,
// and otherwise float32. The tables may be on any device.
Tensor evaluate_forest(const Tensor& x, const Forest& forest);

// The same work in gathers, for a backend that declines the node.
void spell_forest(const Node& node, const tenon_forest_params& params);

}  // namespace tenon::core
