// The contracts of the quantised kinds of node, as plain loops.
#pragma once

#include <tenon/plugin.h>

#include <cstdint>
#include <vector>

namespace tenon::test {

// Row-major values, with an image's channels last. An absent operand is empty, and one value stands
// for all the columns.
using Numbers = std::vector<double>;

// One dimension of a convolution. A matmul is one row of pixels under a single tap.
struct Extent {
  std::int64_t inputs = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;
  std::int64_t pad_after = pad_before;

  std::int64_t outputs() const {
    return (inputs + pad_before + pad_after - (taps - 1) * dilation - 1) / stride + 1;
  }
};

struct Geometry {
  std::int64_t channels;
  std::int64_t columns;
  std::vector<Extent> space;
  std::int64_t groups = 1;
  std::int64_t batch = 1;
};

struct IntegerValues {
  // b is [columns, taps..., channels of a group].
  Numbers a, b, bias, residual, b_scale, b_zero, offset, a_scale, a_zero, y_scale, y_zero;
};

// Replaces a float32 `a` by its integers, and finds its scale and zero point if it has none.
void quantize_activations(IntegerValues& values, bool is_signed);
Numbers integer_sums(const IntegerValues& values, const Geometry& geometry);

struct Reals {
  Numbers values;
  Numbers sizes;  // For each, the sum of the magnitudes of its terms, which bounds its rounding.
};

Reals rescaled(const Numbers& sums, const IntegerValues& values, std::int64_t columns,
               const tenon_epilogue& epilogue);
double quantized(double x, double scale, double zero, bool is_signed);

struct BlockValues {
  Numbers a, codes, bias, residual, scales, zeros, levels;  // The codes have a byte in each.
};

struct BlockReals : Reals {
  Numbers int8_errors;  // The most that rounding `a` with a scale for each block can change each.
};

BlockReals block_products(const BlockValues& values, std::int64_t depth, std::int64_t columns,
                          const tenon_block_matmul_params& params);

}  // namespace tenon::test
