// Gather and scatter.
#include <algorithm>
#include <atomic>
#include <string>
#include <type_traits>

#include "backends/common/failure.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/element_types.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// The indices, and the dimension of a table that they point into.
struct IndexedAxis {
  const void* indices;
  bool is_wide;
  std::int64_t size;
  std::int64_t stride;

  std::int64_t index_at(std::int64_t offset) const {
    return is_wide ? static_cast<const std::int64_t*>(indices)[offset]
                   : static_cast<const std::int32_t*>(indices)[offset];
  }
  std::int64_t row_at(std::int64_t offset) const {
    const std::int64_t index = index_at(offset);
    return index < 0 ? index + size : index;
  }
  bool has(std::int64_t row) const {
    return static_cast<std::uint64_t>(row) < static_cast<std::uint64_t>(size);
  }
};

// Pairs each element of a `dense` operand with the element of a `table` that its index names.
class Indexer {
 public:
  Indexer(const tenon_node& node, const tenon_operand& table, const tenon_operand& dense, int axis)
      : label_(node.label != nullptr ? node.label : "indexing"),
        axis_{node.inputs[1].data, node.inputs[1].dtype == TENON_INT64, table.shape[axis],
              table.strides[axis]} {
    std::int64_t strides[TENON_MAX_RANK];
    std::copy_n(table.strides, table.rank, strides);
    strides[axis] = 0;
    const tenon_operand row_starts{nullptr, dense.shape, strides, dense.rank, table.dtype};
    dimensions_ = backend::merge_dimensions({&dense, &row_starts, node.inputs + 1}, 0, dense.rank);
  }

  std::int64_t count() const { return dimensions_.count; }

  // Whether each index moves a run of neighbouring elements, and not just one.
  bool has_whole_runs() const { return inner_steps() == Offsets<3>{1, 1, 0}; }

  // Calls visit(dense offset, table offset, length) for the runs that are contiguous in both.
  // Returns false if it stopped at an index that is out of range.
  template <class Visit>
  bool visit_range(std::int64_t begin, std::int64_t end, Visit visit) const {
    const Offsets<3> step = inner_steps();
    const bool whole_runs = has_whole_runs();
    bool valid = true;
    for_each_run(dimensions_, begin, end, [&](const Offsets<3>& at, std::int64_t length) {
      if (!valid) return;
      if (!whole_runs) {
        valid = visit_elements(axis_, at, step, length, visit);
        return;
      }
      const std::int64_t row = axis_.row_at(at[kIndices]);
      valid = axis_.has(row);
      if (valid) visit(at[kDense], at[kTable] + row * axis_.stride, length);
    });
    return valid;
  }

  // Throws for the first index that is out of range.
  void check() const {
    for_each_position(dimensions_, 0, count(), [this](const Offsets<3>& at) {
      if (axis_.has(axis_.row_at(at[kIndices]))) return;
      throw backend::index_failure(label_, axis_.index_at(at[kIndices]), axis_.size);
    });
  }

 private:
  enum { kDense, kTable, kIndices };

  Offsets<3> inner_steps() const {
    return {inner_stride(dimensions_, kDense), inner_stride(dimensions_, kTable),
            inner_stride(dimensions_, kIndices)};
  }

  // Takes everything by value, so that the visitor's stores cannot make the loop load it again.
  template <class Visit>
  static bool visit_elements(IndexedAxis axis, Offsets<3> at, Offsets<3> step, std::int64_t length,
                             Visit visit) {
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t row = axis.row_at(at[kIndices] + i * step[kIndices]);
      if (!axis.has(row)) return false;
      visit(at[kDense] + i * step[kDense], at[kTable] + i * step[kTable] + row * axis.stride, 1);
    }
    return true;
  }

  std::string label_;
  IndexedAxis axis_;
  Dimensions<3> dimensions_;
};

template <class T>
void copy_run(const T* from, std::int64_t length, T* to) {
  if (length == 1) {
    *to = *from;
  } else {
    std::copy_n(from, length, to);
  }
}

// T is an unsigned integer of the elements' size.
template <class T>
class Gather {
 public:
  explicit Gather(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        y_(data_of<T>(node.outputs[0])),
        indexer_(node, node.inputs[0], node.outputs[0], node.params.gather->axis) {}

  void run() const {
    const std::int64_t cost = indexer_.has_whole_runs() ? 2 : 4;
    std::atomic<bool> valid = true;
    const auto fetch = [x = x_, y = y_](std::int64_t to, std::int64_t from, std::int64_t length) {
      copy_run(x + from, length, y + to);
    };
    parallel_ranges(indexer_.count(), cost, [&](std::int64_t begin, std::int64_t end) {
      if (!indexer_.visit_range(begin, end, fetch)) valid = false;
    });
    if (!valid) indexer_.check();
  }

 private:
  const T* x_;
  T* y_;
  Indexer indexer_;
};

// One thread takes the updates in order, so those that collide always combine the same way.
template <class T>
class Scatter {
 public:
  explicit Scatter(const tenon_node& node)
      : updates_(data_of<const T>(node.inputs[0])),
        y_(data_of<T>(node.outputs[0])),
        combiner_(node.params.scatter->combiner),
        indexer_(node, node.outputs[0], node.inputs[0], node.params.scatter->axis) {}

  void run() const {
    // A first pass over the indices keeps a failing call from changing y.
    if (!indexer_.visit_range(0, indexer_.count(), [](auto...) {})) indexer_.check();
    // The gradient of every gather is a sum, so that has a loop with no choice in it.
    if (std::is_floating_point_v<T> && combiner_ == TENON_COMBINE_SUM) {
      return update(std::integral_constant<tenon_combiner, TENON_COMBINE_SUM>());
    }
    update(combiner_);
  }

 private:
  template <class Combiner>
  void update(Combiner combiner) const {
    const auto combine_run = [combiner, updates = updates_, y = y_](
                                 std::int64_t from, std::int64_t to, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i) {
        y[to + i] = static_cast<T>(
            backend::combine(combiner, load_element(y + to + i), load_element(updates + from + i)));
      }
    };
    indexer_.visit_range(0, indexer_.count(), combine_run);
  }

  const T* updates_;
  T* y_;
  tenon_combiner combiner_;
  Indexer indexer_;
};

bool accept_scatter(const tenon_node& node, tenon_needs& /*needs*/) {
  const tenon_combiner combiner = node.params.scatter->combiner;
  return combiner <= TENON_COMBINE_MIN || combiner == TENON_COMBINE_ASSIGN;
}

const Kernel& choose_scatter(const tenon_node& node) {
  if (node.params.scatter->combiner == TENON_COMBINE_ASSIGN) return by_element_size<Scatter>(node);
  return *visit_element_type(node.inputs[0].dtype,
                             [&]<class T>(T) { return &always<Scatter<T>>(node); });
}

}  // namespace

const Family kGather = {[](const tenon_node&, tenon_needs&) { return true; },
                        by_element_size<Gather>};
const Family kScatter = {accept_scatter, choose_scatter};

}  // namespace tenon::cpu
