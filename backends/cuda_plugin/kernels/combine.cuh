// Device helpers for the combiners of reductions, scans and scatters.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

template <class T>
__device__ T identity(tenon_combiner combiner) {
  const bool is_maximum = combiner == TENON_COMBINE_MAX || combiner == TENON_COMBINE_ARGMAX;
  const bool is_minimum = combiner == TENON_COMBINE_MIN || combiner == TENON_COMBINE_ARGMIN;
  if (is_maximum || is_minimum) return backend::cast<T>(is_maximum ? -INFINITY : INFINITY);
  return combiner == TENON_COMBINE_PRODUCT ? 1 : 0;
}

template <tenon_combiner kCombiner>
using Known = std::integral_constant<tenon_combiner, kCombiner>;

// Calls `use` with the combiner as a compile-time constant, which keeps the switch out of its
// loops. A mean counts as a sum.
template <class Use>
__device__ void with_value_combiner(tenon_combiner combiner, Use use) {
  switch (combiner) {
    case TENON_COMBINE_MAX: return use(Known<TENON_COMBINE_MAX>());
    case TENON_COMBINE_MIN: return use(Known<TENON_COMBINE_MIN>());
    case TENON_COMBINE_PRODUCT: return use(Known<TENON_COMBINE_PRODUCT>());
    default: return use(Known<TENON_COMBINE_SUM>());
  }
}

// Like with_value_combiner, for argmax and argmin.
template <class Use>
__device__ void with_position_combiner(tenon_combiner combiner, Use use) {
  if (combiner == TENON_COMBINE_ARGMAX) return use(Known<TENON_COMBINE_ARGMAX>());
  use(Known<TENON_COMBINE_ARGMIN>());
}

// Combines two floats. For argmax and argmin it gives the better value.
template <tenon_combiner kCombiner>
__device__ float combine_values(float a, float b) {
  if (kCombiner == TENON_COMBINE_MAX || kCombiner == TENON_COMBINE_ARGMAX) {
    return max_nan(a, b);
  }
  if (kCombiner == TENON_COMBINE_MIN || kCombiner == TENON_COMBINE_ARGMIN) {
    return -max_nan(-a, -b);
  }
  return backend::combine(kCombiner, a, b);
}

template <tenon_combiner kCombiner>
__device__ float combine_quad(const Quad<float>& quad) {
  return combine_values<kCombiner>(combine_values<kCombiner>(quad[0], quad[1]),
                                   combine_values<kCombiner>(quad[2], quad[3]));
}

// Whether a is strictly better than b for argmax or argmin. NaN beats all but itself.
template <class T>
__device__ bool beats(tenon_combiner combiner, T a, T b) {
  return !backend::is_nan(b) && !(combiner == TENON_COMBINE_ARGMAX ? a <= b : a >= b);
}

}  // namespace tenon::cuda
