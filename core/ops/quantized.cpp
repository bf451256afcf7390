#include "core/ops/quantized.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "core/node/recording.hpp"
#include "core/ops/convolution.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/matmul.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

bool is_uniform(const Tensor& parameter) {
  return !parameter.defined() || parameter.numel() == 1;
}

// Whether it is one number, or a row of `count`.
bool suits_channels(const Tensor& parameter, Size count) {
  return is_uniform(parameter) || parameter.shape == Shape{count};
}

void check_integers(std::string_view op, DType dtype, const Tensor& zero_point) {
  if (!is_byte_integer(dtype)) reject(op, "8-bit integers are wanted, not ", dtype_name(dtype));
  if (zero_point.defined() && zero_point.dtype != dtype) {
    reject(op, "the zero point ", zero_point, " lacks the type of its integers, ",
           dtype_name(dtype));
  }
}

void check_types(std::string_view op, const Quantized& a, const Quantized& b,
                 const Rescaling& rescaling) {
  if (!is_floating(a.values.dtype)) {
    check_integers(op, a.values.dtype, a.zero_point);
  } else if (a.zero_point.defined()) {
    check_integers(op, a.zero_point.dtype, {});
  }
  check_integers(op, b.values.dtype, b.zero_point);
  if (rescaling.dtype != TENON_INT32 && rescaling.dtype != TENON_FLOAT32) {
    check_integers(op, rescaling.dtype, rescaling.zero_point);
  }
  if (rescaling.offset.defined() && rescaling.offset.dtype != TENON_INT32) {
    reject(op, "the bias must be int32, not ", rescaling.offset);
  }
}

bool fits_node(const Quantized& a, const Quantized& b, const Rescaling& rescaling, Size channels) {
  const auto suits = [&](const Tensor& parameter) { return suits_channels(parameter, channels); };
  return std::ranges::all_of(std::array{a.scale, a.zero_point}, is_uniform) &&
         std::ranges::all_of(std::array{rescaling.scale, rescaling.zero_point}, is_uniform) &&
         std::ranges::all_of(std::array{b.scale, b.zero_point}, suits) &&
         std::ranges::all_of(std::array{rescaling.offset, rescaling.bias}, suits);
}

Tensor as_float32(const Tensor& x) {
  return x.defined() ? to(x, TENON_FLOAT32) : x;
}

std::vector<Tensor> node_inputs(const Quantized& a, const Quantized& b, const Rescaling& rescaling,
                                Size channels) {
  const auto number = [](const Tensor& x) { return x.defined() ? reshape(x, {}) : x; };
  const auto row = [&](const Tensor& x) {
    return x.defined() ? expand(flatten(x), {channels}) : x;
  };
  std::vector<Tensor> inputs(kQuantizedInputCount);
  inputs[kLeft] = is_floating(a.values.dtype) ? as_float32(a.values) : a.values;
  inputs[kRight] = b.values;
  inputs[kBias] = row(as_float32(rescaling.bias));
  inputs[kRightScale] = row(as_float32(b.scale));
  inputs[kRightZero] = row(b.zero_point);
  inputs[kSumOffset] = row(rescaling.offset);
  inputs[kLeftScale] = number(as_float32(a.scale));
  inputs[kLeftZero] = number(a.zero_point);
  inputs[kResultScale] = number(as_float32(rescaling.scale));
  inputs[kResultZero] = number(rescaling.zero_point);
  return inputs;
}

// The rest of the file does the same in float products.

// The dimensions that parameters vary along.
struct ParameterDims {
  int of_left;  // In the left factor, and in the result.
  int of_right;
  int of_right_in_result;
};

constexpr ParameterDims kMatmulDims{-2, -1, -1};
constexpr ParameterDims kConvolutionDims{1, 0, 1};

// Gives the int32 sums of factors that are float32, and no larger than 255.
using ExactProduct = std::function<Tensor(const Tensor& a, const Tensor& b)>;

// Float32 holds a sum of 256 such products exactly.
Tensor exact_matmul(const Tensor& a, const Tensor& b) {
  constexpr int64_t kExactDepth = 256;
  const int inner = std::max(b.rank() - 2, 0);
  const auto part = [&](int64_t start) {
    const int64_t end = start + kExactDepth;
    return to(matmul(slice(a, -1, start, end), slice(b, inner, start, end)), TENON_INT32);
  };
  Tensor sums = part(0);
  for (int64_t start = kExactDepth; start < a.size(-1); start += kExactDepth)
    sums = sums + part(start);
  return sums;
}

// In float64, whose errors stay far below a half, however the kernel arranges its sums.
ExactProduct exact_conv(const WindowOptions& options, int64_t groups) {
  return [=](const Tensor& x, const Tensor& weight) {
    const Tensor sums = conv(to(x, TENON_FLOAT64), to(weight, TENON_FLOAT64), {}, options, groups);
    return to(to(apply(TENON_FN_ROUND, {sums}), TENON_INT64), TENON_INT32);
  };
}

Quantized as_integers(const Quantized& a, int dim) {
  if (!is_floating(a.values.dtype)) return a;
  const Tensor reals = as_float32(a.values);
  if (a.scale.defined()) {
    const Tensor scale = aligned_parameter(as_float32(a.scale), dim, reals.rank());
    const Tensor zero_point = aligned_parameter(a.zero_point, dim, reals.rank());
    return {quantize(reals, scale, zero_point, zero_point.dtype), a.scale, a.zero_point};
  }
  if (reals.numel() == 0) return {to(reals, TENON_UINT8)};
  Quantized dynamic = quantize_dynamically(reals);
  dynamic.scale = where(apply(TENON_FN_ISINF, {dynamic.scale}),
                        std::numeric_limits<float>::quiet_NaN(), dynamic.scale);
  return dynamic;
}

