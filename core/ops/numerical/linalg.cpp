#include "core/ops/numerical/linalg.hpp"

#include <string>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/numerical/assertion.hpp"
#include "core/ops/numerical/factorizations.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

void check_square(std::string_view op, const Tensor& a) {
  if (a.dtype != TENON_FLOAT32 && a.dtype != TENON_FLOAT64) {
    reject(op, "needs float32 or float64, not ", a);
  }
  if (a.rank() < 2 || a.size(-2) != a.size(-1)) reject(op, "needs square matrices, not ", a.shape);
}

Shape batch_shape(const Tensor& matrices) {
  return matrices.shape.slice(0, matrices.rank() - 2);
}

// The matrices broadcast to a batch, which becomes the one dimension that the nodes have for it.
Tensor as_stack(const Tensor& matrices, const Shape& batch) {
  const Shape sides{matrices.size(-2), matrices.size(-1)};
  return reshape(expand(matrices, batch + sides), Shape{batch.product()} + sides);
}

Tensor as_stack(const Tensor& matrices) {
  return as_stack(matrices, batch_shape(matrices));
}

Tensor transposed_if(bool condition, const Tensor& matrices) {
  return condition ? transpose(matrices, -2, -1) : matrices;
}

Tensor pivots_of(const Tensor& factors) {
  return diagonal(factors, 0, -2, -1);
}

// Reports the first matrix that has a pivot for which `comparison` with zero is false.
void assert_pivots(std::string_view op, const Tensor& factors, tenon_function comparison,
                   std::string_view fault) {
  const Tensor holds = apply(comparison, {pivots_of(factors), 0});
  const char* const matrix = factors.rank() > 2 ? "matrix # of the batch" : "the matrix";
  assert_all(reduce(TENON_REDUCE_ALL, holds, {-1}, false), concat(op, ": ", matrix, " is ", fault));
}

void assert_regular(std::string_view op, const Tensor& triangular) {
  assert_pivots(op, triangular, TENON_FN_NE, "singular");
}

// The right-hand sides of a x = b, or of x a = b, as a stack of matrices for the first form.
class RightSides {
 public:
  RightSides(std::string_view op, const Tensor& a, const Tensor& b, bool are_vectors,
             bool left = true)
      : are_vectors_(are_vectors), is_transposed_(!left && !are_vectors) {
    require_same_type(op, a, b);
    if (b.rank() == 0 || b.size(are_vectors || !left ? -1 : -2) != a.size(-1)) {
      reject(op, "the matrices ", a.shape, " do not fit the right-hand sides ", b.shape);
    }
    const Tensor columns = are_vectors ? unsqueeze(b, -1) : transposed_if(is_transposed_, b);
    batch_ = broadcast_shapes(op, batch_shape(a), batch_shape(columns));
    stack_ = as_stack(columns, batch_);
  }

  const Tensor& stack() const { return stack_; }
  // One of the matrices for each of the stack's.
  Tensor beside(const Tensor& matrices) const { return as_stack(matrices, batch_); }

  // A stack of solutions in the form that b had.
  Tensor unstack(const Tensor& x) const {
    const Tensor columns = view(x, batch_ + x.shape.slice(1));
    return are_vectors_ ? select(columns, -1, 0)
                        : contiguous(transposed_if(is_transposed_, columns));
  }

 private:
  bool are_vectors_;
  bool is_transposed_;
  Shape batch_;
  Tensor stack_;
};

Tensor lower_factor(const std::string& op, const Tensor& a, bool upper) {
  check_square(op, a);
  return view(factor_cholesky(op, as_stack(transposed_if(upper, a))), a.shape);
}

// With the batch dimensions of `a`.
LuFactors lu_of(const std::string& op, const Tensor& a) {
  const LuFactors stacked = factor_lu(op, as_stack(a));
  return {view(stacked.factors, a.shape), view(stacked.rows, a.shape.slice(0, a.rank() - 1))};
}

Tensor solve_by_lu(const std::string& op, const Tensor& a, const RightSides& b) {
  const LuFactors lu = lu_of(op, a);
  assert_regular(op, lu.factors);
  const Tensor factors = b.beside(lu.factors);
  const Tensor rows = select(b.beside(unsqueeze(lu.rows, -1)), 2, 0);
  const Tensor y = substitute(op, factors, permute_rows(b.stack(), rows), kUnitLowerTriangle);
  return b.unstack(substitute(op, factors, y, kUpperTriangle));
}

