// Checks derivatives against central differences.
#pragma once

#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <functional>
#include <vector>

namespace tenon::test {

using Tensors = std::vector<Tensor>;
using Differentiable = std::function<Tensor(const Tensors&)>;

// vjp and jvp, eagerly and replayed, along a random direction for each float64 input in turn.
testing::AssertionResult has_first_derivatives(const Differentiable& function, const Tensors& x);

// The same for the function and for its gradient.
testing::AssertionResult has_derivatives(const Differentiable& function, const Tensors& x);

}  // namespace tenon::test
