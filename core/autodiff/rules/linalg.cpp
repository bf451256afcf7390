// The derivatives of the factorisations and of substitution, each by two more substitutions at
// most.
#include "core/autodiff/rules.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/numerical/factorizations.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

Tensor transposes(const Tensor& matrices) {
  return transpose(matrices, 1, 2);
}

// a^-T b, for that triangle of a.
Tensor solve_transposed(const Backward& step, const Tensor& a, const Tensor& b,
                        tenon_solve_triangular_params triangle) {
  return substitute(step.node.label, transposes(a), b, {!triangle.upper, triangle.unit_diagonal});
}

// With no pivot that is zero. The root of such a zero adds nothing, but makes the next derivative
// NaN, where it would otherwise be a rounding error divided by the new pivot.
Tensor regular_neighbour(const Tensor& factors) {
  const Tensor pivots = diagonal(factors, 0, 1, 2);
  Tensor result = clone(factors);
  copy(diagonal(result, 0, 1, 2),
       map("grad", {pivots, negligible_pivot(pivots)}, factors.dtype, [](Expressions in) {
         return choose(equal(in[0], 0), in[1] + compute(TENON_OP_SQRT, in[0]), in[0]);
       }));
  return result;
}

}  // namespace

// As in PyTorch the matrix is taken to be symmetric, and so is its gradient: L^-T S L^-1, where S
// is symmetric and has half the lower triangle of L^T dL.
void pull_back_cholesky(Backward& step) {
  const Tensor& l = step.output();
  const Tensor half = 0.5 * matmul(transposes(l), tril(step.cotangent(), 0));
  const Tensor symmetric = tril(half, 0) + transposes(tril(half, -1));
  const Tensor from_left = solve_transposed(step, l, symmetric, kLowerTriangle);
  step.gradients[0] = solve_transposed(step, l, transposes(from_left), kLowerTriangle);
}

// db = a^-T dx, and da is the part of -db x^T that was read.
void pull_back_solve_triangular(Backward& step) {
  const auto& triangle = step.params<tenon_solve_triangular_params>();
  step.gradients[1] = solve_transposed(step, step.input(), step.cotangent(), triangle);
  if (!step.wanted[0]) return;
  const Tensor whole = -1 * matmul(step.gradients[1], transposes(step.output()));
  const int64_t gap = triangle.unit_diagonal ? 1 : 0;
  step.gradients[0] = triangle.upper ? triu(whole, gap) : tril(whole, -gap);
}

// The gradient for the pivoted rows is L^-T M U^-T, where M has L^T dL below its diagonal and
// dU U^T elsewhere. Only square matrices are differentiated.
void pull_back_lu(Backward& step) {
  const Tensor factors = regular_neighbour(step.output(0));
  const Tensor& cotangent = step.cotangent();
  const Tensor lower = cotangent + matmul(transposes(tril(factors, -1)), cotangent);
  const Tensor upper = matmul(cotangent, transposes(triu(factors, 0)));
  const Tensor middle = tril(lower, -1) + triu(upper, 0);
  const Tensor from_left = solve_transposed(step, factors, middle, kUnitLowerTriangle);
  const Tensor pivoted =
      transposes(substitute(step.node.label, factors, transposes(from_left), kUpperTriangle));
  step.gradients[0] = permute_rows(pivoted, sort(step.output(1), 1, /*descending=*/false).indices);
}

}  // namespace tenon::core::autodiff
