#include "core/model/operators/ml/tree_attributes.hpp"

#include <algorithm>
#include <array>

namespace tenon::core::onnx {
namespace {

std::vector<int64_t> column(const MlAttributes& attributes, std::string_view name, int64_t length) {
  std::vector<int64_t> list = attributes.integers(name);
  check_entry_count(name, std::ssize(list), length);
  return list;
}

// The numbers of a list or a tensor. The trees' type grows to hold them.
std::vector<double> take_numbers(const Tensor& vector, Trees& trees) {
  if (vector.defined() && widened(vector.dtype) != TENON_FLOAT32) trees.dtype = TENON_FLOAT64;
  return reals_of(vector);
}

// The columns that both spellings have, with a row for each entry of the `nodes_` attributes.
class NodeColumns {
 public:
  NodeColumns(const MlAttributes& attributes, std::vector<double> thresholds)
      : thresholds_(std::move(thresholds)),
        features_(column(attributes, "nodes_featureids", count())),
        if_true_(column(attributes, "nodes_truenodeids", count())),
        if_false_(column(attributes, "nodes_falsenodeids", count())),
        nan_is_true_(attributes.integers(kNanIsTrue)) {
    if (nan_is_true_.empty()) nan_is_true_.resize(count());
    check_entry_count(kNanIsTrue, std::ssize(nan_is_true_), count());
  }

  int64_t count() const { return std::ssize(thresholds_); }

  // Its branches are still as the file has them.
  TreeSplit split(int64_t row, SplitMode mode) const {
    return {.mode = mode,
            .nan_is_true = nan_is_true_[row] != 0,
            .feature = features_[row],
            .threshold = thresholds_[row],
            .if_true = if_true_[row],
            .if_false = if_false_[row]};
  }

 private:
  static constexpr std::string_view kNanIsTrue = "nodes_missing_value_tracks_true";

  std::vector<double> thresholds_;
  std::vector<int64_t> features_;
  std::vector<int64_t> if_true_;
  std::vector<int64_t> if_false_;
  std::vector<int64_t> nan_is_true_;
};

SplitMode mode_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) malformed("'nodes_modes' has the unknown mode '", name, "'");
  return static_cast<SplitMode>(found - kNames.begin());
}

// Finds a split or a leaf by its ids.
class NodeIndex {
 public:
  struct Entry {
    std::pair<int64_t, int64_t> ids;  // Of the tree and the node.
    int64_t row;
    int64_t branch;
    bool has_parent = false;
  };

  explicit NodeIndex(std::vector<Entry> entries) : entries_(std::move(entries)) {
    if (!std::ranges::is_sorted(entries_, {}, &Entry::ids)) {
      std::ranges::sort(entries_, {}, &Entry::ids);
    }
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::ids);
    if (twice == entries_.end()) return;
    malformed("tree ", twice->ids.first, " has node ", twice->ids.second, " twice");
  }

  Entry& find(int64_t tree, int64_t node, std::string_view referrer) {
    const std::pair ids(tree, node);
    const auto found = std::ranges::lower_bound(entries_, ids, {}, &Entry::ids);
    if (found == entries_.end() || found->ids != ids) {
      malformed(referrer, " refers to node ", node, " of tree ", tree, ", which does not exist");
    }
    return *found;
  }

  // The branch to a child of some split.
  int64_t link(int64_t tree, int64_t node) {
    Entry& child = find(tree, node, "a split");
    child.has_parent = true;
    return child.branch;
  }

  // Of each tree, the first node in the file that no split leads to.
  std::vector<int64_t> roots() const {
    std::vector<int64_t> branches;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const int64_t tree = next->ids.first;
      const Entry* root = nullptr;
      for (; next != entries_.end() && next->ids.first == tree; ++next) {
        if (!next->has_parent && (!root || next->row < root->row)) root = &*next;
      }
      if (!root) malformed("tree ", tree, " has a cycle");
      branches.push_back(root->branch);
    }
    return branches;
  }

 private:
  std::vector<Entry> entries_;
};

