#include "tests/quantized_kernels/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tenon::test {
namespace {

double value_at(const Numbers& values, std::int64_t index, double if_absent = 0) {
  return values.empty() ? if_absent : values[index % values.size()];
}

double activated(double x, const tenon_epilogue& epilogue) {
  switch (epilogue.activation) {
    case TENON_ACTIVATION_RELU: return std::max(x, 0.0);
    case TENON_ACTIVATION_CLAMP: return std::clamp(x, epilogue.low, epilogue.high);
    case TENON_ACTIVATION_GELU: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case TENON_ACTIVATION_GELU_TANH:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case TENON_ACTIVATION_SILU: return x / (1 + std::exp(-x));
    default: return x;
  }
}

// The input pixel under one tap of an output pixel's window, or -1 for padding.
std::int64_t pixel_under(const Geometry& geometry, std::int64_t output, std::int64_t tap) {
  std::int64_t pixel = 0;
  std::int64_t stride = 1;
  for (std::size_t d = geometry.space.size(); d > 0; --d) {
    const Extent& extent = geometry.space[d - 1];
    const std::int64_t position = output % extent.outputs() * extent.stride +
                                  tap % extent.taps * extent.dilation - extent.pad_before;
    if (position < 0 || position >= extent.inputs) return -1;
    pixel += position * stride;
    stride *= extent.inputs;
    output /= extent.outputs();
    tap /= extent.taps;
  }
  return pixel + output * stride;
}

void add_result(Reals& reals, double product, double size, double bias, double residual,
                const tenon_epilogue& epilogue) {
  reals.values.push_back(activated(product + bias + residual, epilogue));
  reals.sizes.push_back(size + std::abs(bias) + std::abs(residual));
}

}  // namespace

double quantized(double x, double scale, double zero, bool is_signed) {
  const double low = is_signed ? INT8_MIN : 0;
  const float quotient = static_cast<float>(x) / static_cast<float>(scale);
  return std::clamp(std::nearbyint(quotient) + zero, low, low + UINT8_MAX);
}

void quantize_activations(IntegerValues& values, bool is_signed) {
  if (values.a_scale.empty()) {
    const auto low = static_cast<float>(std::min(std::ranges::min(values.a), 0.0));
    const auto high = static_cast<float>(std::max(std::ranges::max(values.a), 0.0));
    values.a_scale = {high == low ? 1 : (high - low) / UINT8_MAX};
    values.a_zero = {quantized(-low, values.a_scale[0], 0, false)};
  }
  for (double& x : values.a) {
    x = quantized(x, values.a_scale[0], values.a_zero[0], is_signed);
  }
}

Numbers integer_sums(const IntegerValues& values, const Geometry& geometry) {
  std::int64_t outputs = geometry.batch;
  std::int64_t taps = 1;
  for (const Extent& extent : geometry.space) {
    outputs *= extent.outputs();
    taps *= extent.taps;
  }
  const std::int64_t channels = geometry.channels / geometry.groups;
  // In integers, which an emulator multiplies far faster than doubles.
  const std::vector<int> a(values.a.begin(), values.a.end());
  const std::vector<int> b(values.b.begin(), values.b.end());
  const auto a_zero = static_cast<int>(value_at(values.a_zero, 0));
  Numbers sums;
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t column = 0; column < geometry.columns; ++column) {
      const std::int64_t group = column / (geometry.columns / geometry.groups);
      const auto b_zero = static_cast<int>(value_at(values.b_zero, column));
      auto sum = static_cast<std::int64_t>(value_at(values.offset, column));
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t pixel = pixel_under(geometry, output, tap);
        for (std::int64_t c = 0; pixel >= 0 && c < channels; ++c) {
          sum += std::int64_t{a[pixel * geometry.channels + group * channels + c] - a_zero} *
                 (b[(column * taps + tap) * channels + c] - b_zero);
        }
      }
      sums.push_back(static_cast<std::int32_t>(sum));
    }
  }
  return sums;
}

Reals rescaled(const Numbers& sums, const IntegerValues& values, std::int64_t columns,
               const tenon_epilogue& epilogue) {
  Reals reals;
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
    const double product =
        sums[i] * value_at(values.a_scale, 0, 1) * value_at(values.b_scale, i % columns, 1);
    add_result(reals, product, std::abs(product), value_at(values.bias, i),
               value_at(values.residual, i), epilogue);
  }
  return reals;
}

BlockReals block_products(const BlockValues& values, std::int64_t depth, std::int64_t columns,
                          const tenon_block_matmul_params& params) {
  const std::int64_t blocks = (depth + params.block_size - 1) / params.block_size;
  Numbers weights;
  Numbers block_sizes(columns * blocks);  // The sum of the magnitudes of each block's weights.
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int64_t block = column * blocks + k / params.block_size;
      const std::int64_t bit = (column * blocks * params.block_size + k) * params.bits;
      const int code =
          static_cast<int>(values.codes[bit / 8]) >> bit % 8 & ((1 << params.bits) - 1);
      const double zero = value_at(values.zeros, block, 1 << (params.bits - 1));
      weights.push_back(value_at(values.levels, code, code - zero) * values.scales[block]);
      block_sizes[block] += std::abs(weights.back());
    }
  }

  BlockReals reals;
  for (std::int64_t row = 0; row < std::ssize(values.a) / depth; ++row) {
    const double* const x = &values.a[row * depth];
    Numbers half_steps(blocks);
    for (std::int64_t k = 0; k < depth; ++k) {
      double& half_step = half_steps[k / params.block_size];
      half_step = std::max(half_step, std::abs(x[k]) / INT8_MAX / 2);
    }
    for (std::int64_t column = 0; column < columns; ++column) {
      double sum = 0;
      double size = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        const double term = x[k] * weights[column * depth + k];
        sum += term;
        size += std::abs(term);
      }
      add_result(reals, sum, size, value_at(values.bias, column),
                 value_at(values.residual, row * columns + column), params.epilogue);
      reals.int8_errors.push_back(std::inner_product(half_steps.begin(), half_steps.end(),
                                                     &block_sizes[column * blocks], 0.0));
    }
  }
  return reals;
}

}  // namespace tenon::test
