// Running sums, products and extremes. A thread takes a row or, where rows lie side by side in
// memory, a band of them.
#include <algorithm>
#include <cstdint>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/fold.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class Scan {
 public:
  explicit Scan(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        y_(data_of<T>(node.outputs[0])),
        rows_(backend::merge_dimensions({node.inputs, node.outputs}, 0, node.inputs->rank - 1)),
        length_(size_from_end(node.inputs[0], -1)),
        x_stride_(stride_from_end(node.inputs[0], -1)),
        y_stride_(stride_from_end(node.outputs[0], -1)),
        combiner_(node.params.scan->combiner) {}

  void run() const {
    constexpr std::int64_t kCost = 8;
    const bool are_side_by_side =
        inner_stride(rows_, kInput) == 1 && inner_stride(rows_, kOutput) == 1;
    const std::int64_t band = are_side_by_side ? kBand : 1;
    const auto scan_run = [&](const Offsets<2>& at, std::int64_t count) {
      for (std::int64_t row = 0; row < count; row += band) {
        const T* const x = x_ + at[kInput] + row * inner_stride(rows_, kInput);
        T* const y = y_ + at[kOutput] + row * inner_stride(rows_, kOutput);
        are_side_by_side ? scan_band(x, y, std::min(band, count - row)) : scan_row(x, y);
      }
    };
    parallel_ranges(ceil_div(rows_.count, band), band * length_ * kCost,
                    [&](std::int64_t begin, std::int64_t end) {
                      for_each_run(rows_, begin * band, std::min(end * band, rows_.count),
                                   scan_run);
                    });
  }

 private:
  using Total = Accumulator<T>;
  static constexpr std::int64_t kBand = 128;

  void scan_row(const T* x, T* y) const {
    Total total = *y = *x;
    for (std::int64_t i = 1; i < length_; ++i) {
      total = backend::combine<Total>(combiner_, total, x[i * x_stride_]);
      y[i * y_stride_] = static_cast<T>(total);
    }
  }

  void scan_band(const T* x, T* y, std::int64_t rows) const {
    Total totals[kBand];
    std::copy_n(x, rows, totals);
    std::copy_n(x, rows, y);
    for (std::int64_t i = 1; i < length_; ++i) {
      for (std::int64_t row = 0; row < rows; ++row) {
        totals[row] = backend::combine<Total>(combiner_, totals[row], x[i * x_stride_ + row]);
        y[i * y_stride_ + row] = static_cast<T>(totals[row]);
      }
    }
  }

  const T* x_;
  T* y_;
  Dimensions<2> rows_;
  std::int64_t length_;
  std::int64_t x_stride_;
  std::int64_t y_stride_;
  tenon_combiner combiner_;
};

bool accept_scan(const tenon_node& node, tenon_needs& needs) {
  want_one_number_type(node, needs);
  return node.params.scan->combiner <= TENON_COMBINE_MIN;
}

}  // namespace

const Family kScan = {accept_scan, by_number_type<Scan>};

}  // namespace tenon::cpu
