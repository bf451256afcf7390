// Integers that stand for reals: real = (integer - zero point) * scale.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// A scale that is undefined is 1, and such a zero point is 0.
struct Quantized {
  Tensor values;
  Tensor scale;
  Tensor zero_point;
};

// saturate(round(x / scale) + zero point), as 8 or 16 bits. The parameters broadcast to x.
Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType dtype);
// As float32. The parameters broadcast to the values.
Tensor dequantize(const Quantized& x);

// As uint8, over a range that holds 0 and all of x.
Quantized quantize_dynamically(const Tensor& x);

// A parameter that is one number, a vector along `dim`, or already fit to broadcast to `rank`.
Tensor aligned_parameter(const Tensor& parameter, int dim, int rank);

// Codes of 2, 4 or 8 bits, which share the bytes of the last dimension, low bits first. Packing
// fills a row's last byte with zeros.
Tensor pack_codes(const Tensor& codes, int bits);
Tensor unpack_codes(const Tensor& bytes, int bits);

// Values whose parameters each serve `block_size` positions along `axis`, or fewer at the end. The
// parameters have the values' rank, and broadcast along the other dimensions.
struct BlockQuantized : Quantized {
  int axis;
  int64_t block_size;
};

// One of them, with an element for each position along the axis unless it has one for all.
Tensor spread_over_blocks(const Tensor& parameter, const BlockQuantized& x);
Tensor dequantize_blocks(const BlockQuantized& x);

}  // namespace tenon::core
