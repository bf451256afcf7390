// Softmax and the normalisations. Weights and biases may be undefined.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// The inputs of a group normalisation's node, after x.
enum GroupInput { kGroupWeight = 1, kGroupBias, kGroupScale, kGroupShift, kGroupInputCount };

Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

// Over the last dimensions of `x`, whose sizes are `shape`, as are those of weight and bias.
Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon);
Tensor rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight, double epsilon);

// x[N, C, ...], with statistics, weight and bias of shape [C].
Tensor group_norm(const Tensor& x, Size groups, const Tensor& weight, const Tensor& bias,
                  double epsilon);
Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                  const Tensor& bias, double epsilon);

}  // namespace tenon::core
