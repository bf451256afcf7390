// The two ways in which ONNX spells decision trees. Neither reader sets the targets' count or the
// combiner.
#pragma once

#include "core/model/operators/ml/forest_builder.hpp"
#include "core/model/operators/ml/support.hpp"

namespace tenon::core::onnx {

// Of TreeEnsembleClassifier and TreeEnsembleRegressor, where splits and leaves are one list, and
// each is known by a tree's id and a node's. The weights' attributes start with `prefix`.
Trees read_trees_by_id(const MlAttributes& attributes, std::string_view prefix);

// Of TreeEnsemble, where they are two lists, and each is known by its position.
Trees read_trees_by_position(const MlAttributes& attributes);

}  // namespace tenon::core::onnx
