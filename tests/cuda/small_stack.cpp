#include "tests/cuda/small_stack.hpp"

#include <cmath>

#include "tests/internal/internal.hpp"
#include "tests/internal/quantized.hpp"

namespace tenon::test {
namespace {

constexpr double kEpsilon = 1e-5;

}  // namespace

SmallStack::SmallStack(const StackForm& form, Device device)
    : form_(form),
      device_(device),
      cache_type_(form.has_float32_caches ? DType::float32 : form.dtype),
      generator_(1, device),
      last_norm_(make_norm(form.hidden)),
      words_(make_linear(form.hidden, form.vocabulary)),
      query_weight_(uniform({form.head_dim}, cache_type_, 0.5, 1.5).freeze()),
      key_weight_(uniform({form.head_dim}, cache_type_, 0.5, 1.5).freeze()),
      token_(empty({1, form.hidden}, {form.dtype, device})),
      position_(empty({}, {DType::int64, device})),
      key_count_(empty({1}, {DType::int64, device})),
      cosines_(empty({form.head_dim}, {cache_type_, device})),
      sines_(empty_like(cosines_)),
      mask_(empty({form.heads, 1, form.capacity}, {cache_type_, device})) {
  const std::int64_t all_heads = form.heads + 2 * form.key_heads;
  const Shape cache{1, form.key_heads, form.capacity, form.head_dim};
  for (int layer = 0; layer < form.layers; ++layer) {
    layers_.push_back({make_norm(form.hidden), make_norm(form.hidden),
                       make_linear(form.hidden, all_heads * form.head_dim),
                       make_linear(form.heads * form.head_dim, form.hidden),
                       make_linear(form.hidden, form.inner), make_linear(form.hidden, form.inner),
                       make_linear(form.inner, form.hidden)});
    // Large keys let a few of them dominate, so that the result shows any that is missed.
    caches_.push_back(uniform(cache, cache_type_, -4, 4));
    caches_.push_back(uniform(cache, cache_type_, -2, 2));
  }
}

void SmallStack::move_to(std::int64_t position) {
  position_.fill(position);
  key_count_.fill(position + 1);
  for (const Tensor& input : {token_, cosines_, sines_, mask_}) {
    input.copy_from(uniform(input.shape(), input.dtype()));
  }
  mask_.select(2, 1).fill(-INFINITY);
  if (position >= form_.capacity) return;
  // What lies at the new position and after it must have no effect.
  mask_.slice(2, position + 1).fill(NAN);
  for (const Tensor& cache : caches_) {
    cache.slice(2, position).fill(NAN);
  }
}

std::vector<Tensor> SmallStack::step(bool gives_hidden_states) const {
  std::vector<Tensor> results(1);
  Tensor x = token_;
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    const Tensor qkv = apply(layer.qkv, apply(layer.attention_norm, x));
    x = x + apply(layer.out, attend(qkv, caches_[2 * i], caches_[2 * i + 1]));
    const Tensor h = apply(layer.feed_forward_norm, x);
    const Tensor gate = apply(layer.gate, h);
    x = x + apply(layer.down, form_.is_gpt ? gelu(gate) : silu(gate) * apply(layer.up, h));
    if (gives_hidden_states) results.push_back(x);
  }
  results.front() = apply(words_, apply(last_norm_, x));
  return results;
}

Tensor SmallStack::uniform(const Shape& shape, DType dtype, double low, double high) {
  return (rand(shape, device_, generator_) * (high - low) + low).to(dtype);
}

SmallStack::Linear SmallStack::make_linear(std::int64_t rows, std::int64_t columns) {
  const double reach = 1.5 / std::sqrt(rows);
  Linear linear;
  if (form_.is_gpt) linear.bias = uniform({columns}, form_.dtype).freeze();
  if (form_.bits == 16) {
    linear.weights = uniform({rows, columns}, form_.dtype, -reach, reach).freeze();
    return linear;
  }
  const std::int64_t blocks = (rows + form_.block_size - 1) / form_.block_size;
  const double middle = 1 << (form_.bits - 1);
  const DType type = form_.has_float32_scales ? DType::float32 : form_.dtype;
  linear.weights =
      uniform({columns, blocks, form_.block_size * form_.bits / 8}, DType::uint8, 0, 256).freeze();
  linear.scales = uniform({columns, blocks}, type, -reach / middle, reach / middle).freeze();
  if (form_.has_zeros) linear.zeros = uniform({columns, blocks}, type, middle / 2, middle).freeze();
  return linear;
}

SmallStack::Norm SmallStack::make_norm(std::int64_t width) {
  return {uniform({width}, form_.dtype, 0.5, 1.5).freeze(), uniform({width}, form_.dtype).freeze()};
}

Tensor SmallStack::apply(const Linear& linear, const Tensor& x) const {
  if (form_.bits == 16) {
    const Tensor y = matmul(x, linear.weights);
    return linear.bias.defined() ? y + linear.bias : y;
  }
  const bool feeds_caches =
      linear.weights.size(0) == (form_.heads + 2 * form_.key_heads) * form_.head_dim;
  Tensor y =
      empty({1, linear.weights.size(0)}, {feeds_caches ? cache_type_ : form_.dtype, device_});
  internal::block_matmul({x, linear.weights, linear.bias, {}, linear.scales, linear.zeros},
                         {form_.bits, form_.block_size}, y);
  return y;
}

Tensor SmallStack::apply(const Norm& norm, const Tensor& x) const {
  return form_.is_gpt ? layer_norm(x, form_.hidden, norm.weight, norm.bias, kEpsilon)
                      : rms_norm(x, form_.hidden, norm.weight, kEpsilon);
}

Tensor SmallStack::rotate(const Tensor& x) const {
  const std::int64_t half = form_.head_dim / 2;
  const Tensor low = x.slice(3, 0, half);
  const Tensor high = x.slice(3, half);
  const Tensor cosines = cosines_.slice(0, 0, half);
  const Tensor sines = sines_.slice(0, 0, half);
  switch (form_.rotary) {
    case RotaryForm::kNone: return x;
    case RotaryForm::kRotateHalf: return x * cosines_ + cat({-high, low}, 3) * sines_;
    case RotaryForm::kBackwards: return x * cosines_ + cat({high, -low}, 3) * sines_;
    default: return cat({low * cosines - high * sines, high * cosines + low * sines}, 3);
  }
}

Tensor SmallStack::attend(const Tensor& qkv, const Tensor& keys, const Tensor& values) const {
  const std::int64_t end_of_keys = form_.heads + form_.key_heads;
  const Tensor heads = qkv.view({1, -1, 1, form_.head_dim});
  Tensor q = heads.slice(1, 0, form_.heads);
  Tensor k = heads.slice(1, form_.heads, end_of_keys);
  if (form_.normalizes_heads) {
    q = rms_norm(q, form_.head_dim, query_weight_, kEpsilon);
    k = rms_norm(k, form_.head_dim, key_weight_, kEpsilon);
  }
  if (form_.rotary == RotaryForm::kByHalves) {
    const Tensor both = rotate(heads.slice(1, 0, end_of_keys));
    q = both.slice(1, 0, form_.heads);
    k = both.slice(1, form_.heads);
  } else {
    q = rotate(q);
    k = rotate(k);
  }
  internal::append_at(keys, 2, position_, k);
  internal::append_at(values, 2, position_, heads.slice(1, end_of_keys));
  const Tensor mask = form_.has_mask ? mask_.unsqueeze(0) : Tensor();
  return internal::attend(q, keys, values, mask, key_count_, false)
      .reshape({1, -1})
      .to(form_.dtype);
}

}  // namespace tenon::test