NodeIndex read_nodes_by_id(const MlAttributes& attributes, Trees& trees) {
  const Tensor thresholds =
      attributes.required_elements({"nodes_values", "nodes_values_as_tensor"});
  const NodeColumns nodes(attributes, take_numbers(thresholds, trees));
  const std::vector<int64_t> tree_ids = column(attributes, "nodes_treeids", nodes.count());
  const std::vector<int64_t> node_ids = column(attributes, "nodes_nodeids", nodes.count());
  const std::vector<std::string> modes = attributes.texts("nodes_modes");
  check_entry_count("nodes_modes", std::ssize(modes), nodes.count());

  std::vector<NodeIndex::Entry> entries;
  std::vector<int64_t> trees_of_splits;
  entries.reserve(modes.size());
  for (int64_t row = 0; row < nodes.count(); ++row) {
    const bool is_leaf = modes[row] == "LEAF";
    const int64_t branch = is_leaf ? ~trees.leaf_count++ : std::ssize(trees.splits);
    entries.push_back({{tree_ids[row], node_ids[row]}, row, branch});
    if (is_leaf) continue;
    trees.splits.push_back(nodes.split(row, mode_named(modes[row])));
    trees_of_splits.push_back(tree_ids[row]);
  }

  NodeIndex index(std::move(entries));
  for (std::size_t i = 0; i < trees.splits.size(); ++i) {
    TreeSplit& split = trees.splits[i];
    split.if_true = index.link(trees_of_splits[i], split.if_true);
    split.if_false = index.link(trees_of_splits[i], split.if_false);
  }
  trees.roots = index.roots();
  return index;
}

int64_t checked_position(std::string_view list, int64_t position, int64_t count) {
  if (position >= 0 && position < count) return position;
  malformed("'", list, "' refers to position ", position, " of a list of ", count);
}

}  // namespace

Trees read_trees_by_id(const MlAttributes& attributes, std::string_view prefix) {
  Trees trees;
  NodeIndex index = read_nodes_by_id(attributes, trees);

  const std::string name = concat(prefix, "weights");
  const std::vector<double> values =
      take_numbers(attributes.required_elements({name, name + "_as_tensor"}), trees);
  const auto ids = [&](std::string_view suffix) {
    return column(attributes, concat(prefix, suffix), std::ssize(values));
  };
  const std::vector<int64_t> tree_ids = ids("treeids");
  const std::vector<int64_t> node_ids = ids("nodeids");
  const std::vector<int64_t> targets = ids("ids");
  trees.weights.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    // Old converters of LightGBM gave splits weights too, but no row ends at a split.
    const int64_t branch = index.find(tree_ids[i], node_ids[i], "a weight").branch;
    if (branch < 0) trees.weights.push_back({~branch, targets[i], values[i]});
  }
  return trees;
}

Trees read_trees_by_position(const MlAttributes& attributes) {
  Trees trees;
  const std::vector<double> values =
      take_numbers(attributes.required_elements({"leaf_weights"}), trees);
  trees.leaf_count = std::ssize(values);
  const std::vector<int64_t> targets = column(attributes, "leaf_targetids", trees.leaf_count);
  for (int64_t leaf = 0; leaf < trees.leaf_count; ++leaf) {
    trees.weights.push_back({leaf, targets[leaf], values[leaf]});
  }

  const NodeColumns nodes(attributes,
                          take_numbers(attributes.required_elements({"nodes_splits"}), trees));
  const std::vector<int64_t> modes =
      read_integers("nodes_modes", attributes.required_elements({"nodes_modes"}));
  check_entry_count("nodes_modes", std::ssize(modes), nodes.count());
  const std::vector<int64_t> true_is_leaf = column(attributes, "nodes_trueleafs", nodes.count());
  const std::vector<int64_t> false_is_leaf = column(attributes, "nodes_falseleafs", nodes.count());
  const auto branch = [&](std::string_view list, int64_t position, int64_t is_leaf) {
    return is_leaf != 0 ? ~checked_position(list, position, trees.leaf_count)
                        : checked_position(list, position, nodes.count());
  };
  for (int64_t row = 0; row < nodes.count(); ++row) {
    if (modes[row] < 0 || modes[row] > static_cast<int64_t>(SplitMode::member)) {
      malformed("'nodes_modes' has the unknown mode ", modes[row]);
    }
    TreeSplit& split = trees.splits.emplace_back(nodes.split(row, SplitMode(modes[row])));
    split.if_true = branch("nodes_truenodeids", split.if_true, true_is_leaf[row]);
    split.if_false = branch("nodes_falsenodeids", split.if_false, false_is_leaf[row]);
  }
  for (const int64_t root : attributes.integers("tree_roots")) {
    trees.roots.push_back(checked_position("tree_roots", root, nodes.count()));
  }
  trees.members = take_numbers(attributes.elements({"membership_values"}), trees);
  return trees;
}

}  // namespace tenon::core::onnx
