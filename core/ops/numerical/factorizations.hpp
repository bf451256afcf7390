// The nodes of linear algebra, as <tenon/plugin/node.h> defines them. Each operand has one
// dimension of batch. Nothing here checks its arguments, or reports a matrix that is singular.
#pragma once

#include <string>

#include "core/node/node.hpp"

namespace tenon::core {

inline constexpr tenon_solve_triangular_params kLowerTriangle{.upper = 0, .unit_diagonal = 0};
inline constexpr tenon_solve_triangular_params kUpperTriangle{.upper = 1, .unit_diagonal = 0};
inline constexpr tenon_solve_triangular_params kUnitLowerTriangle{.upper = 0, .unit_diagonal = 1};

struct LuFactors {
  Tensor factors;  // U, and L below the diagonal.
  Tensor rows;     // Row i of L U is row rows[i] of the matrix.
};

Tensor factor_cholesky(const std::string& op, const Tensor& a);
LuFactors factor_lu(const std::string& op, const Tensor& a);
// The x for which a x = b, by forward or back substitution.
Tensor substitute(const std::string& op, const Tensor& a, const Tensor& b,
                  tenon_solve_triangular_params triangle);

// result[b, i, :] = x[b, rows[b, i], :].
Tensor permute_rows(const Tensor& x, const Tensor& rows);

// For each row of pivots[..., N], a constant [..., 1] that is a rounding error beside the smallest
// that is not zero. In the place of a zero pivot, it gives a regular matrix that is as good as
// equal.
Tensor negligible_pivot(const Tensor& pivots);

// A large matrix becomes products and blocks, and a block a few kernels for each column.
void spell_cholesky(const Node& node);
void spell_lu(const Node& node);
void spell_solve_triangular(const Node& node, const tenon_solve_triangular_params& triangle);

}  // namespace tenon::core
