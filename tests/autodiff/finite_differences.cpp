#include "tests/autodiff/finite_differences.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/support/inputs.hpp"

namespace tenon::test {
namespace {

// A central difference errs by about the step squared, and by 1e-16 over the step.
constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-7;

Tensor random_like(const Tensor& x, Inputs& inputs) {
  return to_tensor(inputs.uniform(DType::float64, x.shape()), x.device());
}

double largest(const Tensor& x) {
  return x.numel() == 0 ? 0 : abs(x).max().item<double>();
}

Tensor central_difference(const Differentiable& function, const Tensors& x, std::size_t index,
                          const Tensor& direction) {
  const auto value_at = [&](double distance) {
    Tensors moved;
    for (const Tensor& input : x)
      moved.push_back(input.clone());  // The function may write to its arguments.
    moved[index] += distance * direction;
    return function(moved);
  };
  return (value_at(kStep) - value_at(-kStep)) / (2 * kStep);
}

// What both modes give for one cotangent and one direction.
struct Derivatives {
  Tensor value;
  Tensor gradient;
  Tensor tangent;
};

Derivatives differentiate(const Differentiable& function, const Tensors& x, std::size_t index,
                          const Tensor& direction, const Tensor& cotangent) {
  Tensors tangents(x.size());
  tangents[index] = direction;
  const auto [value, gradients] = vjp(function, x, cotangent);
  return {value, gradients[index], jvp(function, x, tangents).tangent};
}

// Empty if they agree. A NaN never does.
std::string disagreement(const char* what, const Tensor& actual, const Tensor& wanted,
                         double scale) {
  if (actual.shape() == wanted.shape() && largest(actual - wanted) <= kTolerance * scale) return {};
  return std::string(what) + " gives " + to_string(actual) + ", not " + to_string(wanted) + '\n';
}

std::string problems_with(const Derivatives& found, const Tensor& difference,
                          const Tensor& direction, const Tensor& cotangent) {
  const double scale = std::max({1.0, largest(found.value), largest(difference)});
  const double scale_of_sum = scale * std::sqrt(static_cast<double>(difference.numel()));
  return disagreement("jvp", found.tangent, difference, scale) +
         disagreement("vjp", (found.gradient * direction).sum(), (difference * cotangent).sum(),
                      scale_of_sum);
}

}  // namespace

testing::AssertionResult has_first_derivatives(const Differentiable& function, const Tensors& x) {
  Inputs inputs(1);
  for (std::size_t index = 0; index < x.size(); ++index) {
    const Tensor direction = random_like(x[index], inputs);
    const Tensor difference = central_difference(function, x, index, direction);
    const Tensor cotangent = random_like(difference, inputs);
    const auto compute = [&] { return differentiate(function, x, index, direction, cotangent); };

    std::string problems = problems_with(compute(), difference, direction, cotangent);
    if (!problems.empty()) {
      return testing::AssertionFailure() << "for input " << index << ", eagerly:\n" << problems;
    }
    Derivatives replayed;
    const Graph graph = capture(x[index].device(), [&] { replayed = compute(); });
    graph.replay();
    problems = problems_with(replayed, difference, direction, cotangent);
    if (!problems.empty()) {
      return testing::AssertionFailure() << "for input " << index << ", in a replay:\n"
                                         << problems << graph.plan();
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult has_derivatives(const Differentiable& function, const Tensors& x) {
  if (testing::AssertionResult first = has_first_derivatives(function, x); !first) return first;
  const auto gradient = [&](const Tensors& at) {
    // The sine makes the cotangent vary too, so that linear rules are differentiated as well.
    Tensors parts = grad([&](const Tensors& y) { return sin(function(y)).sum(); })(at);
    for (Tensor& part : parts)
      part = part.flatten();
    return cat(parts);
  };
  return has_first_derivatives(gradient, x) << "(in the second derivative)";
}

}  // namespace tenon::test
