#include "core/ops/numerical/factorizations.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The rows or columns from `begin` up to `end`, or up to the last.
struct Span {
  int64_t begin = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
};

constexpr Span only(int64_t position) {
  return {position, position + 1};
}

Tensor submatrix(const Tensor& x, Span rows, Span columns = {}) {
  return slice(slice(x, 1, rows.begin, rows.end), 2, columns.begin, columns.end);
}

int64_t column_count(const Tensor& x) {
  return x.size(2).fixed();
}

// About half of a size that is more than one block, in whole blocks.
int64_t first_half(int64_t size) {
  return (size / TENON_MATRIX_BLOCK + 1) / 2 * TENON_MATRIX_BLOCK;
}

Tensor minus_product(const Tensor& x, const Tensor& a, const Tensor& b) {
  return a.size(2) == 0 ? x : x - matmul(a, b);
}

void substitute_into(const std::string& op, const Tensor& x, const Tensor& a, const Tensor& b,
                     tenon_solve_triangular_params triangle) {
  dispatch({op, triangle, {a, b}, {x}});
}

// Left-looking, so that the products skip the upper triangle.
void cholesky_by_blocks(const std::string& op, const Tensor& l, const Tensor& a) {
  for (int64_t first = 0; first < column_count(a); first += TENON_MATRIX_BLOCK) {
    const Span done{0, first};
    const Span block{first, first + TENON_MATRIX_BLOCK};
    const Tensor panel = minus_product(submatrix(a, {first}, block), submatrix(l, {first}, done),
                                       transpose(submatrix(l, block, done), 1, 2));
    const Tensor corner = factor_cholesky(op, submatrix(panel, {0, TENON_MATRIX_BLOCK}));
    fill(submatrix(l, done, block), 0);
    copy(submatrix(l, block, block), corner);
    substitute_into(op, transpose(submatrix(l, {block.end}, block), 1, 2), corner,
                    transpose(submatrix(panel, {TENON_MATRIX_BLOCK}), 1, 2), kLowerTriangle);
  }
}

Expression positive_or_nan(Expression x) {
  return choose(x > 0, x, x.constant(std::numeric_limits<double>::quiet_NaN()));
}

// Each step takes the first column of the Schur complement, and leaves a smaller one.
void cholesky_by_columns(const std::string& op, const Tensor& l, Tensor rest) {
  fill(l, 0);
  for (int64_t j = 0; j < column_count(l); ++j) {
    const Tensor pivot = submatrix(rest, only(0), only(0));
    const Tensor column = submatrix(rest, {}, only(0));
    copy(submatrix(l, {j}, only(j)), map(op, {column, pivot}, l.dtype, [](Expressions in) {
           return in[0] / compute(TENON_OP_SQRT, positive_or_nan(in[1]));
         }));
    const Tensor below = submatrix(column, {1});
    rest = map(op, {submatrix(rest, {1}, {1}), below, transpose(below, 1, 2), pivot}, l.dtype,
               [](Expressions in) { return in[0] - in[1] * (in[2] / positive_or_nan(in[3])); });
  }
}

// Solves for one half of x, takes that half out of the other rows, and solves for those.
void substitute_by_halves(const std::string& op, const Tensor& x, const Tensor& a, const Tensor& b,
                          tenon_solve_triangular_params triangle) {
  const int64_t size = column_count(a);
  if (size <= TENON_MATRIX_BLOCK) return substitute_into(op, x, a, b, triangle);
  const int64_t half = first_half(size);
  const Span early = triangle.upper ? Span{size - half} : Span{0, half};
  const Span late = triangle.upper ? Span{0, size - half} : Span{half};

  const Tensor known = submatrix(x, early);
  substitute_by_halves(op, known, submatrix(a, early, early), submatrix(b, early), triangle);
  const Tensor rest = minus_product(submatrix(b, late), submatrix(a, late, early), known);
  substitute_by_halves(op, submatrix(x, late), submatrix(a, late, late), rest, triangle);
}

// `rest` holds the rows of the right-hand side that are still to be solved for.
void substitute_by_rows(const std::string& op, const Tensor& x, const Tensor& a, Tensor rest,
                        tenon_solve_triangular_params triangle) {
  const auto solved = [&](Expressions in) {
    return triangle.unit_diagonal ? in[0] : in[0] / in[1];
  };
  const int64_t size = column_count(a);
  for (int64_t step = 0; step < size; ++step) {
    const int64_t i = triangle.upper ? size - 1 - step : step;
    const Tensor pivot = submatrix(a, only(i), only(i));
    const Tensor row = submatrix(rest, only(triangle.upper ? i : 0));
    copy(submatrix(x, only(i)), map(op, {row, pivot}, x.dtype, solved));

    const Tensor later_rows = submatrix(rest, triangle.upper ? Span{0, i} : Span{1});
    const Tensor factors = submatrix(a, triangle.upper ? Span{0, i} : Span{i + 1}, only(i));
    rest = map(op, {row, pivot, later_rows, factors}, x.dtype,
               [&](Expressions in) { return in[2] - in[3] * solved(in); });
  }
}

LuFactors empty_factors(const Tensor& a) {
  return {empty_like(a), empty(a.shape.slice(0, 2), TENON_INT64, a.device())};
}

