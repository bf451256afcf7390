// Attention, MultiHeadAttention and RotaryEmbedding, against the same work spelt out in ops.
#include <cmath>
#include <limits>

#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

constexpr int kHeads = 2;

// From [batch, length, heads * size] to [batch, heads, length, size].
Tensor as_heads(const Tensor& x) {
  return x.reshape({x.size(0), x.size(1), kHeads, -1}).transpose(1, 2);
}

// `terms` are added to the scores.
Tensor attended(const Tensor& query, const Tensor& key, const Tensor& value,
                const Tensor& terms = zeros({}), double scale = 0) {
  if (scale == 0) scale = 1 / std::sqrt(query.size(2) / kHeads);
  const Tensor scores = matmul(as_heads(query), as_heads(key).transpose(2, 3)) * scale + terms;
  return matmul(softmax(scores), as_heads(value))
      .transpose(1, 2)
      .reshape({query.size(0), query.size(1), -1});
}

// For a mask of [batch, keys].
Tensor padding_terms(const Tensor& mask, double filter = -10000) {
  return ((mask == 0).to(DType::float32) * filter).view({mask.size(0), 1, 1, -1});
}

Tensor causal_terms(std::int64_t length) {
  return triu(full({length, length}, -std::numeric_limits<double>::infinity()), 1);
}

class FusedAttention : public MicrosoftTest {
 protected:
  Tensor self_attended(const Tensor& x, const Tensor& terms) const {
    const Tensor all = matmul(x, weights_) + bias_;
    return attended(all.narrow(2, 0, 8), all.narrow(2, 8, 8), all.narrow(2, 16, 8), terms);
  }

  const Message heads_ = attribute("num_heads", kHeads);
  const Message causal_ = attribute("unidirectional", 1);
  const Tensor weights_ = normal({6, 24}) * 0.4;
  const Tensor bias_ = normal({24});
};
TENON_TEST_ON_DEVICES(FusedAttention);

TEST_P(FusedAttention, EachFormOfMaskHidesItsKeys) {
  const Tensor x = normal({2, 4, 6});
  const auto hides = [&](const Tensor& mask, const Tensor& terms) {
    return gives(self_attended(x, terms), "Attention", {x, weights_, bias_, mask}, {heads_});
  };
  const Tensor on_right = int32s({1, 1, 1, 0, 1, 1, 0, 0}).view({2, 4});
  const Tensor on_both = int32s({0, 1, 1, 0, 1, 1, 0, 0}).view({2, 4});
  const Tensor by_query = (normal({2, 4, 4}) > 0).to(DType::int32) + eye(4).to(DType::int32);
  EXPECT_TRUE(hides({}, zeros({})));
  EXPECT_TRUE(hides(int32s({3, 2}), padding_terms(on_right)));
  EXPECT_TRUE(hides(int32s({3, 2, 1, 0}), padding_terms(on_both)));
  EXPECT_TRUE(hides(int32s({3, 2, 0, 4, 8, 0, 4, 8}), padding_terms(on_right)));
  EXPECT_TRUE(hides(on_both, padding_terms(on_both)));
  EXPECT_TRUE(hides(by_query, padding_terms(by_query).view({2, 1, 4, 4})));
  EXPECT_TRUE(rejects("has 2, 4 or 8 entries", "Attention", {x, weights_, bias_, int32s({1, 2, 3})},
                      {heads_}));
}

TEST_P(FusedAttention, OneModelTakesAnySize) {
  for (const Shape& sizes : {Shape{2, 5}, {3, 9}, {1, 1}, {4, 4}, {1, 17}, {2, 3}}) {
    const Tensor x = normal({sizes[0], sizes[1], 6});
    const Tensor lengths = maximum(sizes[1] - arange(sizes[0]), 1);
    const Tensor mask = arange(sizes[1]) < lengths.view({-1, 1});
    EXPECT_TRUE(gives(self_attended(x, padding_terms(mask)), "Attention",
                      {x, weights_, bias_, lengths.to(DType::int32)}, {heads_}));
  }
}

TEST_P(FusedAttention, MaskingAddsAFiniteNumber) {
  const Tensor x = normal({2, 4, 6});
  const Tensors inputs{x, weights_, bias_, int32s({0, 2})};
  const Tensor mask = int32s({0, 0, 0, 0, 1, 1, 0, 0}).view({2, 4});
  // Beside 10000, float32 keeps three decimals of a score.
  EXPECT_TRUE(is_close(call("Attention", inputs, {heads_})[0],
                       self_attended(x, padding_terms(mask)), 2e-3));
  EXPECT_TRUE(gives(self_attended(x, padding_terms(mask, -1)), "Attention", inputs,
                    {heads_, attribute("mask_filter_value", -1.0)}));
}

TEST_P(FusedAttention, ValuesMayHaveTheirOwnSize) {
  const Tensor x = normal({2, 4, 6});
  const Tensor all = matmul(x, weights_);
  const Tensor terms = normal({1, kHeads, 4, 4});
  EXPECT_TRUE(
      gives(attended(all.narrow(2, 0, 4), all.narrow(2, 4, 4), all.narrow(2, 8, 16), terms, 0.3),
            "Attention", {x, weights_, {}, {}, {}, terms},
            {heads_, attribute("qkv_hidden_sizes", Shape{4, 4, 16}), attribute("scale", 0.3)}));
}

