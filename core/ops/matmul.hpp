// Matrix products.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// As NumPy's: vectors, matrices and broadcast batches of them, both of one type.
Tensor matmul(const Tensor& a, const Tensor& b);

// x times the transpose of weight[out, in], plus bias[out] if that is defined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

// Requires that the inner sizes agree.
void check_matmul_shapes(std::string_view op, const Tensor& a, const Tensor& b);

}  // namespace tenon::core
