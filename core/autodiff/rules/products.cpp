// The derivatives of matrix products, and of the sliding windows of convolutions and pools.
#include <algorithm>
#include <utility>

#include "core/autodiff/rules.hpp"
#include "core/ops/convolution.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/pool.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

// Gives the bias and the residual theirs, and returns the cotangent in the type of the factors.
Tensor pull_back_addends(Backward& step) {
  const Tensor& cotangent = step.cotangent();
  if (step.wanted[kBias]) {
    Dims others = Dims::iota(cotangent.rank());
    others.erase(step.node.channel_dim());
    step.gradients[kBias] = reduce(TENON_REDUCE_SUM, cotangent, others, /*keepdim=*/false);
  }
  step.gradients[kResidual] = cotangent;
  return to(cotangent, step.input(kLeft).dtype);
}

// The product a b, laid out like `factor`, so that the gradient of a transposed weight needs no
// copy. A column is computed as a row, which leaves the other factor the way round that it was.
Tensor product_like(const Tensor& factor, const Tensor& a, const Tensor& b) {
  const int rows = factor.rank() - 2;
  const bool is_transposed = factor.strides[rows] == 1 && factor.strides[rows + 1] > 1;
  if (!is_transposed && factor.size(-1) != 1) return matmul(a, b);
  return transpose(matmul(transpose(b, -1, -2), transpose(a, -1, -2)), -1, -2);
}

// The transpose of a convolution over x: spreads each element of `values` over its window.
Tensor spread_over_windows(const Tensor& values, const Tensor& weight, const Window& window,
                           int64_t groups, const Tensor& x) {
  Dims cropped;
  Dims unreached;
  for (int dim = 0; dim < window.size.size(); ++dim) {
    const Size end = (values.size(2 + dim) - 1) * window.stride[dim] + window.reach(dim);
    const int64_t excess = (end - window.pad_before[dim] - x.size(2 + dim)).fixed();
    cropped.push_back(std::max<int64_t>(excess, 0));
    unreached.push_back(std::max<int64_t>(-excess, 0));
  }
  const WindowOptions options{window.stride, window.pad_before + cropped, window.dilation};
  return conv_transpose(values, weight, {}, options, unreached, groups);
}

// Multiplies the cotangent by the unfolded input, a few images at a time to bound its size.
Tensor weight_gradient(const Tensor& x, const Tensor& cotangent, const Window& window,
                       int64_t groups) {
  constexpr int64_t kMostUnfoldedElements = 1 << 22;
  const Shape positions = cotangent.shape.slice(2);
  const Size pixels = positions.product();
  const Size taps = window.size.product();
  const Size images = std::max<Size>(kMostUnfoldedElements / (x.size(1) * pixels * taps), 1);
  Tensor total;
  for (Size first = 0; first < x.size(0); first += images) {
    const Tensor patches = unfold(slice(x, 0, first, first + images), window, positions, 0);
    const Size count = patches.size(0);
    const Tensor right =
        permute(reshape(patches, {count, groups, -1, pixels, taps}), {1, 0, 3, 2, 4});
    const Tensor left =
        permute(reshape(slice(cotangent, 0, first, first + images), {count, groups, -1, pixels}),
                {1, 2, 0, 3});
    const Tensor term = matmul(flatten(left, 2), reshape(right, {groups, count * pixels, -1}));
    total = total.defined() ? total + term : to(term, widened(term.dtype));
  }
  return total;
}

Tensor max_pool_gradient(const Backward& step) {
  const Tensor& x = step.input();
  const Tensor places = empty(step.output().shape, TENON_INT64, x.device());
  const tenon_pool_params finding{step.params<tenon_pool_params>().window, TENON_POOL_ARGMAX};
  dispatch({step.node.label, finding, {x}, {places}});
  // A window that holds only padding has the place -1.
  const Tensor values = where(apply(TENON_FN_GE, {places, 0}), step.cotangent(), 0);
  Tensor gradient = full(x.shape, 0, x.dtype, x.device());
  scatter(flatten(gradient, 2), 2, flatten(places, 2), flatten(values, 2), TENON_COMBINE_SUM);
  return gradient;
}

// What an average divides by at each position: [1, 1, positions...].
Tensor count_taps(const Backward& step, Window window) {
  Shape space = step.input().shape.slice(2);
  if (step.params<tenon_pool_params>().mode == TENON_POOL_AVERAGE_PADDED) {
    for (int dim = 0; dim < space.size(); ++dim)
      space[dim] += std::exchange(window.pad_before[dim], 0) + window.pad_after[dim];
  }
  const Tensor ones = full(Shape{1, 1} + space, 1, TENON_INT64, step.node.device());
  const Tensor taps = unfold(ones, window, step.output().shape.slice(2), 0);
  return reduce(TENON_REDUCE_SUM, taps, {-1}, /*keepdim=*/false);
}

Tensor average_pool_gradient(const Backward& step) {
  const Tensor& x = step.input();
  const Window window =
      Window::of_node(step.node.label, step.params<tenon_pool_params>().window, x);
  const Tensor shares = step.cotangent() / count_taps(step, window);
  const Tensor ones = full(Shape{x.size(1), 1} + window.size, 1, shares.dtype, x.device());
  return spread_over_windows(shares, ones, window, x.size(1).fixed(), x);
}

}  // namespace

void pull_back_matmul(Backward& step) {
  const Tensor& a = step.input(kLeft);
  const Tensor& b = step.input(kRight);
  const Tensor cotangent = pull_back_addends(step);
  if (step.wanted[kLeft]) step.gradients[kLeft] = product_like(a, cotangent, transpose(b, -1, -2));
  if (step.wanted[kRight])
    step.gradients[kRight] = product_like(b, transpose(a, -1, -2), cotangent);
}

void pull_back_convolution(Backward& step) {
  const auto& params = step.params<tenon_convolution_params>();
  const Tensor& x = step.input(kLeft);
  const Tensor& weight = step.input(kRight);
  const Window window = Window::of_node(step.node.label, params.window, x);
  const Tensor cotangent = pull_back_addends(step);
  if (step.wanted[kLeft]) {
    step.gradients[kLeft] = spread_over_windows(cotangent, weight, window, params.groups, x);
  }
  if (step.wanted[kRight]) {
    step.gradients[kRight] =
        reshape(weight_gradient(x, cotangent, window, params.groups), weight.shape);
  }
}

void pull_back_pool(Backward& step) {
  const bool is_maximum = step.params<tenon_pool_params>().mode == TENON_POOL_MAX;
  step.gradients[0] = is_maximum ? max_pool_gradient(step) : average_pool_gradient(step);
}

}  // namespace tenon::core::autodiff