TEST_P(FusedAttention, ThePastStacksKeysAndValues) {
  const Tensor x = normal({2, 8, 6});
  const Tensor wanted = self_attended(x, causal_terms(8));
  Tensor past = zeros({2, 2, kHeads, 0, 4});
  for (const std::int64_t length : {3, 1, 1, 3}) {
    const std::int64_t first = past.size(3);
    const Tensors results =
        call("Attention", {x.narrow(1, first, length), weights_, bias_, {}, past},
             {heads_, causal_}, {"y", "present"});
    EXPECT_TRUE(is_close(results[0], wanted.narrow(1, first, length), kRounding));
    past = results[1];
  }
  const Tensor all = matmul(x, weights_) + bias_;
  EXPECT_TRUE(is_close(past, stack({as_heads(all.narrow(2, 8, 8)), as_heads(all.narrow(2, 16, 8))}),
                       kRounding));
}

TEST_P(FusedAttention, MultiHeadAttentionTakesEachLayout) {
  const std::string type = "MultiHeadAttention";
  const Tensor q = normal({2, 3, 8});
  const Tensor k = normal({2, 3, 8});
  const Tensor v = normal({2, 3, 8});
  const auto biased = [&](const Tensor& x, int part) { return x + bias_.narrow(0, 8 * part, 8); };
  const auto by_token = [](const Tensor& x) { return as_heads(x).transpose(1, 2); };
  const Tensor wanted = attended(biased(q, 0), biased(k, 1), biased(v, 2));
  EXPECT_TRUE(gives(wanted, type, {q, k, v, bias_}, {heads_}));
  EXPECT_TRUE(gives(wanted, type, {q, stack({by_token(k), by_token(v)}, 3), {}, bias_}, {heads_}));
  EXPECT_TRUE(gives(wanted, type,
                    {stack({by_token(q), by_token(k), by_token(v)}, 3), {}, {}, bias_}, {heads_}));
  // Ready-made heads skip their bias.
  EXPECT_TRUE(
      gives(attended(biased(q, 0), k, v), type, {q, as_heads(k), as_heads(v), bias_}, {heads_}));
  EXPECT_TRUE(rejects("'unidirectional'", type, {q.narrow(1, 0, 2), k, v}, {heads_, causal_},
                      ErrorCode::unsupported));
}

TEST_P(FusedAttention, ARunnerGrowsTheCacheOfMultiHeadAttentionInPlace) {
  const Names cache{"batch", std::to_string(kHeads), "past", "head_size"};
  const Runner runner(
      load({{port("x", DType::float32, {"batch", "new", "8"}), untyped("mask"),
             port("past.key", DType::float32, cache), port("past.value", DType::float32, cache)},
            {untyped("y"), untyped("present.key"), untyped("present.value")},
            {microsoft_node("MultiHeadAttention",
                            {"x", "x", "x", "", "mask", "", "past.key", "past.value"},
                            {"y", "present.key", "present.value"}, {heads_, causal_})}}));
  runner.carry_caches();
  const Tensor x = normal({2, 9, 8});
  const Tensor mask = ones({2, 9}, DType::int32);
  mask.select(0, 1).select(0, 1).copy_from(0);
  const Tensor wanted = attended(x, x, x, causal_terms(9) + padding_terms(mask));
  std::int64_t first = 0;
  for (const std::int64_t length : {3, 1, 1, 3, 1}) {
    const Tensor y = runner.run({x.narrow(1, first, length), mask.narrow(1, 0, first + length)})[0];
    EXPECT_TRUE(is_close(y.cpu(), wanted.narrow(1, first, length), kRounding)) << first;
    first += length;
  }
  runner.rewind(4);  // Only a cache allows this.
  EXPECT_TRUE(is_close(runner.run({x.narrow(1, 4, 1), mask.narrow(1, 0, 5)})[0].cpu(),
                       wanted.narrow(1, 4, 1), kRounding));
}

TEST_P(FusedAttention, RotaryEmbeddingTakesPositionsSecondOrAnOffset) {
  const Tensor x = normal({2, 3, 16});
  const Tensor positions = int64s({4, 5, 6, 4, 5, 6}).view({2, 3});
  for (const int width : {8, 4}) {
    const Tensor cosines = normal({7, width / 2});
    const Tensor sines = normal({7, width / 2});
    const Messages attributes{heads_, attribute("rotary_embedding_dim", width),
                              attribute("interleaved", width == 4 ? 1 : 0)};
    const Tensor wanted = run("RotaryEmbedding", 23, {x, cosines, sines, positions}, attributes);
    const auto turns = [&](const Tensor& result, const Tensor& input, const Tensor& at) {
      return gives(result, "RotaryEmbedding", {input, at, cosines, sines}, attributes);
    };
    EXPECT_TRUE(turns(wanted, x, positions));
    EXPECT_TRUE(turns(wanted, x, int64s({4})));
    EXPECT_TRUE(turns(as_heads(wanted), as_heads(x), positions));
    EXPECT_TRUE(rejects("index 7", "RotaryEmbedding", {x, int64s({5}), cosines, sines}, attributes,
                        ErrorCode::out_of_range));
    if (width == 8) {  // The tables then give the size of a head.
      EXPECT_TRUE(gives(wanted, "RotaryEmbedding", {x, positions, cosines, sines},
                        {attribute("scale", 3.0)}));
    }
  }
}

}  // namespace
}  // namespace tenon::test
