// Cholesky, LU and triangular solves, for matrices of up to TENON_MATRIX_BLOCK columns. The core
// builds larger ones from these and from products.
//
// A thread takes a whole matrix, or some columns of a right-hand side. It copies them into rows
// that are padded to whole vectors, and updates each row once, in registers, from those before it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {
namespace {

// An operand [count, rows, columns].
template <class T>
struct MatrixStack {
  explicit MatrixStack(const tenon_operand& operand)
      : first{data_of<T>(operand), operand.strides[1], operand.strides[2]},
        stride(operand.strides[0]),
        count(operand.shape[0]),
        rows(operand.shape[1]),
        columns(operand.shape[2]) {}

  Matrix<T> operator[](std::int64_t index) const {
    return {first.data + index * stride, first.row_stride, first.column_stride};
  }

  Matrix<T> first;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;
};

// Works on the transpose of the factor, whose rows are combinations of the rows above them.
template <class T>
class Cholesky {
 public:
  explicit Cholesky(const tenon_node& node) : a_(node.inputs[0]), l_(node.outputs[0]) {}

  void run() const {
    parallel_ranges(a_.count, a_.rows * a_.rows * 2, [this](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) {
        factor(a_[begin], l_[begin]);
      }
    });
  }

 private:
  [[gnu::noinline]] void factor(Matrix<const T> a, Matrix<T> l) const {
    const Routines<T>& vector = routines<T>();
    const std::int64_t size = a_.rows;
    const std::int64_t pitch = round_up(size, vector.lanes);
    alignas(kCacheLine) T upper[TENON_MATRIX_BLOCK * TENON_MATRIX_BLOCK];
    std::fill_n(upper, size * pitch, T(0));
    for (std::int64_t i = 0; i < size; ++i) {
      for (std::int64_t j = 0; j <= i; ++j) {
        upper[j * pitch + i] = *a.at(i, j);
      }
    }

    for (std::int64_t i = 0; i < size; ++i) {
      T* const row = upper + i * pitch;
      const std::int64_t first = i & -vector.lanes;  // Of the vector that holds the diagonal.
      vector.eliminate({.row = row + first,
                        .count = pitch - first,
                        .others = upper + first,
                        .pitch = pitch,
                        .factors = upper + i,
                        .factor_stride = pitch,
                        .depth = i});
      const bool is_valid = row[i] > 0 && std::isfinite(row[i]);
      const T root = is_valid ? std::sqrt(row[i]) : std::numeric_limits<T>::quiet_NaN();
      vector.eliminate({.row = row + first, .count = pitch - first, .divisor = root});
      row[i] = root;
    }

    for (std::int64_t i = 0; i < size; ++i) {
      for (std::int64_t j = 0; j <= i; ++j) {
        *l.at(i, j) = upper[j * pitch + i];
      }
      std::fill(l.at(i, i + 1), l.at(i, size), T(0));
    }
  }

  MatrixStack<const T> a_;
  MatrixStack<T> l_;  // Its rows have unit stride.
};

template <class T>
[[gnu::noinline]] void copy_tile(Matrix<const T> from, Matrix<T> to, std::int64_t rows,
                                 std::int64_t columns) {
  // The inner loop follows the operand that is not the tile, whichever way that runs.
  if (std::abs(from.row_stride) == 1 || std::abs(to.row_stride) == 1) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  copy_elements(from, to, rows, columns);
}

template <class T>
class SolveTriangular {
 public:
  explicit SolveTriangular(const tenon_node& node)
      : a_(node.inputs[0]),
        b_(node.inputs[1]),
        x_(node.outputs[0]),
        has_unit_diagonal_(node.params.solve_triangular->unit_diagonal != 0) {
    if (node.params.solve_triangular->upper == 0) return;
    // Back substitution is forward substitution with the unknowns in reverse order.
    reverse_rows(b_.first);
    reverse_rows(x_.first);
    reverse_rows(a_.first);
    a_.first = a_.first.transposed();
    reverse_rows(a_.first);
    a_.first = a_.first.transposed();
  }