// 1 or -1, as the count of pairs of rows that are out of order is even or odd.
Tensor permutation_sign(const Tensor& rows, DType dtype) {
  const Tensor places = iota(rows.size(-1), rows.device());
  const Tensor signs = map(
      "det", {unsqueeze(places, 1), places, unsqueeze(rows, -1), unsqueeze(rows, -2)}, dtype,
      [](Expressions in) { return 1 - 2 * cast((in[0] < in[1]) & (in[2] > in[3]), TENON_INT64); });
  return reduce(TENON_REDUCE_PROD, signs, {-2, -1}, false);
}

}  // namespace

Tensor cholesky(const Tensor& a, bool upper) {
  const Tensor l = lower_factor("cholesky", a, upper);
  assert_pivots("cholesky", l, TENON_FN_GT, "not positive definite");
  return contiguous(transposed_if(upper, l));
}

std::pair<Tensor, Tensor> cholesky_ex(const Tensor& a, bool upper) {
  const Tensor l = lower_factor("cholesky_ex", a, upper);
  const Tensor good = reduce(TENON_REDUCE_SUM, apply(TENON_FN_GT, {pivots_of(l), 0}), {-1}, false);
  const Tensor info = map("cholesky_ex", {good}, TENON_INT32, [&](Expressions in) {
    return choose(in[0] < in[0].constant(a.size(-1).fixed()), in[0] + 1, in[0].constant(0));
  });
  return {contiguous(transposed_if(upper, l)), info};
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const std::string op = "cholesky_solve";
  check_square(op, factor);
  const RightSides sides(op, factor, b, b.rank() == 1);
  assert_regular(op, factor);
  const Tensor l = sides.beside(transposed_if(upper, factor));
  const Tensor y = substitute(op, l, sides.stack(), kLowerTriangle);
  return sides.unstack(substitute(op, transpose(l, 1, 2), y, kUpperTriangle));
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left,
                        bool unitriangular) {
  const std::string op = "solve_triangular";
  check_square(op, a);
  const RightSides sides(op, a, b, b.rank() == 1, left);
  if (!unitriangular) assert_regular(op, a);
  // x a = b is a^T x^T = b^T.
  const Tensor matrices = sides.beside(transposed_if(!left, a));
  return sides.unstack(substitute(op, matrices, sides.stack(), {upper == left, unitriangular}));
}

Tensor solve(const Tensor& a, const Tensor& b) {
  check_square("solve", a);
  const bool are_vectors = b.rank() == 1 || b.shape == a.shape.slice(0, a.rank() - 1);
  return solve_by_lu("solve", a, RightSides("solve", a, b, are_vectors));
}

Tensor inv(const Tensor& a) {
  check_square("inv", a);
  const int64_t size = a.size(-1).fixed();
  const Tensor identity = eye(size, size, a.dtype, a.device());
  return solve_by_lu("inv", a, RightSides("inv", a, identity, /*are_vectors=*/false));
}

Tensor det(const Tensor& a) {
  check_square("det", a);
  const LuFactors lu = lu_of("det", a);
  const Tensor pivots = pivots_of(lu.factors);
  if (pivots.numel() == 0) return full(batch_shape(a), 1, a.dtype, a.device());

  // LU has no derivative at a singular matrix, so that takes the gradient of the regular neighbour
  // at which pull_back_lu works too.
  const Tensor is_zero = apply(TENON_FN_EQ, {pivots, 0});
  const Tensor regular = pivots + where(is_zero, negligible_pivot(pivots), 0);
  const Tensor product =
      reduce(TENON_REDUCE_PROD, regular, {-1}, false) * permutation_sign(lu.rows, a.dtype);
  const Tensor is_singular = reduce(TENON_REDUCE_ANY, is_zero, {-1}, false);
  return map("det", {product, stop_gradient(product), is_singular}, a.dtype, [](Expressions in) {
    const Expression overflowed = equal(compute(TENON_OP_ABS, in[1]), kInfinity);
    return choose(in[2], choose(overflowed, in[0].constant(0), in[0] - in[1]), in[0]);
  });
}

std::pair<Tensor, Tensor> slogdet(const Tensor& a) {
  check_square("slogdet", a);
  const LuFactors lu = lu_of("slogdet", a);
  const Tensor pivots = pivots_of(lu.factors);
  const Tensor sign = reduce(TENON_REDUCE_PROD, apply(TENON_FN_SIGN, {pivots}), {-1}, false);
  const Tensor logarithms = apply(TENON_FN_LOG, {apply(TENON_FN_ABS, {pivots})});
  return {sign * permutation_sign(lu.rows, a.dtype),
          reduce(TENON_REDUCE_SUM, logarithms, {-1}, false)};
}

}  // namespace tenon::core
