// Reductions, scans and sorting. In a list of dims, none means all.
#pragma once

#include <tenon/c/math.h>
#include <tenon/plugin/node.h>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

Tensor reduce(tenon_reduction reduction, const Tensor& x, const Dims& dims, bool keepdim);
Tensor var(const Tensor& x, const Dims& dims, double correction, bool keepdim);
Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim);

// Inclusive. Sums and products of bools and integers have 64 bits.
Tensor scan(tenon_combiner combiner, const Tensor& x, int64_t dim);

struct Sorted {
  Tensor values;
  Tensor indices;
};

Sorted sort(const Tensor& x, int64_t dim, bool descending);
Sorted topk(const Tensor& x, Size k, int64_t dim, bool largest);

}  // namespace tenon::core
