#include "core/ops/quantize.hpp"

#include <algorithm>
#include <climits>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The last dimension as [bytes, codes in a byte].
Tensor by_bytes(const Tensor& codes, int codes_per_byte) {
  const Shape rows = codes.shape.slice(0, codes.rank() - 1);
  const Size bytes = ceil_div(codes.size(-1), codes_per_byte);
  const Size missing = bytes * codes_per_byte - codes.size(-1);
  const Shape none = Shape::filled(rows.size(), 0);
  const Tensor whole = missing == 0 ? codes : pad(codes, none + Shape{0}, none + Shape{missing}, 0);
  return view(whole, rows + Shape{bytes, codes_per_byte});
}

Tensor with_axis_split(const Tensor& x, int axis, Size inner) {
  return view(
      x, x.shape.slice(0, axis) + Shape{x.shape[axis] / inner, inner} + x.shape.slice(axis + 1));
}

}  // namespace

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType dtype) {
  require_floating("quantize", x);
  if (!is_integer(dtype) || dtype_size(dtype) > 2) {
    reject("quantize", "cannot quantise to ", dtype_name(dtype));
  }
  const double highest = (1 << traits_of(dtype).digits) - 1;
  const double lowest = is_unsigned(dtype) ? 0 : -highest - 1;
  const Tensor steps = scale.defined() ? x / scale : x;
  const DType real_type = widened(steps.dtype);
  const Tensor shift =
      zero_point.defined() ? to(zero_point, real_type) : full({}, 0, real_type, x.device());
  return map("quantize", {steps, shift}, dtype, [&](Expressions in) {
    return min(max(compute(TENON_OP_ROUND, in[0]) + in[1], lowest), highest);
  });
}

Tensor dequantize(const Quantized& x) {
  // Float32 holds the difference of narrower integers exactly, and computes it faster.
  const bool is_wide = is_integer(x.values.dtype) && x.values.element_size() > 2;
  const DType exact_type = is_wide ? TENON_INT64 : TENON_FLOAT32;
  Tensor steps = to(x.values, exact_type);
  if (x.zero_point.defined()) steps = steps - to(x.zero_point, exact_type);
  steps = to(steps, TENON_FLOAT32);
  return x.scale.defined() ? steps * to(x.scale, TENON_FLOAT32) : steps;
}

Quantized quantize_dynamically(const Tensor& x) {
  const Tensor low = apply(TENON_FN_MINIMUM, {reduce(TENON_REDUCE_AMIN, x, {}, false), 0});
  const Tensor high = apply(TENON_FN_MAXIMUM, {reduce(TENON_REDUCE_AMAX, x, {}, false), 0});
  const Tensor scale = where(apply(TENON_FN_EQ, {low, high}), 1, (high - low) / UINT8_MAX);
  const Tensor zero_point = quantize(0 - low, scale, {}, TENON_UINT8);
  return {quantize(x, scale, zero_point, TENON_UINT8), scale, zero_point};
}

Tensor aligned_parameter(const Tensor& parameter, int dim, int rank) {
  if (!parameter.defined()) return parameter;
  if (parameter.numel() == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along(parameter, dim, rank) : parameter;
}

Tensor pack_codes(const Tensor& codes, int bits) {
  if (bits == CHAR_BIT) return codes;
  const int count = CHAR_BIT / bits;
  const Tensor groups = by_bytes(codes, count);
  Tensor bytes = select(groups, -1, 0);
  for (int i = 1; i < count; ++i) {
    bytes = map("pack_codes", {bytes, select(groups, -1, i)}, TENON_UINT8,
                [&](Expressions in) { return in[0] + in[1] * (1 << i * bits); });
  }
  return bytes;
}

Tensor unpack_codes(const Tensor& bytes, int bits) {
  if (bits == CHAR_BIT) return bytes;
  const Tensor positions = iota(CHAR_BIT / bits, bytes.device());
  const Tensor codes =
      map("unpack_codes", {unsqueeze(bytes, -1), positions}, TENON_UINT8, [&](Expressions in) {
        const Expression shifted = compute(TENON_OP_SHIFT_RIGHT, in[0], in[1] * bits);
        return shifted & shifted.constant((1 << bits) - 1);
      });
  return flatten(codes, -2);
}

Tensor spread_over_blocks(const Tensor& parameter, const BlockQuantized& x) {
  if (!parameter.defined() || x.block_size == 1 || parameter.shape[x.axis] == 1) return parameter;
  const Tensor positions = iota(x.values.shape[x.axis], parameter.device());
  return index_select(parameter, x.axis, apply(TENON_FN_TRUNC_DIVIDE, {positions, x.block_size}));
}

Tensor dequantize_blocks(const BlockQuantized& x) {
  if (x.block_size == 1 || x.values.shape[x.axis] % x.block_size != 0) {
    return dequantize(
        {x.values, spread_over_blocks(x.scale, x), spread_over_blocks(x.zero_point, x)});
  }
  // Whole blocks get a dimension of their own, along which the parameters broadcast.
  const auto for_each_block = [&](const Tensor& parameter) {
    return parameter.defined() ? unsqueeze(parameter, x.axis + 1) : parameter;
  };
  const Tensor blocks = with_axis_split(x.values, x.axis, x.block_size);
  return reshape(dequantize({blocks, for_each_block(x.scale), for_each_block(x.zero_point)}),
                 x.values.shape);
}

}  // namespace tenon::core
