// The right factor of a GEMM (packed B), in the order that the micro-kernel reads it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/runtime/arithmetic.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

template <class T>
struct Panel {
  T* data;
  std::int64_t first;  // Its first column in the whole matrix.
  std::int64_t columns;
  std::int64_t width;  // With the padding.

  T* row(std::int64_t index) const { return data + index * width; }

  // Fills `rows` rows from `first_row` on. The source has just those rows, but every column.
  void fill(std::int64_t first_row, std::int64_t rows, Matrix<const T> source) const {
    T* to = row(first_row);
    if (source.column_stride == 1) {
      return routines<T>().fill_panel(source.at(0, first), source.row_stride, rows, columns, to);
    }
    if (columns < width) std::fill_n(to, rows * width, T(0));
    copy_matrix<T>(source.from(0, first), {to, width, 1}, rows, columns);
  }
};

// A matrix of `depth` by `columns`, cut into panels of a few vectors' width. Each panel is
// row-major and follows the one before. The last is only as many vectors wide as it needs, and is
// padded with zeros.
template <class T>
class Panels {
 public:
  using Value = std::remove_const_t<T>;

  Panels(T* data, std::int64_t depth, std::int64_t columns)
      : data_(data), depth_(depth), columns_(columns) {}

  static std::int64_t size(std::int64_t depth, std::int64_t columns) {
    return depth * round_up(columns, routines<Value>().lanes);
  }

  std::int64_t count() const { return ceil_div(columns_, routines<Value>().panel_width); }

  Panel<T> operator[](std::int64_t index) const {
    const Routines<Value>& vector = routines<Value>();
    const std::int64_t first = index * vector.panel_width;
    const std::int64_t columns = std::min<std::int64_t>(vector.panel_width, columns_ - first);
    return {data_ + first * depth_, first, columns, round_up(columns, vector.lanes)};
  }

  // Fills `rows` rows of the panels [begin, end), as Panel::fill does. It reads a few lines of the
  // source at a time, whichever way they run.
  void fill(std::int64_t begin, std::int64_t end, std::int64_t first_row, std::int64_t rows,
            Matrix<const T> source) const {
    constexpr std::int64_t kRowsAtOnce = 8;
    const std::int64_t step = source.column_stride == 1 ? kRowsAtOnce : rows;
    for (std::int64_t row = 0; row < rows; row += step) {
      for (std::int64_t panel = begin; panel < end; ++panel) {
        (*this)[panel].fill(first_row + row, std::min(step, rows - row), source.from(row, 0));
      }
    }
  }

  void fill(Matrix<const T> source) const { fill(0, count(), 0, depth_, source); }

 private:
  T* data_;
  std::int64_t depth_;
  std::int64_t columns_;
};

}  // namespace tenon::cpu
