#include "core/model/operators/ml/forest_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/model/operators/ml/support.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

Tensor frozen_table(const void* data, const Shape& shape, DType held_as, DType dtype) {
  return frozen(to(from_host(data, shape, held_as, host_device()), dtype));
}

// A split of a forest node has a child for each way that a comparison can come out. So every mode
// is the same work, and a set of members becomes a binary search among further splits.
class SplitTable {
 public:
  explicit SplitTable(const Trees& trees)
      : splits_(trees.splits.size()), thresholds_(trees.splits.size()), members_(trees.members) {
    for (std::size_t position = 0; position < trees.splits.size(); ++position) {
      convert(trees.splits[position], position);
    }
    if (!members_.empty()) malformed("'membership_values' has more sets than the nodes use");
    // An operand may not be empty, though every tree may be a single leaf.
    if (splits_.empty()) add({0, ~0, ~0, ~0, ~0}, 0);
  }

  void store_in(Forest& forest, DType dtype) const {
    const int64_t count = std::ssize(splits_);
    forest.splits =
        frozen_table(splits_.data(), {count, kForestSplitColumns}, TENON_INT32, TENON_INT32);
    forest.thresholds = frozen_table(thresholds_.data(), {count}, TENON_FLOAT64, dtype);
    forest.feature_count = std::ranges::max(splits_, {}, &ForestSplit::feature).feature + 1;
    forest.params.depth = depth();
  }

 private:
  static std::array<std::int32_t, 4> children_of(const ForestSplit& split) {
    return {split.if_nan, split.if_above, split.if_below, split.if_equal};
  }

  static bool holds(SplitMode mode, double value, double threshold) {
    switch (mode) {
      case SplitMode::at_most: return value <= threshold;
      case SplitMode::below: return value < threshold;
      case SplitMode::at_least: return value >= threshold;
      case SplitMode::above: return value > threshold;
      case SplitMode::equal: return value == threshold;
      case SplitMode::not_equal: return value != threshold;
      default: return false;
    }
  }

  void convert(const TreeSplit& split, std::size_t position) {
    if (split.feature < 0 || split.feature >= INT32_MAX) {
      malformed("a split reads feature ", split.feature, ", which is out of range");
    }
    // Nothing compares with a NaN threshold, but only a NaN feature is missing.
    const bool has_number = split.mode != SplitMode::member && !std::isnan(split.threshold);
    const auto child = [&](bool is_true) {
      return static_cast<std::int32_t>(is_true ? split.if_true : split.if_false);
    };
    const auto child_at = [&](double difference) {
      return child(holds(split.mode, difference, has_number ? 0 : NAN));
    };
    ForestSplit converted{.feature = static_cast<std::int32_t>(split.feature),
                          .if_nan = split.nan_is_true ? child(true) : child_at(NAN),
                          .if_above = child_at(1),
                          .if_below = child_at(-1),
                          .if_equal = child_at(0)};
    splits_[position] = converted;
    thresholds_[position] = has_number ? split.threshold : 0;
    if (split.mode != SplitMode::member) return;

    const std::vector<double> set = take_set();
    if (set.empty()) return;
    converted.if_equal = child(true);
    search_at(position, set, converted);
  }

  std::vector<double> take_set() {
    const auto end = std::ranges::find_if(members_, [](double x) { return std::isnan(x); });
    if (end == members_.end()) malformed("'membership_values' has fewer sets than the nodes use");
    std::vector<double> set(members_.begin(), end);
    members_ = members_.subspan(set.size() + 1);
    std::ranges::sort(set);
    return set;
  }

  // Makes the split at `position` the top of a search among `sorted`, whose ends are as `last`.
  void search_at(std::size_t position, std::span<const double> sorted, const ForestSplit& last) {
    const auto search = [&](std::span<const double> part, std::int32_t if_empty) {
      if (part.empty()) return if_empty;
      const std::int32_t added = add(last, 0);
      search_at(added, part, last);
      return added;
    };
    const std::size_t middle = sorted.size() / 2;
    ForestSplit split = last;
    split.if_below = search(sorted.first(middle), last.if_below);
    split.if_above = search(sorted.subspan(middle + 1), last.if_above);
    splits_[position] = split;
    thresholds_[position] = sorted[middle];
  }

  std::int32_t add(const ForestSplit& split, double threshold) {
    splits_.push_back(split);
    thresholds_.push_back(threshold);
    return static_cast<std::int32_t>(splits_.size() - 1);
  }

