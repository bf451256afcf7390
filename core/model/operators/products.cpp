// Matrix products and determinants.
#include "core/model/operators/support.hpp"
#include "core/ops/einsum.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

Results run_matmul(const Call& call) {
  return matmul(call[0], call[1]);
}

Tensor scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  if (is_floating(x.dtype)) return x * factor;
  return to(to(x, TENON_FLOAT64) * factor, x.dtype);
}

Results run_gemm(const Call& call) {
  const Attributes& attributes = call.attributes();
  const auto factor = [&](std::size_t input, std::string_view is_transposed) {
    const Tensor matrix = with_rank(call, input, 2);
    return attributes.flag(is_transposed) ? transpose(matrix, 0, 1) : matrix;
  };
  const Tensor product =
      scaled(matmul(factor(0, "transA"), factor(1, "transB")), attributes.real("alpha", 1));
  const double beta = attributes.real("beta", 1);
  if (!call.has(2) || beta == 0) return product;
  return product + expand(scaled(call[2], beta), product.shape);
}

// Gaussian elimination with partial pivoting, on all the matrices at once.
Results run_det(const Call& call) {
  const Tensor x = require_floats(with_least_rank(call, 0, 2));
  if (x.size(-1) != x.size(-2)) refuse("the matrices of ", x.shape, " are not square");
  const Shape batch = x.shape.slice(0, x.rank() - 2);
  Tensor rest = at_least_float32(x);
  Tensor result = full(batch + Shape{1, 1}, 1, rest.dtype, call.device());
  for (int64_t size = x.size(-1).fixed(); size > 0; --size) {
    const Tensor magnitudes = apply(TENON_FN_ABS, {narrow(rest, -1, 0, 1)});
    const Tensor best = reduce(TENON_REDUCE_ARGMAX, magnitudes, {-2}, /*keepdim=*/true);
    const Tensor pivot_row = gather(rest, -2, expand(best, batch + Shape{1, size}));
    const Tensor pivot = narrow(pivot_row, -1, 0, 1);
    result = result * where(apply(TENON_FN_EQ, {best, 0}), pivot, 0 - pivot);

    const Tensor is_best = apply(TENON_FN_EQ, {positions_along(rest, -2), best});
    const Tensor others = slice(where(is_best, narrow(rest, -2, 0, 1), rest), -2, 1, size);
    const Tensor divisor = where(apply(TENON_FN_EQ, {pivot, 0}), 1, pivot);
    rest = slice(others - narrow(others, -1, 0, 1) / divisor * pivot_row, -1, 1, size);
  }
  return to(reshape(result, batch), x.dtype);
}

Results run_einsum(const Call& call) {
  return einsum(call.attributes().text("equation", ""), call.all());
}

}  // namespace

Operators product_operators() {
  return {
      {"Einsum", 12, run_einsum},
      {"Det", 11, run_det},
      {"Gemm", 7, run_gemm},
      {"MatMul", 1, run_matmul},
  };
}

}  // namespace tenon::core::onnx
