#include <tenon/c/nn.h>

#include "core/capi/support.hpp"
#include "core/ops/attention.hpp"
#include "core/ops/convolution.hpp"
#include "core/ops/images/pool.hpp"
#include "core/ops/images/resize.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/normalize.hpp"
#include "core/tensor/views.hpp"

using namespace tenon::core;

namespace {

WindowOptions options_from_c(const tenon_window_options& options) {
  return {from_c(options.stride), from_c(options.padding), from_c(options.dilation)};
}

// Applies `layer` to x[N, C, space...], or to x[C, space...] as a batch of one.
template <class Layer>
Tensor on_batch(std::string_view op, int32_t space_rank, const tenon_tensor* x,
                const Layer& layer) {
  const Tensor& input = from_c(x);
  if (input.rank() - 1 == space_rank) return select(layer(unsqueeze(input, 0)), 0, 0);
  if (input.rank() - 2 != space_rank) {
    reject(concat(op, space_rank, 'd'), "the input must be [batch, channels] and ", space_rank,
           " dimensions of space, not ", input.shape);
  }
  return layer(input);
}

// As PyTorch has them.
ResizeOptions interpolation_from_c(tenon_interpolation mode, bool align_corners, bool antialias) {
  if (mode < 0 || mode > TENON_INTERPOLATE_CUBIC) reject("interpolate", mode, " is not a mode");
  if (mode == TENON_INTERPOLATE_NEAREST) {
    if (align_corners || antialias) {
      reject("interpolate", "the nearest mode takes neither align_corners nor antialias");
    }
    return {.mode = "nearest", .coordinates = "pytorch_asymmetric"};
  }
  if (align_corners && antialias) reject("interpolate", "antialias cannot go with align_corners");
  return {.mode = mode == TENON_INTERPOLATE_LINEAR ? "linear" : "cubic",
          .coordinates = align_corners ? "align_corners" : "half_pixel",
          .cubic_a = antialias ? -0.5 : -0.75,
          .antialias = antialias,
          .skips_outside = antialias};
}

}  // namespace

tenon_status tenon_linear(const tenon_tensor* x, const tenon_tensor* weight,
                          const tenon_tensor* bias, tenon_tensor** result) {
  return produce_handle(result,
                        [&] { return linear(from_c(x), from_c(weight), optional_from_c(bias)); });
}

tenon_status tenon_conv(int32_t space_rank, const tenon_tensor* x, const tenon_tensor* weight,
                        const tenon_tensor* bias, tenon_window_options options, int64_t groups,
                        tenon_tensor** result) {
  return produce_handle(result, [&] {
    return on_batch("conv", space_rank, x, [&](const Tensor& batch) {
      return conv(batch, from_c(weight), optional_from_c(bias), options_from_c(options), groups);
    });
  });
}

tenon_status tenon_conv_transpose(int32_t space_rank, const tenon_tensor* x,
                                  const tenon_tensor* weight, const tenon_tensor* bias,
                                  tenon_window_options options, tenon_ints output_padding,
                                  int64_t groups, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return on_batch("conv_transpose", space_rank, x, [&](const Tensor& batch) {
      return conv_transpose(batch, from_c(weight), optional_from_c(bias), options_from_c(options),
                            from_c(output_padding), groups);
    });
  });
}

tenon_status tenon_max_pool(int32_t space_rank, const tenon_tensor* x, tenon_ints size,
                            tenon_window_options options, int32_t ceil_mode,
                            tenon_tensor** result) {
  return produce_handle(result, [&] {
    return on_batch("max_pool", space_rank, x, [&](const Tensor& batch) {
      return pool(TENON_POOL_MAX, batch, from_c(size), options_from_c(options), ceil_mode != 0);
    });
  });
}

tenon_status tenon_avg_pool(int32_t space_rank, const tenon_tensor* x, tenon_ints size,
                            tenon_window_options options, int32_t ceil_mode,
                            int32_t count_include_pad, tenon_tensor** result) {
  return produce_handle(result, [&] {
    const tenon_pool_mode mode = count_include_pad ? TENON_POOL_AVERAGE_PADDED : TENON_POOL_AVERAGE;
    return on_batch("avg_pool", space_rank, x, [&](const Tensor& batch) {
      return pool(mode, batch, from_c(size), options_from_c(options), ceil_mode != 0);
    });
  });
}

tenon_status tenon_adaptive_avg_pool(int32_t space_rank, const tenon_tensor* x,
                                     tenon_ints output_size, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return on_batch("adaptive_avg_pool", space_rank, x, [&](const Tensor& batch) {
      return adaptive_avg_pool(batch, from_c(output_size));
    });
  });
}

tenon_status tenon_interpolate(const tenon_tensor* x, tenon_ints size, tenon_interpolation mode,
                               int32_t align_corners, int32_t antialias, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return interpolate(from_c(x), from_c(size),
                       interpolation_from_c(mode, align_corners != 0, antialias != 0));
  });
}

tenon_status tenon_softmax(const tenon_tensor* x, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return softmax(from_c(x), dim); });
}

tenon_status tenon_log_softmax(const tenon_tensor* x, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return log_softmax(from_c(x), dim); });
}

tenon_status tenon_layer_norm(const tenon_tensor* x, tenon_ints shape, const tenon_tensor* weight,
                              const tenon_tensor* bias, double epsilon, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return layer_norm(from_c(x), from_c(shape), optional_from_c(weight), optional_from_c(bias),
                      epsilon);
  });
}

tenon_status tenon_rms_norm(const tenon_tensor* x, tenon_ints shape, const tenon_tensor* weight,
                            double epsilon, tenon_tensor** result) {
  return produce_handle(
      result, [&] { return rms_norm(from_c(x), from_c(shape), optional_from_c(weight), epsilon); });
}

tenon_status tenon_group_norm(const tenon_tensor* x, int64_t groups, const tenon_tensor* weight,
                              const tenon_tensor* bias, double epsilon, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return group_norm(from_c(x), groups, optional_from_c(weight), optional_from_c(bias), epsilon);
  });
}

tenon_status tenon_batch_norm(const tenon_tensor* x, const tenon_tensor* mean,
                              const tenon_tensor* variance, const tenon_tensor* weight,
                              const tenon_tensor* bias, double epsilon, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return batch_norm(from_c(x), from_c(mean), from_c(variance), optional_from_c(weight),
                      optional_from_c(bias), epsilon);
  });
}

tenon_status tenon_scaled_dot_product_attention(const tenon_tensor* query, const tenon_tensor* key,
                                                const tenon_tensor* value, const tenon_tensor* mask,
                                                int32_t is_causal, const double* scale,
                                                tenon_tensor** result) {
  return produce_handle(result, [&] {
    return attention(from_c(query), from_c(key), from_c(value), optional_from_c(mask),
                     is_causal != 0, scale ? std::optional(*scale) : std::nullopt);
  });
}
