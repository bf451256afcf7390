// Decision trees. Eight walks go down together with no branch on the data, so that their loads
// overlap and nothing is mispredicted but the end of the longest.
//
// With many rows, a task is a block of rows, which stays in the cache while each tree in turn takes
// all of them. With few, the threads share out the trees and only find the leaves. Either way a
// row's leaves are combined in float64 and in the order of the trees, so the bits are the same.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class Forest {
 public:
  explicit Forest(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[kRows])),
        splits_(data_of<const TreeSplit>(node.inputs[kSplits])),
        thresholds_(data_of<const T>(node.inputs[kThresholds])),
        roots_(data_of<const std::int32_t>(node.inputs[kRoots])),
        values_(data_of<const T>(node.inputs[kValues])),
        targets_(data_of<const std::int32_t>(node.inputs[kTargets])),
        y_(data_of<T>(node.outputs[0])),
        workspace_(node.workspace),
        params_(*node.params.forest),
        rows_(node.inputs[kRows].shape[0]),
        features_(node.inputs[kRows].shape[1]),
        trees_(node.inputs[kRoots].shape[0]),
        leaf_width_(node.inputs[kValues].shape[1]),
        target_count_(node.outputs[0].shape[1]),
        block_rows_(rows_per_block()),
        totals_(block_rows_ * target_count_, has_few_rows() ? 1 : ceil_div(rows_, kWalks)) {}

  std::uint64_t workspace_bytes() const {
    const std::int64_t leaves = has_few_rows() ? rows_ * padded_trees() : 0;
    return totals_.bytes() + leaves * sizeof(std::int32_t);
  }

  void run() const {
    switch (params_.combiner) {
      case TENON_COMBINE_MAX: return run_with<TENON_COMBINE_MAX>();
      case TENON_COMBINE_MIN: return run_with<TENON_COMBINE_MIN>();
      default: return run_with<TENON_COMBINE_SUM>();
    }
  }

 private:
  enum { kRows, kSplits, kThresholds, kRoots, kValues, kTargets };

  static constexpr int kWalks = 8;
  static constexpr std::int64_t kFewRows = 32;

  struct TreeSplit {
    std::int32_t feature;
    std::int32_t children[4];
  };

  using Rows = std::array<const T*, kWalks>;
  // A split's number, or the complement of a leaf's.
  using Places = std::array<std::int32_t, kWalks>;

  bool has_few_rows() const { return rows_ < kFewRows; }
  std::int64_t padded_trees() const { return round_up(trees_, kWalks); }

  // A step down a tree costs about 16 of the thread pool's units.
  bool is_worth_sharing() const {
    const std::int64_t cost_of_walk = 16 * (std::int64_t{params_.depth} + 1);
    return trees_ >= ceil_div(ceil_div(2 * kTaskCost, rows_), cost_of_walk);
  }

  // As many as fill half of the second-level cache, with their totals.
  std::int64_t rows_per_block() const {
    constexpr std::int64_t kBlockBytes = 256 << 10;
    constexpr std::int64_t kMostRows = 1024;
    if (has_few_rows()) return 1;
    const std::int64_t row_bytes = features_ * sizeof(T) + target_count_ * sizeof(double);
    const std::int64_t rows = std::clamp(kBlockBytes / row_bytes, kFewRows, kMostRows);
    return round_up(std::min(rows, rows_), kWalks);
  }

  // A walk that has reached its leaf goes on testing split 0, and ignores the answer.
  [[gnu::noinline]] Places descend(const Rows& rows, Places places) const {
    for (std::int32_t all_ended = 0; all_ended == 0;) {
      all_ended = -1;
#pragma GCC unroll 8
      for (int walk = 0; walk < kWalks; ++walk) {
        const std::int32_t has_ended = places[walk] >> 31;
        const std::uint32_t at = places[walk] & ~has_ended;
        const TreeSplit& split = splits_[at];
        const T value = rows[walk][split.feature];
        const std::size_t outcome = (value >= thresholds_[at]) + 2 * (value <= thresholds_[at]);
        places[walk] = (places[walk] & has_ended) | (split.children[outcome] & ~has_ended);
        all_ended &= places[walk];
      }
      all_ended >>= 31;
    }
    return places;
  }

  template <tenon_combiner kCombiner>
  void add_leaf(std::int32_t place, double* totals) const {
    const auto add = [](double& total, double value) {
      total = backend::combine(kCombiner, total, value);
    };
    const std::int64_t first = ~place * leaf_width_;
    if (targets_ != nullptr) {
      for (std::int64_t i = first; i < first + leaf_width_; ++i) {
        add(totals[targets_[i]], values_[i]);
      }
    } else if (leaf_width_ == 1) {
      add(totals[0], values_[first]);
    } else {
      for (std::int64_t target = 0; target < leaf_width_; ++target) {
        add(totals[target], values_[first + target]);
      }
    }
  }

  void start_totals(double* totals, std::int64_t rows) const {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double extreme = params_.combiner == TENON_COMBINE_MAX ? -kInfinity : kInfinity;
    std::fill_n(totals, rows * target_count_, params_.combiner == TENON_COMBINE_SUM ? 0 : extreme);
  }

  void store_totals(const double* totals, std::int64_t first_row, std::int64_t rows) const {
    std::copy_n(totals, rows * target_count_, y_ + first_row * target_count_);
  }

  template <tenon_combiner kCombiner>
  void run_block(std::int64_t first_row, std::int64_t count, double* totals) const {
    start_totals(totals, count);
    for (std::int64_t tree = 0; tree < trees_; ++tree) {
      Places roots;
      roots.fill(roots_[tree]);
      for (std::int64_t row = 0; row < count; row += kWalks) {
        const std::int64_t walks = std::min<std::int64_t>(kWalks, count - row);
        Rows rows;
        for (std::int64_t walk = 0; walk < kWalks; ++walk) {
          rows[walk] = x_ + (first_row + row + std::min(walk, walks - 1)) * features_;
        }
        const Places leaves = descend(rows, roots);
        for (std::int64_t walk = 0; walk < walks; ++walk) {
          add_leaf<kCombiner>(leaves[walk], totals + (row + walk) * target_count_);
        }
      }
    }
    store_totals(totals, first_row, count);
  }

  // Fills leaves[rows, trees] for the trees from `begin` up to `end`.
  void find_leaves(std::int64_t begin, std::int64_t end, std::int32_t* leaves) const {
    for (std::int64_t tree = begin; tree < end; tree += kWalks) {
      const std::int64_t walks = std::min<std::int64_t>(kWalks, end - tree);
      Places roots;
      for (std::int64_t walk = 0; walk < kWalks; ++walk) {
        roots[walk] = roots_[tree + std::min(walk, walks - 1)];
      }
      for (std::int64_t row = 0; row < rows_; ++row) {
        Rows rows;
        rows.fill(x_ + row * features_);
        const Places found = descend(rows, roots);
        std::memcpy(leaves + row * padded_trees() + tree, found.data(), sizeof found);
      }
    }
  }

  template <tenon_combiner kCombiner>
  void add_leaves(const std::int32_t* leaves, double* totals) const {
    if (target_count_ == 1 && leaf_width_ == 1) {
      // In a register, each sum need not wait for the one before to pass through memory.
      double total = totals[0];
      for (std::int64_t tree = 0; tree < trees_; ++tree) {
        total = backend::combine<double>(kCombiner, total, values_[~leaves[tree]]);
      }
      totals[0] = total;
      return;
    }
    for (std::int64_t tree = 0; tree < trees_; ++tree) {
      add_leaf<kCombiner>(leaves[tree], totals);
    }
  }

  template <tenon_combiner kCombiner>
  void run_few_rows() const {
    constexpr std::int64_t kTasksPerThread = 2;
    double* const totals = totals_.of(0, workspace_);
    auto* const leaves = reinterpret_cast<std::int32_t*>(totals_.of(totals_.lanes(), workspace_));
    const Split shares(trees_, is_worth_sharing() ? kTasksPerThread * thread_count() : 1, kWalks);
    parallel_for(shares.parts(), INT_MAX, [&](std::int64_t share, int) {
      find_leaves(shares.begin(share), shares.end(share), leaves);
    });
    for (std::int64_t row = 0; row < rows_; ++row) {
      start_totals(totals, 1);
      add_leaves<kCombiner>(leaves + row * padded_trees(), totals);
      store_totals(totals, row, 1);
    }
  }

  template <tenon_combiner kCombiner>
  void run_with() const {
    if (has_few_rows()) return run_few_rows<kCombiner>();
    const int lanes = is_worth_sharing() ? std::min(totals_.lanes(), thread_count()) : 1;
    const Split blocks(rows_, round_up(ceil_div(rows_, block_rows_), lanes), kWalks);
    parallel_for(blocks.parts(), lanes, [&](std::int64_t block, int lane) {
      run_block<kCombiner>(blocks.begin(block), blocks.size(block), totals_.of(lane, workspace_));
    });
  }

  const T* x_;
  const TreeSplit* splits_;
  const T* thresholds_;
  const std::int32_t* roots_;
  const T* values_;
  const std::int32_t* targets_;
  T* y_;
  void* workspace_;
  tenon_forest_params params_;
  std::int64_t rows_;
  std::int64_t features_;
  std::int64_t trees_;
  std::int64_t leaf_width_;
  std::int64_t target_count_;
  std::int64_t block_rows_;
  Scratch<double> totals_;
};

bool accept_forest(const tenon_node& node, tenon_needs& needs) {
  for (int i = 0; i < node.input_count; ++i) {
    backend::want_row_major(node.inputs[i], needs.inputs[i]);
  }
  backend::want_row_major(node.outputs[0], needs.outputs[0]);
  return true;
}

}  // namespace

const Family kForest = {accept_forest, by_float_type<Forest>};

}  // namespace tenon::cpu