Tensor centred(const Quantized& x, int dim) {
  Tensor values = as_float32(x.values);
  if (!x.zero_point.defined()) return values;
  return values - aligned_parameter(as_float32(x.zero_point), dim, values.rank());
}

Tensor spell_product(const Quantized& given, const Quantized& b, const Rescaling& rescaling,
                     const Tensor& residual, ParameterDims dims, const ExactProduct& multiply) {
  const PrecisionScope precision(Precision::exact);
  const Quantized a = as_integers(given, dims.of_left);
  Tensor sums = multiply(centred(a, dims.of_left), centred(b, dims.of_right));
  const auto by_row = [&](const Tensor& x) {
    return aligned_parameter(x, dims.of_left, sums.rank());
  };
  const auto by_channel = [&](const Tensor& x) {
    return aligned_parameter(x, dims.of_right_in_result, sums.rank());
  };
  if (rescaling.offset.defined()) sums = sums + by_channel(rescaling.offset);
  if (rescaling.dtype == TENON_INT32) return sums;

  Tensor scale = by_channel(as_float32(b.scale));
  if (const Tensor left = by_row(as_float32(a.scale)); left.defined()) {
    scale = scale.defined() ? left * scale : left;
  }
  Tensor reals = dequantize({sums, scale});
  if (rescaling.bias.defined()) reals = reals + by_channel(as_float32(rescaling.bias));
  if (residual.defined()) reals = reals + residual;
  reals = activate(reals, rescaling.epilogue);
  if (rescaling.dtype == TENON_FLOAT32) return reals;
  return quantize(reals, by_row(as_float32(rescaling.scale)), by_row(rescaling.zero_point),
                  rescaling.dtype);
}

WindowOptions options_of(const tenon_window& window, int space_rank) {
  const auto list = [&](const auto& values) { return Dims(std::span(values, space_rank)); };
  return {list(window.stride), list(window.pad_before) + list(window.pad_after),
          list(window.dilation)};
}

}  // namespace

Tensor quantized_matmul(const Quantized& a, const Quantized& b, const Rescaling& rescaling) {
  constexpr std::string_view op = "quantized_matmul";
  check_types(op, a, b, rescaling);
  check_matmul_shapes(op, a.values, b.values);
  const Size depth = a.values.size(-1);
  const Size columns = b.values.size(-1);
  if (b.values.rank() != 2 || depth == 0 || !fits_node(a, b, rescaling, columns)) {
    return spell_product(a, b, rescaling, {}, kMatmulDims, exact_matmul);
  }

  const Shape rows = a.values.shape.slice(0, a.values.rank() - 1);
  Tensor result = empty(rows + Shape{columns}, rescaling.dtype, a.values.device());
  std::vector<Tensor> inputs = node_inputs(a, b, rescaling, columns);
  inputs[kLeft] = reshape(inputs[kLeft], {rows.product(), depth});
  dispatch({std::string(op),
            tenon_quantized_matmul_params{rescaling.epilogue},
            std::move(inputs),
            {view(result, {rows.product(), columns})}});
  return result;
}

Tensor quantized_conv(const Quantized& x, const Quantized& weight, const WindowOptions& options,
                      int64_t groups, const Rescaling& rescaling) {
  constexpr std::string_view op = "quantized_conv";
  check_types(op, x, weight, rescaling);
  const Window window = conv_window(op, x.values, weight.values, options, groups);
  const Size channels = weight.values.size(0);
  if (!fits_node(x, weight, rescaling, channels)) {
    reject(op, "the input and the output take one scale and one zero point, and the weight ",
           weight.values.shape, " and the bias one for each of ", channels, " channels");
  }
  if (x.values.numel() == 0) {
    return spell_product(x, weight, rescaling, {}, kConvolutionDims, exact_conv(options, groups));
  }

  const Shape shape = Shape{x.values.size(0), channels} + window.slide_over(op, x.values, false);
  Tensor result = empty(shape, rescaling.dtype, x.values.device());
  std::vector<Tensor> inputs = node_inputs(x, weight, rescaling, channels);
  inputs[kLeft] = with_two_space_dims(inputs[kLeft]);
  inputs[kRight] = with_two_space_dims(inputs[kRight]);
  dispatch({std::string(op),
            tenon_quantized_convolution_params{window.for_backend(), groups, rescaling.epilogue},
            std::move(inputs),
            {with_two_space_dims(result)}});
  return result;
}

void spell_quantized_product(const Node& node) {
  const std::vector<Tensor>& in = node.inputs;
  const Tensor& y = node.outputs.front();
  const Quantized a{in[kLeft], in[kLeftScale], in[kLeftZero]};
  const Quantized b{in[kRight], in[kRightScale], in[kRightZero]};
  const Rescaling rescaling{.dtype = y.dtype,
                            .offset = in[kSumOffset],
                            .bias = in[kBias],
                            .epilogue = *node.epilogue(),
                            .scale = in[kResultScale],
                            .zero_point = in[kResultZero]};
  if (const auto* params = node.as<tenon_quantized_convolution_params>()) {
    const ExactProduct multiply =
        exact_conv(options_of(params->window, y.rank() - 2), params->groups);
    copy(y, spell_product(a, b, rescaling, in[kResidual], kConvolutionDims, multiply));
  } else {
    copy(y, spell_product(a, b, rescaling, in[kResidual], kMatmulDims, exact_matmul));
  }
}

}  // namespace tenon::core
