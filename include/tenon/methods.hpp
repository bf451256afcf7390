// The methods of Tensor that forward to functions of other headers: a.matmul(b) is matmul(a, b).
#pragma once

#include <tenon/elementwise.hpp>
#include <tenon/linalg.hpp>
#include <tenon/math.hpp>
#include <tenon/nn.hpp>
#include <tenon/shape.hpp>
#include <tenon/statistics.hpp>
#include <tenon/tensor.hpp>

#include <vector>

namespace tenon {

inline Tensor Tensor::masked_fill(const Tensor& mask, Value value) const {
  return tenon::masked_fill(*this, mask, value);
}
inline Tensor Tensor::nan_to_num(double nan) const {
  return tenon::nan_to_num(*this, nan);
}
inline Tensor Tensor::logsumexp(const Dims& dims, bool keepdim) const {
  return tenon::logsumexp(*this, dims, keepdim);
}
inline Tensor Tensor::var(const Dims& dims, double correction, bool keepdim) const {
  return tenon::var(*this, dims, correction, keepdim);
}
inline Tensor Tensor::stddev(const Dims& dims, double correction, bool keepdim) const {
  return tenon::stddev(*this, dims, correction, keepdim);
}
inline Tensor Tensor::norm(double p, const Dims& dims, bool keepdim) const {
  return tenon::norm(*this, p, dims, keepdim);
}
inline Tensor Tensor::median() const {
  return tenon::median(*this);
}
inline ValuesAndIndices Tensor::median(Integer dim, bool keepdim) const {
  return tenon::median(*this, dim, keepdim);
}
inline Tensor Tensor::quantile(double q) const {
  return tenon::quantile(*this, q);
}
inline Tensor Tensor::quantile(double q, Integer dim, bool keepdim) const {
  return tenon::quantile(*this, q, dim, keepdim);
}
inline Tensor Tensor::cumsum(Integer dim) const {
  return tenon::cumsum(*this, dim);
}
inline Tensor Tensor::cumprod(Integer dim) const {
  return tenon::cumprod(*this, dim);
}
inline Tensor Tensor::diff(Integer n, Integer dim) const {
  return tenon::diff(*this, n, dim);
}
inline ValuesAndIndices Tensor::sort(Integer dim, bool descending) const {
  return tenon::sort(*this, dim, descending);
}
inline Tensor Tensor::argsort(Integer dim, bool descending) const {
  return tenon::argsort(*this, dim, descending);
}
inline ValuesAndIndices Tensor::topk(Integer k, Integer dim, bool largest) const {
  return tenon::topk(*this, k, dim, largest);
}
inline Tensor Tensor::softmax(Integer dim) const {
  return tenon::softmax(*this, dim);
}
inline Tensor Tensor::log_softmax(Integer dim) const {
  return tenon::log_softmax(*this, dim);
}
inline Tensor Tensor::matmul(const Tensor& b) const {
  return tenon::matmul(*this, b);
}
inline Tensor Tensor::outer(const Tensor& b) const {
  return tenon::outer(*this, b);
}
inline Tensor Tensor::trace() const {
  return tenon::trace(*this);
}
inline Tensor Tensor::cholesky(bool upper) const {
  return tenon::cholesky(*this, upper);
}
inline Tensor Tensor::cholesky_solve(const Tensor& factor, bool upper) const {
  return tenon::cholesky_solve(*this, factor, upper);
}
inline Tensor Tensor::det() const {
  return tenon::det(*this);
}
inline Tensor Tensor::logdet() const {
  return tenon::logdet(*this);
}
inline bool Tensor::equal(const Tensor& b) const {
  return tenon::equal(*this, b);
}
inline bool Tensor::allclose(const Tensor& b, double rtol, double atol) const {
  return tenon::allclose(*this, b, rtol, atol);
}
inline std::vector<Tensor> Tensor::split(Integer size, Integer dim) const {
  return tenon::split(*this, size, dim);
}
inline std::vector<Tensor> Tensor::chunk(Integer count, Integer dim) const {
  return tenon::chunk(*this, count, dim);
}
inline std::vector<Tensor> Tensor::unbind(Integer dim) const {
  return tenon::unbind(*this, dim);
}
inline Tensor Tensor::flip(const Dims& dims) const {
  return tenon::flip(*this, dims);
}
inline Tensor Tensor::roll(Integer shift, Integer dim) const {
  return tenon::roll(*this, shift, dim);
}
inline Tensor Tensor::tile(const Dims& counts) const {
  return tenon::tile(*this, counts);
}
inline Tensor Tensor::repeat_interleave(Integer count, Integer dim) const {
  return tenon::repeat_interleave(*this, count, dim);
}
inline Tensor Tensor::tril(Integer diagonal) const {
  return tenon::tril(*this, diagonal);
}
inline Tensor Tensor::triu(Integer diagonal) const {
  return tenon::triu(*this, diagonal);
}
inline Tensor Tensor::diag(Integer offset) const {
  return tenon::diag(*this, offset);
}
inline Tensor Tensor::diag_embed(Integer offset) const {
  return tenon::diag_embed(*this, offset);
}
inline Tensor Tensor::index_select(Integer dim, const Tensor& indices) const {
  return tenon::index_select(*this, dim, indices);
}
inline Tensor Tensor::gather(Integer dim, const Tensor& indices) const {
  return tenon::gather(*this, dim, indices);
}
inline Tensor Tensor::scatter(Integer dim, const Tensor& indices, Value updates) const {
  return tenon::scatter(*this, dim, indices, updates);
}
inline Tensor Tensor::scatter_add(Integer dim, const Tensor& indices, Value updates) const {
  return tenon::scatter_add(*this, dim, indices, updates);
}
inline Tensor Tensor::index_copy(Integer dim, const Tensor& indices, Value updates) const {
  return tenon::index_copy(*this, dim, indices, updates);
}
inline Tensor Tensor::index_add(Integer dim, const Tensor& indices, Value updates) const {
  return tenon::index_add(*this, dim, indices, updates);
}
inline Tensor Tensor::nonzero() const {
  return tenon::nonzero(*this);
}
inline Tensor Tensor::masked_select(const Tensor& mask) const {
  return tenon::masked_select(*this, mask);
}

}  // namespace tenon
