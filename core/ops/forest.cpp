#include "core/ops/forest.hpp"

#include <algorithm>
#include <array>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Takes every row down several trees at once, a level at a time.
class LevelwiseForest {
 public:
  enum { kRows, kSplits, kThresholds, kRoots, kValues, kTargets };

  // Each leaf joins the tables as a split that leads to itself, so no walk needs to stop. They come
  // last and in reverse, where a leaf's negative index finds them.
  LevelwiseForest(const Node& node, const tenon_forest_params& params)
      : inputs_(node.inputs), params_(params) {
    const Tensor& splits = inputs_[kSplits];
    const Size leaf_count = inputs_[kValues].size(0);
    const auto with_zeros = [&](const Tensor& list) { return pad(list, {0}, {leaf_count}, 0); };
    features_ = with_zeros(select(splits, 1, 0));
    thresholds_ = with_zeros(inputs_[kThresholds]);

    const Tensor leaves = to(count_from(-leaf_count, leaf_count, node.device()), TENON_INT32);
    const Tensor loops = expand(unsqueeze(leaves, 1), {leaf_count, kOutcomes});
    children_ = flatten(cat(std::array{narrow(splits, 1, 1, kOutcomes), loops}, 0));
  }

  // The float64 [rows, targets] that all the trees give.
  Tensor evaluate(const Shape& shape) const {
    const Tensor& roots = inputs_[kRoots];
    const int64_t block = trees_per_block();
    Tensor total = full(shape, forest_identity(params_.combiner), TENON_FLOAT64, roots.device());
    for (int64_t first = 0; first < roots.size(0); first += block) {
      total = with_leaves(total, find_leaves(slice(roots, 0, first, first + block)));
    }
    return total;
  }

 private:
  static constexpr int64_t kOutcomes = kForestSplitColumns - 1;

  // Bounds the temporaries, down to one tree's. Halving gives few guards on the number of rows.
  int64_t trees_per_block() const {
    constexpr int64_t kValuesPerBlock = 1 << 21;
    const Size values_per_tree = inputs_[kRows].size(0) * inputs_[kValues].size(1);
    int64_t trees = inputs_[kRoots].size(0).fixed();
    while (trees > 1 && values_per_tree > kValuesPerBlock / trees) {
      trees = (trees + 1) / 2;
    }
    return trees;
  }

  // The number of the leaf that each row reaches from each root.
  Tensor find_leaves(const Tensor& roots) const {
    const Tensor& x = inputs_[kRows];
    const auto child_position = [](Expressions in) {
      const Expression at_least = cast(in[1] >= in[2], TENON_INT64);
      const Expression at_most = cast(in[1] <= in[2], TENON_INT64);
      return in[0] * kOutcomes + at_least + at_most * 2;
    };
    Tensor at = expand(roots, {x.size(0), roots.size(0)});
    for (int level = 0; level < params_.depth; ++level) {
      const Tensor tested = gather(x, 1, index_select(features_, 0, at));
      const Tensor threshold = index_select(thresholds_, 0, at);
      const Tensor position = map("forest", {at, tested, threshold}, TENON_INT32, child_position);
      at = index_select(children_, 0, position);
    }
    return apply(TENON_FN_BITWISE_NOT, {at});
  }

  Tensor with_leaves(const Tensor& total, const Tensor& leaves) const {
    const Tensor values = to(index_select(inputs_[kValues], 0, leaves), TENON_FLOAT64);
    if (inputs_[kTargets].defined()) {
      const Tensor targets = index_select(inputs_[kTargets], 0, leaves);
      scatter(total, 1, flatten(targets, 1), flatten(values, 1), params_.combiner);
      return total;
    }
    switch (params_.combiner) {
      case TENON_COMBINE_MAX:
        return apply(TENON_FN_MAXIMUM, {total, reduce(TENON_REDUCE_AMAX, values, {1}, false)});
      case TENON_COMBINE_MIN:
        return apply(TENON_FN_MINIMUM, {total, reduce(TENON_REDUCE_AMIN, values, {1}, false)});
      default: return total + reduce(TENON_REDUCE_SUM, values, {1}, false);
    }
  }

  const std::vector<Tensor>& inputs_;
  tenon_forest_params params_;
  Tensor features_;
  Tensor thresholds_;
  Tensor children_;
};

}  // namespace

double forest_identity(tenon_combiner combiner) {
  if (combiner == TENON_COMBINE_SUM) return 0;
  return combiner == TENON_COMBINE_MAX ? -kInfinity : kInfinity;
}

Tensor evaluate_forest(const Tensor& x, const Forest& forest) {
  constexpr std::string_view op = "forest";
  require_floating(op, x);
  if (x.rank() != 2) reject(op, "needs rows of features, not ", x.shape);
  if (x.size(1) < forest.feature_count) {
    reject(op, "a split reads feature ", forest.feature_count - 1, ", but the input ", x.shape,
           " has only ", x.size(1));
  }
  Device& device = x.device();
  const DType dtype = promote(op, x.dtype, forest.thresholds.dtype);
  Tensor y = empty({x.size(0), forest.target_count}, dtype, device);
  dispatch({std::string(op),
            forest.params,
            {to(x, dtype), to(forest.splits, device), to(forest.thresholds, dtype, device),
             to(forest.roots, device), to(forest.values, dtype, device),
             forest.targets.defined() ? to(forest.targets, device) : Tensor()},
            {y}});
  return y;
}

void spell_forest(const Node& node, const tenon_forest_params& params) {
  const Tensor& y = node.outputs.front();
  copy(y, LevelwiseForest(node, params).evaluate(y.shape));
}

}  // namespace tenon::core
