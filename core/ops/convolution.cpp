#include "core/ops/convolution.hpp"

#include <string>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/conv_transpose.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

void check_weight(std::string_view op, const Tensor& x, const Tensor& weight, int64_t groups) {
  if (weight.rank() != x.rank()) {
    reject(op, "the weight ", weight.shape, " must have the rank of the input ", x.shape);
  }
  if (groups < 1 || weight.size(0) % groups != 0 || x.size(1) % groups != 0) {
    reject(op, "cannot split the input ", x.shape, " and the weight ", weight.shape, " into ",
           groups, " groups");
  }
}

void check_channels(std::string_view op, const Tensor& x, const Tensor& weight, Size expected) {
  if (x.size(1) == expected) return;
  reject(op, "the weight ", weight.shape, " takes ", expected, " channels, but the input ", x.shape,
         " has ", x.size(1));
}

void check_bias(std::string_view op, const Tensor& bias, Size channels) {
  if (bias.defined() && bias.shape != Shape{channels}) {
    reject(op, "the bias must be [", channels, "], not ", bias.shape);
  }
}

// The result of a convolution that has nothing to sum.
Tensor only_bias(const Shape& shape, const Tensor& x, const Tensor& bias) {
  Tensor result = empty(shape, x.dtype, x.device());
  bias.defined() ? copy(move_dim(result, 1, -1), bias) : fill(result, 0);
  return result;
}

Tensor convolve(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const Window& window, int64_t groups) {
  const Size channels = weight.size(0);
  require_floating(op, x);
  require_same_type(op, x, weight);
  require_same_type(op, x, bias);
  check_bias(op, bias, channels);
  const Shape space = window.slide_over(op, x, false);
  const Shape shape = Shape{x.size(0), channels} + space;
  if (x.size(1) == 0) return only_bias(shape, x, bias);
  Tensor result = empty(shape, x.dtype, x.device());
  dispatch({std::string(op),
            tenon_convolution_params{.window = window.for_backend(), .groups = groups},
            {with_two_space_dims(x), with_two_space_dims(weight), bias, {}},
            {with_two_space_dims(result)}});
  return result;
}

}  // namespace

Window conv_window(std::string_view op, const Tensor& x, const Tensor& weight,
                   const WindowOptions& options, int64_t groups) {
  const int space_rank = count_space_dims(op, x);
  check_weight(op, x, weight, groups);
  check_shape(op, {weight.size(1), groups});
  check_channels(op, x, weight, weight.size(1) * groups);
  return {op, space_rank, fixed(weight.shape.slice(2)), options};
}

Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const WindowOptions& options,
            int64_t groups) {
  return convolve("conv", x, weight, bias, conv_window("conv", x, weight, options, groups), groups);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const WindowOptions& options, const Dims& output_padding, int64_t groups) {
  constexpr std::string_view op = "conv_transpose";
  const int space_rank = space_rank_of(op, x);
  check_weight(op, x, weight, groups);
  check_channels(op, x, weight, weight.size(0));
  if (x.shape.slice(2).contains(0)) reject(op, "the input ", x.shape, " has no space");
  require_same_type(op, x, weight);
  require_same_type(op, x, bias);
  check_shape(op, {weight.size(1), groups});
  const TransposedConvolution convolution{
      .x = x,
      .weight = weight,
      .bias = bias,
      .window = {op, space_rank, fixed(weight.shape.slice(2)), options},
      .output_padding = per_space_dim(op, "output padding", output_padding, space_rank, 0, 0),
      .groups = groups};
  Shape shape{x.size(0), convolution.output_channels()};
  check_bias(op, bias, shape[1]);
  for (int dim = 0; dim < space_rank; ++dim) {
    check_shape(op, {x.size(2 + dim), convolution.window.stride[dim]});
    shape.push_back(convolution.outputs(dim));
    if (shape.back() < 1) reject(op, "the padding leaves no output of ", x.shape);
  }
  check_shape(op, shape);
  if (x.numel() == 0 || shape[1] == 0) return only_bias(shape, x, bias);
  return convolve_transposed(convolution);
}

}  // namespace tenon::core
