// Pairwise coupling: the probabilities of classes, from those of each pair of them.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// beats[row, i, j] is the probability of class i, given that it is i or j. Its diagonal is zero.
// The result is [rows, classes].
//
// This is the second method of Wu, Lin and Weng (2004), which minimises p'Qp over the p that sum to
// 1 by Gauss-Seidel sweeps. LIBSVM stops them about 1e-3 short of the minimum, so each row stops
// here by the same rule, to give the numbers that the model gave when it was trained.
Tensor couple_pairs(const Tensor& beats);

}  // namespace tenon::core::onnx