// Toledo's recursion: the left half of the columns, and then the Schur complement of the right.
void lu_by_halves(const std::string& op, const LuFactors& result, const Tensor& a) {
  const auto factor_part = [&](const Tensor& part) {
    if (column_count(part) <= TENON_MATRIX_BLOCK) return factor_lu(op, part);
    LuFactors factors = empty_factors(part);
    lu_by_halves(op, factors, part);
    return factors;
  };
  const Span early{0, first_half(column_count(a))};
  const Span late{early.end};

  const LuFactors left = factor_part(submatrix(a, {}, early));
  const Tensor corner = submatrix(left.factors, early);
  const Tensor below = submatrix(left.factors, late);
  const Tensor right = permute_rows(submatrix(a, {}, late), left.rows);
  const Tensor beside = submatrix(result.factors, early, late);
  substitute_into(op, beside, corner, submatrix(right, early), kUnitLowerTriangle);
  const LuFactors rest = factor_part(minus_product(submatrix(right, late), below, beside));

  copy(submatrix(result.factors, early, early), corner);
  copy(submatrix(result.factors, late, early), permute_rows(below, rest.rows));
  copy(submatrix(result.factors, late, late), rest.factors);
  const Tensor rows = unsqueeze(result.rows, 2);
  const Tensor left_rows = unsqueeze(left.rows, 2);
  copy(submatrix(rows, early), submatrix(left_rows, early));
  copy(submatrix(rows, late), permute_rows(submatrix(left_rows, late), rest.rows));
}

// The order of rows that swaps row j with the pivot of column j.
Tensor pivoting_order(const std::string& op, const Tensor& work, const Tensor& rows, int64_t j) {
  const Tensor magnitudes = apply(TENON_FN_ABS, {submatrix(work, {j}, only(j))});
  const Tensor distance = reduce(TENON_REDUCE_ARGMAX, magnitudes, {1}, /*keepdim=*/false);
  return map(op, {rows, distance}, TENON_INT64, [&](Expressions in) {
    const Expression diagonal = in[0].constant(j);
    const Expression pivot = diagonal + in[1];
    return choose(equal(in[0], diagonal), pivot, choose(equal(in[0], pivot), diagonal, in[0]));
  });
}

void lu_by_columns(const std::string& op, const LuFactors& result, Tensor work) {
  const Tensor rows = iota(work.size(1), work.device());
  const Tensor columns = narrow(rows, 0, 0, work.size(2));
  Tensor origins = expand(rows, result.rows.shape);
  for (int64_t j = 0; j < column_count(work); ++j) {
    const Tensor order = pivoting_order(op, work, rows, j);
    origins = gather(origins, 1, order);
    work = permute_rows(work, order);

    enum { kElement, kInColumn, kInRow, kPivot, kRow, kColumn };
    const auto eliminate = [&](Expressions in) {
      const Expression step = in[kRow].constant(j);
      const Expression multiplier =
          choose(equal(in[kPivot], 0), in[kInColumn], in[kInColumn] / in[kPivot]);
      const Expression changed =
          choose(equal(in[kColumn], step), multiplier, in[kElement] - multiplier * in[kInRow]);
      return choose((in[kRow] > step) & (in[kColumn] >= step), changed, in[kElement]);
    };
    work = map(op,
               {work, submatrix(work, {}, only(j)), submatrix(work, only(j)),
                submatrix(work, only(j), only(j)), unsqueeze(rows, 1), columns},
               work.dtype, eliminate);
  }
  copy(result.factors, work);
  copy(result.rows, origins);
}

bool is_one_block(const Node& node) {
  return column_count(node.inputs.front()) <= TENON_MATRIX_BLOCK;
}

}  // namespace

Tensor factor_cholesky(const std::string& op, const Tensor& a) {
  Tensor l = empty_like(a);
  dispatch({op, Cholesky{}, {a}, {l}});
  return l;
}

LuFactors factor_lu(const std::string& op, const Tensor& a) {
  LuFactors result = empty_factors(a);
  dispatch({op, Lu{}, {a}, {result.factors, result.rows}});
  return result;
}

Tensor substitute(const std::string& op, const Tensor& a, const Tensor& b,
                  tenon_solve_triangular_params triangle) {
  Tensor x = empty_like(b);
  substitute_into(op, x, a, b, triangle);
  return x;
}

Tensor permute_rows(const Tensor& x, const Tensor& rows) {
  return gather(x, 1, expand(unsqueeze(rows, 2), x.shape));
}

Tensor negligible_pivot(const Tensor& pivots) {
  const Tensor magnitudes = map("det", {stop_gradient(pivots)}, pivots.dtype, [](Expressions in) {
    return choose(equal(in[0], 0), in[0].constant(1), compute(TENON_OP_ABS, in[0]));
  });
  const double rounding = std::ldexp(1.0, -traits_of(pivots.dtype).digits);
  return reduce(TENON_REDUCE_AMIN, magnitudes, {-1}, /*keepdim=*/true) * rounding;
}

void spell_cholesky(const Node& node) {
  if (is_one_block(node)) return cholesky_by_columns(node.label, node.outputs[0], node.inputs[0]);
  cholesky_by_blocks(node.label, node.outputs[0], node.inputs[0]);
}

void spell_lu(const Node& node) {
  const LuFactors result{node.outputs[0], node.outputs[1]};
  if (is_one_block(node)) return lu_by_columns(node.label, result, node.inputs[0]);
  lu_by_halves(node.label, result, node.inputs[0]);
}

void spell_solve_triangular(const Node& node, const tenon_solve_triangular_params& triangle) {
  const Tensor& a = node.inputs[0];
  const Tensor& b = node.inputs[1];
  if (is_one_block(node)) return substitute_by_rows(node.label, node.outputs[0], a, b, triangle);
  substitute_by_halves(node.label, node.outputs[0], a, b, triangle);
}

}  // namespace tenon::core
