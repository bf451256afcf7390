// Products with what may follow them, and layers spelt out as exporters do. Many are near misses,
// with another dimension or constant, which the optimiser must not take for the real thing.
#include <cmath>
#include <numbers>

#include "tests/property/machine.hpp"

namespace tenon::test {
namespace {

// Keeps the result of a product about as large as its input.
double bound_for(std::int64_t depth) {
  return 1.5 / std::sqrt(depth);
}

double usually(Machine& m, double value) {
  return m.one_in(8) ? value * 1.125 : value;
}

Tensor spelt_gelu(Machine& m, const Tensor& x) {
  Tensor gate;
  if (m.one_in(2)) {
    gate = erf(m.via(x / usually(m, std::numbers::sqrt2)));
  } else {
    const Tensor cubic = m.via(x + pow(x, 3) * usually(m, 0.044715));
    gate = tanh(cubic * std::sqrt(2 / std::numbers::pi));
  }
  gate = m.via(m.via(gate) + usually(m, 1));
  const Tensor factor = m.one_in(8) ? m.operand_of(x.shape()) : x;
  return m.gated(x, m.one_in(2) ? m.via(factor * gate) * 0.5 : m.via(factor * 0.5) * gate);
}

// Any of these in any order, whether or not one kernel can take them.
Tensor epilogue(Machine& m, Tensor y, const Shape& bias_shape) {
  for (std::int64_t count = m.pick(0, 3); count > 0; --count) {
    y = m.via(y);
    switch (m.pick(0, 11)) {
      case 0:
      case 1: y = y + m.weight(bias_shape); break;
      case 2: y = m.operand_of(y.shape()) + y; break;
      case 3: y = y + m.operand_to_broadcast(y); break;
      case 4: y += m.operand_of(y.shape()); break;
      case 5: y = y * m.weight(bias_shape); break;
      case 6: y = y * 0.5; break;
      case 7: y = relu(y); break;
      case 8: y = clamp(y, -0.25, 0.5); break;
      case 9: y = m.one_in(2) ? gelu(y) : m.gated(y, y * m.via(sigmoid(y))); break;
      case 10: y = spelt_gelu(m, y); break;
      default: y = y + y;
    }
  }
  return y;
}

Tensor project(Machine& m, const Tensor& x, std::int64_t width) {
  const std::int64_t depth = x.size(-1);
  if (m.one_in(2)) return matmul(x, m.weight({depth, width}, bound_for(depth)));
  const Tensor weight = m.weight({width, depth}, bound_for(depth));
  return linear(x, weight, m.one_in(3) ? Tensor() : m.weight({width}));
}

// Keeps the next product small.
Tensor narrow_operand(Machine& m, std::int64_t min_rank, std::int64_t max_rank) {
  return m.operand(min_rank, max_rank).slice(-1, 0, 64).slice(-2, 0, 32);
}

Tensor dense(Machine& m) {
  const Tensor x = narrow_operand(m, 2, 4);
  const std::int64_t width = m.one_in(2) ? x.size(-1) : m.size();
  return epilogue(m, project(m, x, width), {width});
}

Tensor product_of_values(Machine& m) {
  const Tensor a = narrow_operand(m, 2, 4);
  const Tensor b = m.via(tanh(m.operand_of(a.shape()))).transpose(-1, -2);
  return epilogue(m, m.via(matmul(a, b)) / a.size(-1), {a.size(-2)});
}

Tensor accumulate_product(Machine& m) {
  Tensor x = m.target().slice(-1, 0, 64);
  const Tensor product = m.via(project(m, x, x.size(-1)));
  m.one_in(2) ? x += product : x.copy_from(product);
  return x;
}

// Their shared input may change between one and the next.
Tensor sibling_products(Machine& m) {
  const bool changes = m.one_in(3);
  const Tensor x = changes ? tanh(narrow_operand(m, 2, 3)) : narrow_operand(m, 2, 3);
  const std::int64_t width = m.size();
  Tensor result = project(m, x, width);
  for (std::int64_t count = m.pick(1, 2); count > 0; --count) {
    if (changes) m.part_of(x) *= -0.5;
    Tensor y = m.via(project(m, x, m.one_in(4) ? m.size() : width));
    if (m.one_in(3)) y = epilogue(m, y, {y.size(-1)});
    result = result * tanh(y.size(-1) == width ? y : y.mean(-1, true));
  }
  return result;
}

Tensor spelt_softmax(Machine& m, const Tensor& x) {
  const std::int64_t dim = m.usually_last_dim_of(x);
  if (!m.one_in(3)) return softmax(x, dim);
  const Tensor powers = exp(x - x.amax(dim, true));
  return powers / powers.sum(dim, true);
}

Tensor attend(Machine& m, Tensor query, Tensor key, const Tensor& value) {
  const std::int64_t rows = query.size(-2);
  const std::int64_t columns = key.size(-2);
  if (m.one_in(5)) {
    const bool causal = m.one_in(2);
    const Tensor mask = causal ? Tensor() : m.input({rows, columns});
    // Kernels differ in which hidden keys they skip, and so in which rows meet 0 times infinity.
    const Tensor shown = causal ? where(isfinite(value), value, 0) : value;
    return scaled_dot_product_attention(query, key, shown, mask, causal);
  }

  const double scale = 1 / std::sqrt(query.size(-1));
  const std::int64_t scaled = m.pick(0, 2);
  if (scaled == 0) query = m.via(query * std::sqrt(scale));
  if (scaled == 0) key = m.via(key * std::sqrt(scale));
  Tensor scores = m.via(matmul(query, key.transpose(-1, -2)));
  if (scaled == 1) scores = m.via(scores * scale);
  if (m.one_in(2)) scores = m.via(scores + m.operand_to_broadcast(scores));
  if (scaled == 2) scores = m.via(scores / (1 / scale));
  if (m.one_in(6)) scores = where(m.whole_input(DType::boolean, {columns}, 0, 1), scores, -8);
  return matmul(m.via(spelt_softmax(m, scores)), value);
}

Tensor attention(Machine& m) {
  const Tensor query = narrow_operand(m, 2, 4);
  Shape shape = query.shape();
  if (m.one_in(2)) shape.rbegin()[1] = m.size();
  if (shape.size() == 4 && m.one_in(4)) shape[1] = 1;
  const Tensor key = tanh(m.operand_of(shape));
  if (m.one_in(3)) shape.back() = m.size();
  return attend(m, query, key, m.operand_of(shape));
}

Tensor self_attention(Machine& m) {
  const Tensor x = tanh(narrow_operand(m, 3, 3).slice(0, 0, 2));
  const std::int64_t heads = m.pick(1, 3);
  const std::int64_t depth = m.one_of({4, 8, 32});
  Tensors parts;
  for (int i = 0; i < 3; ++i) {
    const Tensor part = m.via(project(m, x, heads * depth));
    parts.push_back(part.reshape({x.size(0), x.size(1), heads, depth}).transpose(1, 2));
  }
  const Tensor mixed = m.via(attend(m, parts[0], parts[1], parts[2])).transpose(1, 2).flatten(2);
  return x + project(m, m.via(mixed), x.size(-1));
}

// Now and then along another dimension, or spread back along another.
Tensor row_mean(Machine& m, const Tensor& x) {
  const Tensor mean = x.mean(m.usually_last_dim_of(x), true);
  const bool is_square = x.dim() >= 2 && x.size(-1) == x.size(-2);
  return m.via(is_square && m.one_in(3) ? mean.transpose(-1, -2) : mean);
}

// The epsilon is large, as a small one would magnify the rounding in a constant row.
Tensor normalization(Machine& m) {
  constexpr double kEpsilon = 0.25;
  Tensor x = m.operand();
  if (m.one_in(3)) x = m.via(x + m.operand_of(x.shape()));
  const Shape row = {x.size(-1)};
  if (m.one_in(4)) return layer_norm(x, row, m.weight(row), {}, kEpsilon);

  const Tensor centered = m.one_in(4) ? x : m.via(x - row_mean(m, x));
  const Tensor spread = m.one_in(8) ? x : centered;
  const Tensor squares = m.one_in(2) ? pow(spread, 2) : spread * spread;
  const Tensor variance = row_mean(m, m.via(squares));
  const Tensor padded = variance + kEpsilon;
  Tensor y = m.one_in(2) ? centered / sqrt(padded) : centered * rsqrt(padded);
  if (!m.one_in(4)) y = m.via(y) * (m.one_in(6) ? m.operand_to_broadcast(y) : m.weight(row));
  if (!m.one_in(4)) y = m.via(y) + m.weight(row);
  return y;
}

Tensor image(Machine& m) {
  return m.operand(4).slice(0, 0, 2).slice(1, 0, 16).slice(2, 0, 12).slice(3, 0, 12);
}

Tensor convolution(Machine& m) {
  const Tensor x = image(m);
  const std::int64_t groups = m.one_in(4) ? x.size(1) : 1;
  const std::int64_t channels = groups > 1 || m.one_in(2) ? x.size(1) : m.size();
  const std::int64_t window = m.one_of({1, 3});
  const Shape shape = {channels, x.size(1) / groups, window, window};
  const Tensor weight = m.weight(shape, bound_for(count_of(shape) / channels));
  const Tensor bias = m.one_in(2) ? m.weight({channels}) : Tensor();
  Tensor y = conv2d(x, weight, bias, m.one_of({1, 1, 2}), window / 2, 1, groups);
  if (m.one_in(4)) {
    const Tensor mean = m.weight({channels});
    y = batch_norm(m.via(y), mean, abs(mean) + 1, m.weight({channels}));
  }
  return epilogue(m, y, {channels, 1, 1});
}

Tensor pool(Machine& m) {
  const Tensor x = image(m);
  if (m.one_in(3)) return adaptive_avg_pool2d(x, 1);
  return m.one_in(2) ? max_pool2d(x, 3, 2, 1) : avg_pool2d(x, 3, 1, 1);
}

constexpr StepKind kLayerSteps[] = {
    {"dense", 8, dense},
    {"product_of_values", 2, product_of_values},
    {"accumulate_product", 2, accumulate_product},
    {"sibling_products", 3, sibling_products},
    {"gelu", 3, [](Machine& m) { return spelt_gelu(m, m.operand()); }},
    {"softmax", 2, [](Machine& m) { return spelt_softmax(m, m.operand()); }},
    {"attention", 5, attention},
    {"self_attention", 2, self_attention},
    {"normalization", 6, normalization},
    {"convolution", 5, convolution},
    {"pool", 1, pool},
};

}  // namespace

std::span<const StepKind> layer_steps() {
  return kLayerSteps;
}

}  // namespace tenon::test
