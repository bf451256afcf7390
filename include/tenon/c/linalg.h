/* Factorisations and linear systems. Part of <tenon/tenon.h>.
 *
 * `a` is a square matrix of float32 or float64, or a batch [..., N, N] of them. Right-hand sides
 * have its type, and their batch is broadcast with its own. A matrix that is singular or not
 * positive definite gives TENON_ERROR_INVALID_ARGUMENT: at once on the CPU, and at the next wait
 * elsewhere. Singular means that a pivot is exactly zero. */
#ifndef TENON_C_LINALG_H
#define TENON_C_LINALG_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The lower triangular L for which a = L L^T, read from the lower triangle of `a` alone. With
 * `upper`, its transpose, read from the upper triangle. */
TENON_API tenon_status tenon_cholesky(const tenon_tensor* a, int32_t upper, tenon_tensor** result);

/* The same, where a matrix that is not positive definite is no error. Its factor then holds NaN,
 * and its int32 `info`, which is otherwise 0, is the order of the first leading minor at fault. */
TENON_API tenon_status tenon_cholesky_ex(const tenon_tensor* a, int32_t upper,
                                         tenon_tensor** factor, tenon_tensor** info);

/* The x for which a x = b, given the Cholesky factor of a. b is [..., N, K] or [N]. */
TENON_API tenon_status tenon_cholesky_solve(const tenon_tensor* b, const tenon_tensor* factor,
                                            int32_t upper, tenon_tensor** result);

/* The x for which a x = b or, without `left`, x a = b. b is a batch of matrices, or one vector.
 * The other triangle of `a` is not read, and with `unitriangular` its diagonal counts as ones. */
TENON_API tenon_status tenon_solve_triangular(const tenon_tensor* a, const tenon_tensor* b,
                                              int32_t upper, int32_t left, int32_t unitriangular,
                                              tenon_tensor** result);

/* The x for which a x = b, by LU with partial pivoting. b holds vectors if it is [N] or has the
 * shape of `a` without the last dimension, and is otherwise [..., N, K]. */
TENON_API tenon_status tenon_solve(const tenon_tensor* a, const tenon_tensor* b,
                                   tenon_tensor** result);
TENON_API tenon_status tenon_inv(const tenon_tensor* a, tenon_tensor** result);

/* A singular matrix is no error for these two. Its sign is 0, and its logarithm minus infinity. */
TENON_API tenon_status tenon_det(const tenon_tensor* a, tenon_tensor** result);
TENON_API tenon_status tenon_slogdet(const tenon_tensor* a, tenon_tensor** sign,
                                     tenon_tensor** logabsdet);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_LINALG_H */
