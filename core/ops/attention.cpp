#include "core/ops/attention.hpp"

#include <cmath>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr const char* kOp = "scaled_dot_product_attention";

// x[batch..., heads, rows, columns], where a matrix counts as one head.
struct Heads {
  explicit Heads(const Tensor& x) : tensor(x.rank() == 2 ? unsqueeze(x, 0) : x) {
    if (x.rank() < 2) reject(kOp, "needs at least two dimensions, not ", x.shape);
  }

  Shape batch() const { return tensor.shape.slice(0, tensor.rank() - 3); }
  Size count() const { return tensor.size(-3); }
  Size rows() const { return tensor.size(-2); }
  Size columns() const { return tensor.size(-1); }

  // Broadcast to `batch`, which then becomes one dimension.
  Tensor flattened(const Shape& batch) const {
    const Shape inner{count(), rows(), columns()};
    return reshape(broadcast_to(kOp, tensor, batch + inner), Shape{batch.product()} + inner);
  }

  Tensor tensor;
};

void check_shapes(const Heads& q, const Heads& k, const Heads& v) {
  if (q.columns() != k.columns() || q.columns() == 0) {
    reject(kOp, "the query ", q.tensor.shape, " and the key ", k.tensor.shape,
           " must end in the same size, which is not 0");
  }
  if (k.count() != v.count() || k.rows() != v.rows()) {
    reject(kOp, "the key ", k.tensor.shape, " and the value ", v.tensor.shape,
           " must have the same heads and length");
  }
  if (k.count() == 0 ? q.count() != 0 : q.count() % k.count() != 0) {
    reject(kOp, "the key's ", k.count(), " heads do not divide the query's ", q.count());
  }
}

Tensor additive(const Tensor& mask) {
  if (is_floating(mask.dtype)) return mask;
  if (mask.dtype != TENON_BOOL) reject(kOp, "the mask must be bool or floating, not ", mask);
  const Tensor terms = where(without_repeats(mask), 0.0, -kInfinity);
  return broadcast_to(kOp, terms, mask.shape);
}

}  // namespace

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 bool is_causal, std::optional<double> scale) {
  require_floating(kOp, query);
  require_same_type(kOp, query, key);
  require_same_type(kOp, query, value);
  const Heads q(query);
  const Heads k(key);
  const Heads v(value);
  check_shapes(q, k, v);
  const Shape batch = broadcast_shapes(kOp, broadcast_shapes(kOp, q.batch(), k.batch()), v.batch());

  Tensor terms;
  if (mask.defined()) {
    const Shape scores = batch + Shape{q.count(), q.rows(), k.rows()};
    terms = Heads(broadcast_to(kOp, additive(mask), scores)).flattened(batch);
  }
  const Tensor result =
      empty(batch + Shape{q.count(), q.rows(), v.columns()}, query.dtype, query.device());
  if (k.rows() == 0) {
    fill(result, 0);
  } else {
    if (!scale) scale = 1 / std::sqrt(static_cast<double>(q.columns().fixed()));
    dispatch({kOp,
              tenon_attention_params{*scale, is_causal, TENON_ZERO_MASKED_ROWS},
              {q.flattened(batch), k.flattened(batch), v.flattened(batch), terms, {}},
              {Heads(result).flattened(batch)}});
  }
  const bool has_heads = query.rank() > 2 || key.rank() > 2 || value.rank() > 2;
  return has_heads ? result : select(result, 0, 0);
}

}  // namespace tenon::core
