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

Tensor convolve(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const Window& window, int64_t groups) {
  const Size channels = weight.size(0);
  require_floating(op, x);
  require_same_type(op, x, weight);
  require_same_type(op, x, bias);
  if (bias.defined() && bias.shape != Shape{channels}) {
    reject(op, "the bias must be [", channels, "], not ", bias.shape);
  }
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

  // It is a plain convolution over the spread-out input, whose padding is what `asked` leaves.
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
