#include "core/ops/matmul.hpp"

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

Shape batch_of(const Tensor& matrices) {
  return matrices.shape.slice(0, matrices.rank() - 2);
}

// Both factors have at least two dimensions, and their inner sizes agree.
Tensor multiply(std::string_view op, Tensor a, Tensor b, const Tensor& bias) {
  const Size rows = a.size(-2);
  const Size depth = a.size(-1);
  const Size columns = b.size(-1);
  const Shape batch = broadcast_shapes(op, batch_of(a), batch_of(b));
  Tensor result = empty(batch + Shape{rows, columns}, a.dtype, a.device());
  if (depth == 0) {
    bias.defined() ? copy(result, bias) : fill(result, 0);
    return result;
  }

  Tensor output = result;
  if (batch_of(b).product() == 1) {
    // A batch that shares its right factor is one tall product.
    const Size all_rows = batch.product() * rows;
    a = reshape(a, {all_rows, depth});
    b = view(b, {depth, columns});
    output = view(result, {all_rows, columns});
  } else {
    a = broadcast_to(op, a, batch + Shape{rows, depth});
    b = broadcast_to(op, b, batch + Shape{depth, columns});
  }
  dispatch({std::string(op), tenon_matmul_params{}, {a, b, bias, {}}, {output}});
  return result;
}

Tensor multiply_any_rank(std::string_view op, const Tensor& a, const Tensor& b,
                         const Tensor& bias) {
  require_same_type(op, a, b);
  if (a.dtype == TENON_BOOL) reject(op, "is not defined for bool");
  Tensor result =
      multiply(op, a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b, bias);
  if (a.rank() == 1) result = squeeze(result, {-2});
  return b.rank() == 1 ? squeeze(result, {-1}) : result;
}

}  // namespace

void check_matmul_shapes(std::string_view op, const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    reject(op, "cannot multiply ", a.shape, " by ", b.shape, ": each needs a dimension");
  }
  const Size depth = b.size(b.rank() == 1 ? 0 : -2);
  if (a.size(-1) != depth) {
    reject(op, "cannot multiply ", a.shape, " by ", b.shape, ": inner sizes ", a.size(-1), " and ",
           depth, " differ");
  }
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  check_matmul_shapes("matmul", a, b);
  return multiply_any_rank("matmul", a, b, {});
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.rank() != 2) reject("linear", "the weight must be [out, in], not ", weight.shape);
  if (x.rank() == 0 || x.size(-1) != weight.size(1)) {
    reject("linear", "the weight ", weight.shape, " takes ", weight.size(1),
           " features, but the input is ", x.shape);
  }
  if (bias.defined() && bias.shape != Shape{weight.size(0)}) {
    reject("linear", "the bias must be [", weight.size(0), "], not ", bias.shape);
  }
  require_same_type("linear", x, bias);

  const Tensor right = transpose(weight, 0, 1);
  if (is_floating(x.dtype) || !bias.defined()) return multiply_any_rank("linear", x, right, bias);
  return multiply_any_rank("linear", x, right, {}) + bias;
}

}  // namespace tenon::core