  void run() const {
    const std::int64_t tiles = ceil_div(b_.columns, kTileColumns);
    const std::int64_t cost = a_.rows * a_.rows * 4;
    parallel_ranges(b_.count * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) {
        solve(begin / tiles, begin % tiles * kTileColumns);
      }
    });
  }

 private:
  static constexpr std::int64_t kTileColumns = 4 * kCacheLine / sizeof(T);

  template <class Element>
  void reverse_rows(Matrix<Element>& matrix) const {
    matrix = {matrix.at(a_.rows - 1, 0), -matrix.row_stride, matrix.column_stride};
  }

  [[gnu::noinline]] void solve(std::int64_t index, std::int64_t first_column) const {
    const Routines<T>& vector = routines<T>();
    const Matrix<const T> a = a_[index];
    const std::int64_t columns = std::min(kTileColumns, b_.columns - first_column);
    const std::int64_t pitch = round_up(columns, vector.lanes);
    alignas(kCacheLine) T tile[TENON_MATRIX_BLOCK * kTileColumns];
    if (columns < pitch) std::fill_n(tile, a_.rows * pitch, T(0));
    copy_tile<T>(b_[index].from(0, first_column), {tile, pitch, 1}, a_.rows, columns);
    for (std::int64_t i = 0; i < a_.rows; ++i) {
      vector.eliminate({.row = tile + i * pitch,
                        .count = pitch,
                        .others = tile,
                        .pitch = pitch,
                        .factors = a.at(i, 0),
                        .factor_stride = a.column_stride,
                        .depth = i,
                        .divisor = has_unit_diagonal_ ? 1 : *a.at(i, i)});
    }
    copy_tile<T>({tile, pitch, 1}, x_[index].from(0, first_column), a_.rows, columns);
  }

  MatrixStack<const T> a_;
  MatrixStack<const T> b_;
  MatrixStack<T> x_;
  bool has_unit_diagonal_;
};

// Crout's order, on the transpose: step j finishes column j of L and row j of U.
template <class T>
class Lu {
 public:
  explicit Lu(const tenon_node& node)
      : a_(node.inputs[0]),
        factors_(node.outputs[0]),
        rows_(data_of<std::int64_t>(node.outputs[1])),
        rows_stride_(node.outputs[1].strides[0]),
        // A vector may start at any element of a column.
        pitch_(whole_lines<T>(a_.rows + routines<T>().lanes)),
        scratch_(a_.columns * pitch_, ceil_div(a_.count * a_.rows * a_.columns, kTaskCost)),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    parallel_for(a_.count, scratch_.lanes(), [this](std::int64_t index, int lane) {
      T* const work = scratch_.of(lane, workspace_);
      std::fill_n(work, a_.columns * pitch_, T(0));
      copy_tile<T>(a_[index], {work, 1, pitch_}, a_.rows, a_.columns);
      factor(work, rows_ + index * rows_stride_);
      copy_tile<T>({work, 1, pitch_}, factors_[index], a_.rows, a_.columns);
    });
  }

 private:
  void factor(T* work, std::int64_t* rows) const {
    const Routines<T>& vector = routines<T>();
    std::iota(rows, rows + a_.rows, 0);
    for (std::int64_t j = 0; j < a_.columns; ++j) {
      T* const column = work + j * pitch_;
      Elimination<T> step{.row = column + j,
                          .count = round_up(a_.rows - j, vector.lanes),
                          .others = work + j,
                          .pitch = pitch_,
                          .factors = column,
                          .factor_stride = 1,
                          .depth = j};
      vector.eliminate(step);

      const std::int64_t pivot = find_pivot(column, j);
      std::swap(rows[j], rows[pivot]);
      for (T* other = work; other != work + a_.columns * pitch_; other += pitch_) {
        std::swap(other[j], other[pivot]);
      }
      if (column[j] != 0) {
        const std::int64_t count = round_up(a_.rows - j - 1, vector.lanes);
        vector.eliminate({.row = column + j + 1, .count = count, .divisor = column[j]});
      }

      // U takes the same roundings as L, so that equal rows cancel to a pivot of exactly zero.
      T lanes[kCacheLine / sizeof(T)] = {};
      step.row = lanes;
      step.count = vector.lanes;
      for (T* later = column + pitch_; later != work + a_.columns * pitch_; later += pitch_) {
        std::copy_n(later + j, vector.lanes, lanes);
        step.factors = later;
        vector.eliminate(step);
        later[j] = lanes[0];
      }
    }
  }

  std::int64_t find_pivot(const T* column, std::int64_t first) const {
    std::int64_t best = first;
    T largest = -1;
    for (std::int64_t i = first; i < a_.rows; ++i) {
      if (std::abs(column[i]) <= largest) continue;
      if (std::isnan(column[i])) return i;
      best = i;
      largest = std::abs(column[i]);
    }
    return best;
  }

  MatrixStack<const T> a_;
  MatrixStack<T> factors_;
  std::int64_t* rows_;
  std::int64_t rows_stride_;
  std::int64_t pitch_;
  Scratch<T> scratch_;
  void* workspace_;
};

bool accept_block(const tenon_node& node, tenon_needs& /*needs*/) {
  return size_from_end(node.inputs[0], -1) <= TENON_MATRIX_BLOCK;
}

// Cholesky's factor and LU's order of rows are written as runs.
bool accept_factorization(const tenon_node& node, tenon_needs& needs) {
  const int last = node.output_count - 1;
  backend::want_unit_inner_stride(node.outputs[last], needs.outputs[last]);
  return accept_block(node, needs);
}

}  // namespace

const Family kCholesky = {accept_factorization, by_float_type<Cholesky>};
const Family kLu = {accept_factorization, by_float_type<Lu>};
const Family kSolveTriangular = {accept_block, by_float_type<SolveTriangular>};

}  // namespace tenon::cpu
