// What the kernels of 8-bit products share: windows and the epilogue.
#pragma once

#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"
#include "backends/cuda_plugin/kernels/quantized/rounding.cuh"

namespace tenon::cuda {

inline constexpr uint32_t kEveryByte = 0x01010101;

template <class T>
__device__ T value_or(const Quads& values, int64_t column, T if_absent) {
  return values.data != nullptr ? element<T>(values, column * values.step) : if_absent;
}

// The window of one output pixel, by its first tap, which may lie in the padding.
class PixelWindow {
 public:
  PixelWindow() = default;
  // A pixel past the last has all of its window in the padding.
  __device__ PixelWindow(const IntegerParams& p, int pixel, int64_t channel_offset) {
    constexpr int kNowhere = INT32_MIN / 2;
    const Im2colImage& image = p.image;
    const auto [image_row, output_x] = image.width.outputs.divide(pixel);
    const auto [number, output_y] = image.height.outputs.divide(image_row);
    y_ = pixel < p.m ? output_y * image.height.stride - image.height.padding : kNowhere;
    x_ = output_x * image.width.stride - image.width.padding;
    corner_ = p.a + channel_offset + number * image.image_bytes + distance(image, y_, x_);
  }

  __device__ static int64_t distance(const Im2colImage& image, int down, int across) {
    return down * image.height.bytes + across * image.width.bytes;
  }

  __device__ bool is_inside(const Im2colImage& image, int down, int across) const {
    return static_cast<unsigned>(y_ + down) < image.height.size &&
           static_cast<unsigned>(x_ + across) < image.width.size;
  }

  __device__ const char* corner() const { return corner_; }

 private:
  const char* corner_;
  int y_, x_;
};

// Four bytes of what the padding holds.
__device__ inline uint32_t padding_word(const IntegerParams& p) {
  return p.has_padding ? value_or<std::uint8_t>(p.output.of_a.zero, 0) * kEveryByte : 0;
}

// All that the epilogue needs of one column.
struct alignas(kChunkBytes) ColumnTerms {
  uint32_t zero;    // Of the packed weights.
  uint32_t offset;  // With the part that a's zero point adds.
  float scale, bias;
};

// A column's operands. Making it only starts their loads, which can then overlap others.
class ColumnOperands {
 public:
  ColumnOperands() = default;
  __device__ ColumnOperands(const IntegerOutput& output, int64_t column)
      : output_(&output),
        zero_(value_or<std::uint8_t>(output.b_zero, column, 0)),
        sum_(output.column_sums[column]),
        offset_(value_or<uint32_t>(output.offset, column, 0)),
        scale_(value_or(output.b_scale, column, 1.0F)),
        bias_(value_or(output.bias, column, 0.0F)) {}

  __device__ ColumnTerms with(const ScaleAndZero& of_a) const {
    const uint32_t zero =
        output_->has_signed_b ? static_cast<std::int8_t>(zero_) : zero_ - kUnsignedOffset;
    return {zero, offset_ - of_a.zero * (sum_ - zero * output_->depth), of_a.scale * scale_, bias_};
  }

 private:
  const IntegerOutput* output_;
  std::uint8_t zero_;
  uint32_t sum_, offset_;
  float scale_, bias_;
};

// The epilogue of a quad of columns.
class IntegerEpilogue {
 public:
  __device__ IntegerEpilogue(const IntegerOutput& output, int64_t column)
      : output_(output), column_(column) {}

  __device__ uint4 fetch_residual(int64_t row, int size) const {
    const Quads& residual = output_.residual;
    if (residual.data == nullptr) return {};
    return fetch<float>(residual, row * output_.residual_pitch + column_ * residual.step, size);
  }

  // `sums` are those of a (b - b_zero).
  __device__ void write(int64_t row, int size, const Quad<uint32_t>& sums,
                        const ColumnTerms (&terms)[kQuad], const uint4& residual,
                        const Quantizer& quantizer) const {
    const tenon_dtype dtype = output_.y.dtype;
    const auto addends = detail::bit_cast<Quad<float>>(residual);
    Quad<float> results;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const auto sum = static_cast<int>(sums[i] + terms[i].offset);
      const float real = static_cast<float>(sum) * terms[i].scale + terms[i].bias + addends[i];
      results[i] = dtype == TENON_INT32 ? __int_as_float(sum) : real;
    }
    with_fast_activation(output_.epilogue, [&](auto activate) {
      for (float& result : results.values) {
        result = activate(result);
      }
    });
    const int64_t offset = row * output_.y_pitch + column_ * output_.y.step;
    if (dtype == TENON_INT8 || dtype == TENON_UINT8) {
      quantizer.store(output_.y, offset, size, results);
    } else {
      // An int32 sum is stored as the float that has its bits.
      const Quads words{{output_.y.data, TENON_FLOAT32}, output_.y.is_vector, output_.y.step};
      store(words, offset, size, results);
    }
  }

 private:
  const IntegerOutput& output_;
  int64_t column_;
};

}  // namespace tenon::cuda
