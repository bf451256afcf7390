// What the tests of convolutions and of group normalisation share.
#pragma once

#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/support/number.hpp"

namespace tenon::test {

inline constexpr DType kImageTypes[] = {DType::float16, DType::bfloat16, DType::float32};

// In row-major order.
inline std::vector<double> doubles_of(const Tensor& x) {
  return x.cpu().to(DType::float64).contiguous().to_vector<double>();
}

// A copy of [N, C, space...] whose channels are last in memory, and start `offset` elements into
// pixels that are `pitch` apart. The gaps hold NaN.
inline Tensor as_channel_slice(const Tensor& x, std::int64_t offset, std::int64_t pitch) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + 1);
  shape.push_back(pitch);
  std::vector<std::int64_t> order{0, std::ssize(shape) - 1};
  for (std::int64_t dim = 1; dim + 1 < std::ssize(shape); ++dim) {
    order.push_back(dim);
  }
  const Tensor whole = full(shape, kNan, {x.dtype(), x.device()}).permute(order);
  return whole.narrow(1, offset, x.size(1)).copy_from(x);
}

inline Tensor with_channels_last(const Tensor& x) {
  return as_channel_slice(x, 0, x.size(1));
}

// Each element is within `slack` of the wanted one, beside the rounding to its type. Those that are
// not finite must be the same.
inline testing::AssertionResult is_within(const Tensor& actual, const std::vector<double>& wanted,
                                          double slack) {
  const std::vector<double> values = doubles_of(actual);
  if (values.size() != wanted.size()) return testing::AssertionFailure() << "the sizes differ";
  const double rounding = epsilon(actual.dtype()) / 2;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const double goal = wanted[i];
    if (value == goal || (std::isnan(value) && std::isnan(goal))) continue;
    if (std::isfinite(goal) && std::abs(value - goal) <= slack + rounding * std::abs(goal))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << to_string(actual.dtype()) << to_string(actual.shape())
           << " is " << value << ", not " << goal;
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
