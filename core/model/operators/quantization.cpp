// Integers that stand for reals: real = (integer - zero point) * scale.
#include "core/model/operators/support.hpp"
#include "core/model/operators/windows.hpp"
#include "core/node/recording.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

constexpr DType kSumType = TENON_INT32;
constexpr DType kRealType = TENON_FLOAT32;

// Rounds, shifts and saturates.
Tensor quantize(const Tensor& steps, const Tensor& zero_point) {
  const DType dtype = zero_point.dtype;
  if (!is_integer(dtype) || dtype_size(dtype) > 2) refuse("cannot quantise to ", zero_point);
  return map("quantize", {require_floats(steps), zero_point}, dtype, [&](Expressions in) {
    const Expression shifted = compute(TENON_OP_ROUND, in[0]) + cast(in[1], in[0].type());
    return min(max(shifted, lowest_of(dtype).real()), highest_of(dtype).real());
  });
}

// A scale or a zero point for all of x, for each position along `dim`, or already in x's rank.
Tensor aligned(const Tensor& parameter, const Tensor& x, int dim) {
  if (parameter.numel() == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along(parameter, dim, x.rank()) : parameter;
}

// The same for QuantizeLinear and DequantizeLinear, where one may also serve a block of positions.
Tensor parameter_for(const Call& call, std::size_t input, const Tensor& x) {
  const Tensor parameter = call[input];
  if (parameter.numel() == 1) return reshape(parameter, {});
  const int axis = axis_of(call, x.rank(), 1);
  if (call.attributes().integer("block_size", 0) == 0) return aligned(parameter, x, axis);
  const Tensor positions = iota(x.shape[axis], call.device());
  return index_select(parameter, axis,
                      apply(TENON_FN_TRUNC_DIVIDE, {positions, positive(call, "block_size")}));
}

Results run_quantize_linear(const Call& call) {
  const Tensor x = call[0];
  const Tensor scale = parameter_for(call, 1, x);
  const DType precision = type_of(call, "precision", scale.dtype);
  const Tensor zero_point =
      call.has(2) ? parameter_for(call, 2, x)
                  : full({}, 0, type_of(call, "output_dtype", TENON_UINT8), call.device());
  return quantize(to(x, precision) / to(scale, precision), zero_point);
}

Results run_dequantize_linear(const Call& call) {
  const Tensor x = call[0];
  const Tensor scale = parameter_for(call, 1, x);
  Tensor steps = to(x, kSumType);
  if (call.has(2)) steps = steps - to(parameter_for(call, 2, x), kSumType);
  return to(to(steps, kRealType) * to(scale, kRealType),
            type_of(call, "output_dtype", scale.dtype));
}

Results run_dynamic_quantize_linear(const Call& call) {
  constexpr int kSteps = 255;
  const Tensor x = call[0];
  const Tensor low = apply(TENON_FN_MINIMUM, {reduce(TENON_REDUCE_AMIN, x, {}, false), 0});
  const Tensor high = apply(TENON_FN_MAXIMUM, {reduce(TENON_REDUCE_AMAX, x, {}, false), 0});
  const Tensor scale = where(apply(TENON_FN_EQ, {low, high}), 1, (high - low) / kSteps);
  const Tensor zero_point = quantize(0 - low / scale, full({}, 0, TENON_UINT8, call.device()));
  return {quantize(x / scale, zero_point), scale, zero_point};
}

// The positions of a factor and of its zero point among a node's inputs.
struct Factor {
  std::size_t values;
  std::size_t zero_point;
};

// A factor less its zero point, which may differ along `dim`. No result is past 255 in size.
Tensor centred(const Call& call, Factor factor, int dim, DType dtype) {
  const Tensor given = with_least_rank(call, factor.values, 1);
  if (given.element_size() != 1) refuse("8-bit integers are wanted, not ", given);
  const Tensor x = to(given, dtype);
  return call.has(factor.zero_point) ? x - aligned(to(call[factor.zero_point], dtype), x, dim) : x;
}

// The fast kernels are those for floats, and float32 holds a sum of 256 such products exactly.
Tensor exact_matmul(const Call& call, Factor left, Factor right) {
  constexpr int64_t kExactDepth = 256;
  const PrecisionScope precision(Precision::exact);
  const Tensor a = centred(call, left, -2, TENON_FLOAT32);
  const Tensor b = centred(call, right, -1, TENON_FLOAT32);
  const int inner = std::max(b.rank() - 2, 0);
  if (a.size(-1) != b.shape[inner]) refuse("cannot multiply ", a.shape, " by ", b.shape);
  const auto part = [&](int64_t start) {
    const int64_t end = start + kExactDepth;
    return to(matmul(slice(a, -1, start, end), slice(b, inner, start, end)), kSumType);
  };
  Tensor sums = part(0);
  for (int64_t start = kExactDepth; start < a.size(-1).fixed(); start += kExactDepth) {
    sums = sums + part(start);
  }
  return sums;
}

// In float64, whose errors stay far below a half, however the kernel arranges its sums.
Tensor exact_conv(const Call& call, Factor image, Factor weight) {
  const Tensor sums = convolve(call, centred(call, image, 1, TENON_FLOAT64),
                               centred(call, weight, 0, TENON_FLOAT64), {});
  return to(apply(TENON_FN_ROUND, {sums}), kSumType);
}

Results run_conv_integer(const Call& call) {
  return exact_conv(call, {0, 2}, {1, 3});
}

Results run_matmul_integer(const Call& call) {
  return exact_matmul(call, {0, 2}, {1, 3});
}

// The inputs of the operators whose names start with "QLinear".
enum { kA, kScaleOfA, kZeroOfA, kB, kScaleOfB, kZeroOfB, kScaleOfY, kZeroOfY, kBias };

Tensor requantize(const Call& call, const Tensor& sums, int dim_of_a, int dim_of_b) {
  const auto scale = [&](std::size_t input, int dim) {
    return aligned(to(call[input], kRealType), sums, dim);
  };
  const Tensor factor =
      scale(kScaleOfA, dim_of_a) * scale(kScaleOfB, dim_of_b) / scale(kScaleOfY, dim_of_a);
  return quantize(to(sums, kRealType) * factor, aligned(call[kZeroOfY], sums, dim_of_a));
}

Results run_qlinear_conv(const Call& call) {
  Tensor sums = exact_conv(call, {kA, kZeroOfA}, {kB, kZeroOfB});
  if (call.has(kBias)) sums = sums + along(call[kBias], 1, sums.rank());
  return requantize(call, sums, 1, 1);
}

Results run_qlinear_matmul(const Call& call) {
  return requantize(call, exact_matmul(call, {kA, kZeroOfA}, {kB, kZeroOfB}), -2, -1);
}

}  // namespace

Operators quantization_operators() {
  return {
      {.name = "ConvInteger", .since = 10, .run = run_conv_integer, .limits = {known_auto_pad()}},
      {.name = "DequantizeLinear",
       .since = 10,
       .run = run_dequantize_linear,
       .limits = {type_in("output_dtype")}},
      {"DynamicQuantizeLinear", 11, run_dynamic_quantize_linear},
      {"MatMulInteger", 10, run_matmul_integer},
      {.name = "QLinearConv", .since = 10, .run = run_qlinear_conv, .limits = {known_auto_pad()}},
      {"QLinearMatMul", 10, run_qlinear_matmul},
      {.name = "QuantizeLinear",
       .since = 10,
       .run = run_quantize_linear,
       .limits = {type_in("output_dtype")}},
  };
}

}  // namespace tenon::core::onnx