  // Takes each split once all that lead to it have been taken, which those on a cycle never are.
  std::int32_t depth() const {
    std::vector<std::int32_t> awaited(splits_.size());
    for (const ForestSplit& split : splits_) {
      for (const std::int32_t child : children_of(split)) {
        if (child >= 0) ++awaited[child];
      }
    }
    std::vector<std::int32_t> level;
    for (std::size_t position = 0; position < splits_.size(); ++position) {
      if (awaited[position] == 0) level.push_back(static_cast<std::int32_t>(position));
    }
    std::int32_t levels = 0;
    std::size_t taken = 0;
    for (; !level.empty(); ++levels) {
      taken += level.size();
      for (const std::int32_t position : std::exchange(level, {})) {
        for (const std::int32_t child : children_of(splits_[position])) {
          if (child >= 0 && --awaited[child] == 0) level.push_back(child);
        }
      }
    }
    if (taken < splits_.size()) malformed("a tree has a cycle");
    return levels;
  }

  std::vector<ForestSplit> splits_;
  std::vector<double> thresholds_;
  std::span<const double> members_;  // Those that no split has taken yet.
};

// Positions among the children of all the splits and leaves must fit in an int32.
void check_tree_size(const Trees& trees) {
  constexpr int64_t kMostNodes = int64_t{1} << 28;
  if (trees.roots.empty() || trees.leaf_count == 0) malformed("there is no tree with a leaf");
  if (std::ssize(trees.splits) + std::ssize(trees.members) + trees.leaf_count > kMostNodes) {
    fail(TENON_ERROR_UNSUPPORTED, "the trees are past the limit of ", kMostNodes, " nodes");
  }
  if (trees.target_count <= 0 || trees.target_count > INT32_MAX) {
    malformed("'n_targets' must be a positive 32-bit number, not ", trees.target_count);
  }
}

// The most weights that a leaf has, and at least 1.
int64_t widest_leaf(const Trees& trees) {
  std::vector<int64_t> counts(trees.leaf_count);
  for (const LeafWeight& weight : trees.weights) {
    if (weight.target < 0 || weight.target >= trees.target_count) {
      malformed("a leaf has a weight for target ", weight.target, ", but there are ",
                trees.target_count);
    }
    ++counts[weight.leaf];
  }
  const int64_t widest = std::max<int64_t>(std::ranges::max(counts), 1);

  // Every leaf is padded to that width.
  constexpr int64_t kMostPadding = 32;
  constexpr int64_t kAlwaysAffordable = 1 << 22;
  const int64_t given = std::ssize(trees.weights) + trees.leaf_count;
  if (widest > std::max(given * kMostPadding, kAlwaysAffordable) / trees.leaf_count) {
    fail(TENON_ERROR_UNSUPPORTED, "a leaf has ", widest, " weights, which is past the limit of ",
         kMostPadding, " times the average");
  }
  return widest;
}

double combined(tenon_combiner combiner, double a, double b) {
  if (combiner == TENON_COMBINE_SUM) return a + b;
  return combiner == TENON_COMBINE_MAX ? std::max(a, b) : std::min(a, b);
}

// A random forest's leaves have a value for each target. Boosted trees have one, and name its
// target.
void store_leaves(const Trees& trees, Forest& forest) {
  const int64_t widest = widest_leaf(trees);
  const bool is_dense = trees.target_count < 2 * widest;
  const int64_t width = is_dense ? trees.target_count : widest;
  std::vector<double> values(trees.leaf_count * width, forest_identity(trees.combiner));
  std::vector<std::int32_t> targets(is_dense ? 0 : values.size());
  std::vector<int64_t> used(trees.leaf_count);
  for (const auto& [leaf, target, value] : trees.weights) {
    const int64_t position = leaf * width + (is_dense ? target : used[leaf]++);
    values[position] = combined(trees.combiner, values[position], value);
    if (!is_dense) targets[position] = static_cast<std::int32_t>(target);
  }
  const Shape shape{trees.leaf_count, width};
  forest.values = frozen_table(values.data(), shape, TENON_FLOAT64, trees.dtype);
  if (!is_dense) forest.targets = frozen_table(targets.data(), shape, TENON_INT32, TENON_INT32);
}

}  // namespace

Forest build_forest(const Trees& trees) {
  check_tree_size(trees);
  Forest forest{.target_count = trees.target_count, .params = {.combiner = trees.combiner}};
  SplitTable(trees).store_in(forest, trees.dtype);
  store_leaves(trees, forest);
  forest.roots =
      frozen_table(trees.roots.data(), {std::ssize(trees.roots)}, TENON_INT64, TENON_INT32);
  return forest;
}

}  // namespace tenon::core::onnx
