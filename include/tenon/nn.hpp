// Layers of neural networks, as in torch.nn.functional. Pass {} for a bias, mask or normalisation
// weight that is left out.
#pragma once

#include <tenon/c/nn.h>
#include <tenon/factories.hpp>
#include <tenon/shape.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

namespace tenon {
namespace detail {

inline tenon_window_options window(const Dims& stride, const Dims& padding, const Dims& dilation) {
  return {to_c(stride), to_c(padding), to_c(dilation)};
}

}  // namespace detail

// x times the transpose of weight[out, in], plus bias[out].
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return detail::make(tenon_linear, x, weight, bias);
}

inline Tensor embedding(const Tensor& indices, const Tensor& weight) {
  return index_select(weight, 0, indices);
}

// int64[..., class_count].
inline Tensor one_hot(const Tensor& indices, Integer class_count) {
  Shape shape = indices.shape();
  shape.push_back(class_count);
  return scatter_into(zeros(shape, {DType::int64, indices.device()}), -1, indices.unsqueeze(-1), 1);
}

// x[N, C, space...], where N may be left out, and weight[O, C / groups, window...]. Sizes are one
// number, or one for each dimension of space; padding may also give all those before and then all
// those after.
inline Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const Dims& stride = 1, const Dims& padding = 0, const Dims& dilation = 1,
                     Integer groups = 1) {
  return detail::make(tenon_conv, 1, x, weight, bias, detail::window(stride, padding, dilation),
                      groups);
}
inline Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const Dims& stride = 1, const Dims& padding = 0, const Dims& dilation = 1,
                     Integer groups = 1) {
  return detail::make(tenon_conv, 2, x, weight, bias, detail::window(stride, padding, dilation),
                      groups);
}
inline Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const Dims& stride = 1, const Dims& padding = 0, const Dims& dilation = 1,
                     Integer groups = 1) {
  return detail::make(tenon_conv, 3, x, weight, bias, detail::window(stride, padding, dilation),
                      groups);
}

// weight[C, O / groups, window...].
inline Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const Dims& stride = 1, const Dims& padding = 0,
                               const Dims& output_padding = 0, Integer groups = 1,
                               const Dims& dilation = 1) {
  return detail::make(tenon_conv_transpose, 1, x, weight, bias,
                      detail::window(stride, padding, dilation), output_padding, groups);
}
inline Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const Dims& stride = 1, const Dims& padding = 0,
                               const Dims& output_padding = 0, Integer groups = 1,
                               const Dims& dilation = 1) {
  return detail::make(tenon_conv_transpose, 2, x, weight, bias,
                      detail::window(stride, padding, dilation), output_padding, groups);
}
inline Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                               const Dims& stride = 1, const Dims& padding = 0,
                               const Dims& output_padding = 0, Integer groups = 1,
                               const Dims& dilation = 1) {
  return detail::make(tenon_conv_transpose, 3, x, weight, bias,
                      detail::window(stride, padding, dilation), output_padding, groups);
}

// A pool's stride is its size by default.
inline Tensor max_pool1d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, const Dims& dilation = 1,
                         bool ceil_mode = false) {
  return detail::make(tenon_max_pool, 1, x, size, detail::window(stride, padding, dilation),
                      ceil_mode);
}
inline Tensor max_pool2d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, const Dims& dilation = 1,
                         bool ceil_mode = false) {
  return detail::make(tenon_max_pool, 2, x, size, detail::window(stride, padding, dilation),
                      ceil_mode);
}
inline Tensor max_pool3d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, const Dims& dilation = 1,
                         bool ceil_mode = false) {
  return detail::make(tenon_max_pool, 3, x, size, detail::window(stride, padding, dilation),
                      ceil_mode);
}

inline Tensor avg_pool1d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, bool ceil_mode = false,
                         bool count_include_pad = true) {
  return detail::make(tenon_avg_pool, 1, x, size, detail::window(stride, padding, {}), ceil_mode,
                      count_include_pad);
}
inline Tensor avg_pool2d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, bool ceil_mode = false,
                         bool count_include_pad = true) {
  return detail::make(tenon_avg_pool, 2, x, size, detail::window(stride, padding, {}), ceil_mode,
                      count_include_pad);
}
inline Tensor avg_pool3d(const Tensor& x, const Dims& size, const Dims& stride = {},
                         const Dims& padding = 0, bool ceil_mode = false,
                         bool count_include_pad = true) {
  return detail::make(tenon_avg_pool, 3, x, size, detail::window(stride, padding, {}), ceil_mode,
                      count_include_pad);
}

inline Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size) {
  return detail::make(tenon_adaptive_avg_pool, 1, x, output_size);
}
inline Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size) {
  return detail::make(tenon_adaptive_avg_pool, 2, x, output_size);
}
inline Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size) {
  return detail::make(tenon_adaptive_avg_pool, 3, x, output_size);
}

enum class Interpolation : tenon_interpolation {
  nearest = TENON_INTERPOLATE_NEAREST,
  linear = TENON_INTERPOLATE_LINEAR,
  cubic = TENON_INTERPOLATE_CUBIC,
};

// Resizes the space of x[N, C, space...].
inline Tensor interpolate(const Tensor& x, const Dims& size,
                          Interpolation mode = Interpolation::nearest, bool align_corners = false,
                          bool antialias = false) {
  return detail::make(tenon_interpolate, x, size, static_cast<tenon_interpolation>(mode),
                      align_corners, antialias);
}

inline Tensor softmax(const Tensor& x, Integer dim = -1) {
  return detail::make(tenon_softmax, x, dim);
}
inline Tensor log_softmax(const Tensor& x, Integer dim = -1) {
  return detail::make(tenon_log_softmax, x, dim);
}

// Over the last dimensions of `x`, whose sizes are `shape`.
inline Tensor layer_norm(const Tensor& x, const Dims& shape, const Tensor& weight = {},
                         const Tensor& bias = {}, double epsilon = 1e-5) {
  return detail::make(tenon_layer_norm, x, shape, weight, bias, epsilon);
}
// By default `epsilon` is that of float64 for float64, and otherwise that of float32.
inline Tensor rms_norm(const Tensor& x, const Dims& shape, const Tensor& weight = {},
                       std::optional<double> epsilon = {}) {
  const double of_type = x.dtype() == DType::float64 ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
  return detail::make(tenon_rms_norm, x, shape, weight, epsilon.value_or(of_type));
}

// x[N, C, ...], with statistics, weight and bias of shape [C].
inline Tensor group_norm(const Tensor& x, Integer groups, const Tensor& weight = {},
                         const Tensor& bias = {}, double epsilon = 1e-5) {
  return detail::make(tenon_group_norm, x, groups, weight, bias, epsilon);
}
inline Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                         const Tensor& weight = {}, const Tensor& bias = {},
                         double epsilon = 1e-5) {
  return detail::make(tenon_batch_norm, x, mean, variance, weight, bias, epsilon);
}

// query[..., H, L, D], key[..., G, S, D] and value[..., G, S, E], where G divides H. A bool mask
// keeps the scores where it is true; a floating one is added to them.
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value, const Tensor& mask = {},
                                           bool is_causal = false,
                                           std::optional<double> scale = {}) {
  return detail::make(tenon_scaled_dot_product_attention, query, key, value, mask, is_causal,
                      scale ? &*scale : nullptr);
}
// There is no dropout: PyTorch's probability in that place would be taken for `is_causal`.
template <class Real, class... Rest, std::enable_if_t<std::is_floating_point_v<Real>, int> = 0>
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& mask, Real dropout, Rest... rest) = delete;

}  // namespace tenon
