// The inputs of the quantised kinds of node.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/quantized/integer_weights.hpp"

namespace tenon::cpu {

// Of a quantised matmul or convolution.
struct IntegerInput {
  enum { kA, kB, kBias, kResidual, kBScale, kBZero, kOffset, kAScale, kAZero, kYScale, kYZero };
};

// A scale and a zero point, with which the routines see int8 as uint8 that is 128 larger.
struct Quantization {
  float scale;
  std::int32_t zero;
};

// A node's scale and zero point for a whole tensor. They are read when the kernel runs.
class TensorQuantization {
 public:
  TensorQuantization(const tenon_operand& scale, const tenon_operand& zero, tenon_dtype integers)
      : scale_(data_of<const float>(scale)),
        zero_(data_of<const std::uint8_t>(zero)),
        flip_(integers == TENON_INT8 ? kSignBit : 0) {}

  Quantization read() const {
    return {scale_ == nullptr ? 1 : *scale_, (zero_ == nullptr ? 0 : *zero_) ^ flip_};
  }
  // What turns the tensor's bytes into uint8, and back.
  std::uint8_t flip() const { return flip_; }

 private:
  const float* scale_;
  const std::uint8_t* zero_;
  std::uint8_t flip_;
};

// An optional operand with a value for each column, at any stride.
template <class T>
class ColumnValues {
 public:
  ColumnValues(const tenon_operand& operand, T if_absent)
      : data_(data_of<const T>(operand)),
        stride_(stride_from_end(operand, -1)),
        if_absent_(if_absent) {}

  // Writes convert(value) for `count` columns.
  template <class To, class Convert>
  void read(std::int64_t first, int count, To* to, Convert convert) const {
    if (stride_ == 0) {
      std::fill_n(to, count, convert(data_ == nullptr ? if_absent_ : *data_));
      return;
    }
    for (int i = 0; i < count; ++i) {
      to[i] = convert(data_[(first + i) * stride_]);
    }
  }

 private:
  const T* data_;
  std::int64_t stride_;
  T if_absent_;
};

}  // namespace tenon::cpu
