#include "core/ops/numerical/linalg.hpp"

#include <tenon/c/linalg.h>

#include "core/capi/support.hpp"

using namespace tenon::core;

tenon_status tenon_cholesky(const tenon_tensor* a, int32_t upper, tenon_tensor** result) {
  return produce_handle(result, [&] { return cholesky(from_c(a), upper != 0); });
}

tenon_status tenon_cholesky_ex(const tenon_tensor* a, int32_t upper, tenon_tensor** factor,
                               tenon_tensor** info) {
  return produce_pair(factor, info, [&] { return cholesky_ex(from_c(a), upper != 0); });
}

tenon_status tenon_cholesky_solve(const tenon_tensor* b, const tenon_tensor* factor, int32_t upper,
                                  tenon_tensor** result) {
  return produce_handle(result,
                        [&] { return cholesky_solve(from_c(b), from_c(factor), upper != 0); });
}

tenon_status tenon_solve_triangular(const tenon_tensor* a, const tenon_tensor* b, int32_t upper,
                                    int32_t left, int32_t unitriangular, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return solve_triangular(from_c(a), from_c(b), upper != 0, left != 0, unitriangular != 0);
  });
}

tenon_status tenon_solve(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result) {
  return produce_handle(result, [&] { return solve(from_c(a), from_c(b)); });
}

tenon_status tenon_inv(const tenon_tensor* a, tenon_tensor** result) {
  return produce_handle(result, [&] { return inv(from_c(a)); });
}

tenon_status tenon_det(const tenon_tensor* a, tenon_tensor** result) {
  return produce_handle(result, [&] { return det(from_c(a)); });
}

tenon_status tenon_slogdet(const tenon_tensor* a, tenon_tensor** sign, tenon_tensor** logabsdet) {
  return produce_pair(sign, logabsdet, [&] { return slogdet(from_c(a)); });
}
