#include "core/ops/convolution.hpp"

#include <algorithm>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/join.hpp"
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

Tensor convolve(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const Window& window, int64_t groups) {
  const Size channels = weight.size(0);
  require_floating(op, x);
  require_same_type(op, x, weight);
  require_same_type(op, x, bias);
  check_bias(op, bias, channels);
  const Shape space = window.slide_over(op, x, false);
  Tensor result = empty(Shape{x.size(0), channels} + space, x.dtype, x.device());
  if (x.size(1) == 0) {
    bias.defined() ? copy(move_dim(result, 1, -1), bias) : fill(result, 0);
    return result;
  }
  dispatch({std::string(op),
            tenon_convolution_params{.window = window.for_backend(), .groups = groups},
            {with_two_space_dims(x), with_two_space_dims(weight), bias, {}},
            {with_two_space_dims(result)}});
  return result;
}

// `x` with stride - 1 zeros between its elements along each dimension of space.
Tensor spread_out(const Tensor& x, const Dims& stride) {
  if (stride.product() == 1) return x;
  Shape shape = x.shape;
  for (int dim = 0; dim < stride.size(); ++dim) {
    check_shape("conv_transpose", {shape[2 + dim], stride[dim]});
    shape[2 + dim] = (shape[2 + dim] - 1) * stride[dim] + 1;
  }
  Tensor result = full(shape, 0, x.dtype, x.device());
  Tensor places = result;
  for (int dim = 0; dim < stride.size(); ++dim)
    places = slice(places, 2 + dim, 0, shape[2 + dim], stride[dim]);
  copy(places, x);
  return result;
}

// weight[C, O / groups, window...] as the mirrored weight[O, C / groups, window...].
Tensor mirrored(const Tensor& weight, int64_t groups) {
  const Shape window = weight.shape.slice(2);
  const Size inputs = weight.size(0) / groups;
  const Tensor grouped = view(weight, Shape{groups, inputs, weight.size(1)} + window);
  const Tensor flipped = flip(transpose(grouped, 1, 2), Dims::iota(grouped.rank()).slice(3));
  return view(flipped, Shape{groups * weight.size(1), inputs} + window);
}

// Whether every output of a transposed convolution takes equally many taps, and fewer than all.
bool has_equal_phases(const Window& window) {
  for (int dim = 0; dim < window.size.size(); ++dim) {
    if (window.dilation[dim] != 1 || window.size[dim] % window.stride[dim] != 0) return false;
  }
  return window.stride.product() > 1;
}

// weight[C, O, window...] as the mirrored weight[phases... * O, C, window / stride...].
Tensor split_into_phases(const Tensor& weight, const Dims& stride) {
  Shape shape = weight.shape.slice(0, 2);
  Dims phase_dims;
  Dims tap_dims;
  for (int dim = 0; dim < stride.size(); ++dim) {
    tap_dims.push_back(shape.size());
    phase_dims.push_back(shape.size() + 1);
    shape = shape + Shape{weight.shape[2 + dim] / stride[dim], stride[dim]};
  }
  const Tensor phases =
      permute(flip(view(weight, shape), tap_dims), phase_dims + Dims{1, 0} + tap_dims);
  return flatten(phases, 0, stride.size());
}

// y[N, phases... * O, space...] as [N, O, space * phases...], with its channels last in memory.
Tensor interleave_phases(const Tensor& y, const Dims& stride) {
  const int space_rank = stride.size();
  const Size channels = y.size(1) / stride.product();
  Dims order{0};
  Shape joined{y.size(0)};
  for (int dim = 0; dim < space_rank; ++dim) {
    order = order + Dims{2 + space_rank + dim, 1 + dim};
    joined.push_back(y.shape[2 + dim] * stride[dim]);
  }
  const Tensor split = view(y, Shape{y.size(0)} + stride + Shape{channels} + y.shape.slice(2));
  return move_dim(reshape(permute(split, order + Dims{1 + space_rank}), joined + Shape{channels}),
                  -1, 1);
}

// The polyphase form: the outputs at each remainder of the stride are a plain convolution of x with
// some of the taps, so no work is spent on the zeros of a spread-out input.
Tensor convolve_by_phases(std::string_view op, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, const Window& asked, const Dims& output_padding) {
  const int space_rank = asked.size.size();
  check_bias(op, bias, weight.size(1));
  Window window = asked;
  Shape space;
  for (int dim = 0; dim < space_rank; ++dim) {
    const int64_t stride = asked.stride[dim];
    const int64_t overhang = output_padding[dim] - asked.pad_after[dim];
    space.push_back((x.shape[2 + dim] - 1) * stride + asked.size[dim] - asked.pad_before[dim] +
                    overhang);
    if (space.back() < 1) reject(op, "the padding leaves no output of ", x.shape);
    window.size[dim] /= stride;
    window.stride[dim] = 1;
    window.pad_before[dim] = window.size[dim] - 1;
    window.pad_after[dim] =
        window.size[dim] - 1 + ceil_div(std::max<int64_t>(overhang, 0), stride).fixed();
  }
  const Tensor biases = bias.defined() ? tile(bias, {asked.stride.product()}) : bias;
  Tensor y = interleave_phases(
      convolve(op, x, split_into_phases(weight, asked.stride), biases, window, 1), asked.stride);
  for (int dim = 0; dim < space_rank; ++dim)
    y = narrow(y, 2 + dim, asked.pad_before[dim], space[dim]);
  return clone(y);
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
  const Window asked(op, space_rank, fixed(weight.shape.slice(2)), options);
  const Dims extra = per_space_dim(op, "output padding", output_padding, space_rank, 0, 0);

  if (groups == 1 && has_equal_phases(asked))
    return convolve_by_phases(op, x, weight, bias, asked, extra);

  // Otherwise it is a plain convolution over the spread-out input, whose padding is what `asked`
  // leaves.
  Window window = asked;
  for (int dim = 0; dim < space_rank; ++dim) {
    window.stride[dim] = 1;
    window.pad_before[dim] = asked.reach(dim) - 1 - asked.pad_before[dim];
    window.pad_after[dim] = asked.reach(dim) - 1 - asked.pad_after[dim] + extra[dim];
  }
  const Tensor input = spread_out(x, asked.stride);
  const Shape space = window.slide_over(op, input, false);

  // Backends take no negative padding, so that is cropped from the output instead.
  Dims starts = Dims::filled(space_rank, 0);
  for (int dim = 0; dim < space_rank; ++dim) {
    starts[dim] = std::max<int64_t>(-window.pad_before[dim], 0);
    window.pad_before[dim] += starts[dim];
    window.pad_after[dim] = std::max<int64_t>(window.pad_after[dim], 0);
  }
  const Tensor whole = convolve(op, input, mirrored(weight, groups), bias, window, groups);
  Tensor result = whole;
  for (int dim = 0; dim < space_rank; ++dim)
    result = narrow(result, 2 + dim, starts[dim], space[dim]);
  return result.shape == whole.shape ? whole : clone(result);
}

}  // namespace tenon::core
