// Gather and scatter.
#include <algorithm>
#include <atomic>
#include <string>

#include "backends/common/failure.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/element_types.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// Pairs each element of a `dense` operand with the element of a `table` that its index names.
class Indexer {
 public:
  Indexer(const tenon_node& node, const tenon_operand& table, const tenon_operand& dense, int axis)
      : label_(node.label != nullptr ? node.label : "indexing"),
        indices_(node.inputs[1].data),
        wide_(node.inputs[1].dtype == TENON_INT64),
        axis_size_(table.shape[axis]),
        axis_stride_(table.strides[axis]) {
    std::int64_t strides[TENON_MAX_RANK];
    std::copy_n(table.strides, table.rank, strides);
    strides[axis] = 0;
    const tenon_operand row_starts{nullptr, dense.shape, strides, dense.rank, table.dtype};
    dimensions_ = backend::merge_dimensions({&dense, &row_starts, node.inputs + 1}, 0, dense.rank);
  }

  std::int64_t count() const { return dimensions_.count; }

  // Calls visit(dense offset, table offset, length) for the runs that are contiguous in both.
  // Returns false if it stopped at an index that is out of range.
  template <class Visit>
  bool visit_range(std::int64_t begin, std::int64_t end, Visit visit) const {
    const Offsets<3> step{inner_stride(dimensions_, kDense), inner_stride(dimensions_, kTable),
                          inner_stride(dimensions_, kIndices)};
    const bool whole_runs = step == Offsets<3>{1, 1, 0};
    bool valid = true;
    for_each_run(dimensions_, begin, end, [&](const Offsets<3>& at, std::int64_t length) {
      const std::int64_t piece = whole_runs ? length : 1;
      for (std::int64_t i = 0; valid && i < length; i += piece) {
        const std::int64_t index = index_at(at[kIndices] + i * step[kIndices]);
        valid = is_in_range(index);
        if (!valid) return;
        const std::int64_t row = index < 0 ? index + axis_size_ : index;
        visit(at[kDense] + i * step[kDense], at[kTable] + i * step[kTable] + row * axis_stride_,
              piece);
      }
    });
    return valid;
  }

  // Throws for the first index that is out of range.
  void check() const {
    for_each_position(dimensions_, 0, count(), [this](const Offsets<3>& at) {
      const std::int64_t index = index_at(at[kIndices]);
      if (is_in_range(index)) return;
      throw backend::index_failure(label_, index, axis_size_);
    });
  }

 private:
  enum { kDense, kTable, kIndices };

  std::int64_t index_at(std::int64_t offset) const {
    return wide_ ? static_cast<const std::int64_t*>(indices_)[offset]
                 : static_cast<const std::int32_t*>(indices_)[offset];
  }

  bool is_in_range(std::int64_t index) const { return index >= -axis_size_ && index < axis_size_; }

  std::string label_;
  const void* indices_;
  bool wide_;
  std::int64_t axis_size_;
  std::int64_t axis_stride_;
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
    constexpr std::int64_t kCost = 2;
    std::atomic<bool> valid = true;
    const auto fetch = [this](std::int64_t to, std::int64_t from, std::int64_t length) {
      copy_run(x_ + from, length, y_ + to);
    };
    parallel_ranges(indexer_.count(), kCost, [&](std::int64_t begin, std::int64_t end) {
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
    const std::int64_t count = indexer_.count();
    if (!indexer_.visit_range(0, count, [](auto...) {})) indexer_.check();
    indexer_.visit_range(0, count, [this](std::int64_t from, std::int64_t to, std::int64_t length) {
      for (std::int64_t i = 0; i < length; ++i) {
        y_[to + i] = static_cast<T>(backend::combine(combiner_, load_element(y_ + to + i),
                                                     load_element(updates_ + from + i)));
      }
    });
  }

 private:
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
