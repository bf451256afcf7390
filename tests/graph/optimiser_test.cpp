// That the optimiser does its work. That it never changes a result is for tests/property to show.
#include <cmath>
#include <numbers>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/optimised.hpp"

namespace tenon::test {
namespace {

class Optimiser : public OptimisedTest {
 protected:
  static testing::AssertionResult takes(std::size_t kernels, const std::function<Tensor()>& body) {
    const Graph graph = optimise(body);
    if (graph.kernel_count() == kernels) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "expected " << kernels << " kernels in\n" << graph.plan();
  }

  // A backend may add kernels of its own to an op, to pack an operand for instance.
  static testing::AssertionResult takes_as_many(const std::function<Tensor()>& body,
                                                const std::function<Tensor()>& simplest) {
    return takes(optimise(simplest).kernel_count(), body);
  }

  Tensor weight(const Shape& shape) { return input(shape).freeze(); }

  static Tensor spelt_gelu(const Tensor& x) { return x * (erf(x / std::numbers::sqrt2) + 1) * 0.5; }

  const Tensor x_ = input({32, 64});
  const Tensor other_ = input({32, 64});
  const Tensor matrix_ = weight({64, 64});
  const Tensor row_ = weight({64});
};
TENON_TEST_ON_DEVICES(Optimiser);

TEST_P(Optimiser, SharesARepeatedStepThoughOneOfItsInputsHasManyReaders) {
  const auto body = [&](bool repeats) {
    const Tensor sum = x_ + other_;
    Tensor y = softmax(sum);
    for (int i = 0; i < 300; ++i)
      y = softmax(x_ + y);
    return matmul(softmax(repeats ? x_ + other_ : sum), y.transpose(0, 1));
  };
  EXPECT_TRUE(takes_as_many([&] { return body(true); }, [&] { return body(false); }));
}

TEST_P(Optimiser, WritesHundredsOfPartsStraightIntoTheirConcatenation) {
  const Graph graph = optimise([&] {
    std::vector<Tensor> parts{softmax(x_)};
    while (parts.size() < 600)
      parts.push_back(softmax(parts.back() + other_));
    return cat(parts, 0);
  });
  EXPECT_LT(graph.kernel_count(), 1300);  // Two for each part, and copies of the last few.
}

TEST_P(Optimiser, ProductsTakeOverHardSwishAndLeakyRelu) {
  const auto product = [&] { return matmul(x_, matrix_); };
  const auto spelt = [&](const std::function<Tensor(const Tensor&)>& activate) {
    return takes_as_many([&] { return activate(product()); }, product);
  };
  EXPECT_TRUE(spelt([](const Tensor& y) { return hardswish(y); }));
  EXPECT_TRUE(spelt([](const Tensor& y) { return y * hardsigmoid(y); }));
  EXPECT_TRUE(spelt([](const Tensor& y) { return y * clamp(y + 3, 0, 6) / 6; }));
  EXPECT_TRUE(spelt([](const Tensor& y) { return leaky_relu(y, 0.2); }));
  // These only look alike, and are checked against their eager results.
  optimise([&] { return product() * clamp(product() + 2, 0, 6) / 6; });
  optimise([&] { return leaky_relu(hardswish(product()), 0.2); });
}

TEST_P(Optimiser, ImagesKeepTheirLayoutThroughConcatenationsAndSharedSteps) {
  const Tensor image = input({2, 12, 10, 16}).permute({0, 3, 1, 2});
  const Tensor halving = weight({8, 16, 1, 1});
  const Tensor mixing = weight({16, 16, 1, 1});
  const Graph graph = optimise([&] {
    const Tensor joined = cat({conv2d(image, halving), conv2d(image * 2, halving)}, 1);
    const Tensor shared = sin(joined);
    const Tensor gated = conv2d(shared, mixing) * conv2d(joined, mixing) * cos(shared);
    return conv2d(gated, mixing).permute({0, 2, 3, 1}).contiguous();
  });
  EXPECT_EQ(graph.plan().find("copy"), std::string::npos) << graph.plan();
}

TEST_P(Optimiser, AnImageIsTheResidualOfAProductOverItsPixels) {
  const Tensor image = input({2, 6, 8, 64}).permute({0, 3, 1, 2});
  const Tensor mixing = weight({64, 64, 1, 1});
  const Graph graph = optimise([&] {
    const Tensor tokens = conv2d(image, mixing).flatten(2).transpose(1, 2);
    return softmax(matmul(softmax(tokens), matrix_) + tokens);
  });
  EXPECT_TRUE(mentions(graph.plan(), {"matmul+residual"}));
}

TEST_P(Optimiser, AddsABiasToScoresInTheProgramThatMasksThem) {
  const Graph graph =
      optimise([&] { return softmax(where(x_ > 0, matmul(x_, matrix_) + x_ * 3, -1e9)); });
  EXPECT_TRUE(mentions(graph.plan(), {"3 kernels"}));
  EXPECT_EQ(graph.plan().find("residual"), std::string::npos) << graph.plan();
}

TEST_P(Optimiser, DropsDeadWork) {
  EXPECT_TRUE(takes(1, [&] {
    const Tensor unused = softmax(matmul(x_, matrix_));
    unused += 1;
    return x_ * 2;
  }));
}

TEST_P(Optimiser, FoldsFrozenTensorsAndLiterals) {
  EXPECT_TRUE(takes(1, [&] { return x_ + softmax(matmul(matrix_, row_)); }));
  EXPECT_TRUE(takes(1, [&] { return x_ + cumsum(linspace(0, 1, 64, device()), 0); }));
}

TEST_P(Optimiser, GraphsShareConstantsOfAnyKind) {
  const Tensor image = weight({1, 4, 64, 64});
  const Tensor filters = weight({4, 4, 3, 3});
  Tensor total = input({1, 4, 64, 64});
  const auto add_constant = [&] {
    const Tensor pooled = max_pool2d(conv2d(image, filters, {}, 1, 1), 3, 1, 1);
    const Tensor normalized = layer_norm(pooled, {64});
    total += scaled_dot_product_attention(normalized, normalized, normalized);
  };
  const Graph first = capture(device(), add_constant);
  const std::uint64_t before = device().memory().in_use;
  const Graph second = capture(device(), add_constant);
  EXPECT_EQ(device().memory().in_use, before);
}

TEST_P(Optimiser, TellsConstantsApartByTheirParameters) {
  const Tensor image = weight({1, 1, 8, 8});
  const Tensor x = input({1, 1, 8, 8});
  const auto attend = [&](bool is_causal, double scale) {
    return scaled_dot_product_attention(image, image, image, {}, is_causal, scale);
  };
  optimise(
      [&] { return x * layer_norm(image, {8}, {}, {}, 1e-5) + layer_norm(image, {8}, {}, {}, 1); });
  optimise([&] { return x * max_pool2d(image, 3, 1, 1) + avg_pool2d(image, 3, 1, 1); });
  optimise([&] { return (x * attend(false, 1) + attend(true, 1)) * attend(false, 2); });
}

TEST_P(Optimiser, FoldsNothingThatCanChange) {
  const Tensor row = input({64});
  EXPECT_TRUE(takes(2, [&] { return x_ + cumsum(row, 0); }));
}

TEST_P(Optimiser, FusesElementwiseWork) {
  const auto body = [&] {
    const Tensor gate = sigmoid(x_ * 2 - other_);
    return where(x_ > 0, gate * gate, tanh(other_) + row_);
  };
  EXPECT_TRUE(takes(1, body));
  EXPECT_EQ(optimise(body).arena_bytes(), 0U);
}

TEST_P(Optimiser, FusesThroughViewsAndCasts) {
  EXPECT_TRUE(takes(1, [&] { return relu((x_ + other_).transpose(0, 1)) * 2; }));
  EXPECT_TRUE(takes(1, [&] { return (x_ * 2).to(DType::float16).to(DType::float32) + 1; }));
}

TEST_P(Optimiser, ElidesCopies) {
  EXPECT_TRUE(takes(1, [&] { return cumsum(x_.clone(), 1); }));
  EXPECT_TRUE(takes(1, [&] { return cumsum(x_, 1).clone(); }));
}

TEST_P(Optimiser, GivesAProductItsEpilogue) {
  const auto product = [&] { return matmul(x_, matrix_); };
  EXPECT_TRUE(takes_as_many([&] { return relu(product() + row_); }, product));
  EXPECT_TRUE(takes_as_many([&] { return product() + row_ + other_; }, product));
  EXPECT_TRUE(takes_as_many([&] { return spelt_gelu(product() + row_); }, product));
}

TEST_P(Optimiser, GivesAConvolutionItsEpilogue) {
  const Tensor image = input({1, 16, 8, 8});
  const Tensor filters = weight({16, 16, 3, 3});
  const Tensor bias = weight({16, 1, 1});
  const auto convolution = [&] { return conv2d(image, filters, {}, 1, 1); };
  EXPECT_TRUE(takes_as_many([&] { return relu(convolution() + bias); }, convolution));
}

TEST_P(Optimiser, FoldsABatchNormalisationIntoAConvolutionWithABias) {
  const Tensor image = input({1, 16, 8, 8});
  const Tensor filters = weight({16, 16, 3, 3});
  const Tensor bias = weight({16});
  const Tensor variance = (input({16}) + 2).freeze();
  const auto convolution = [&] { return conv2d(image, filters, bias, 1, 1); };
  const auto normalized = [&] { return relu(batch_norm(convolution(), bias, variance, bias)); };
  EXPECT_TRUE(takes_as_many(normalized, convolution));
}

TEST_P(Optimiser, RecognisesLayerNorm) {
  EXPECT_TRUE(takes(1, [&] {
    const Tensor centered = x_ - x_.mean(-1, true);
    return centered / sqrt(pow(centered, 2).mean(-1, true) + 1e-5) * row_ + row_;
  }));
}

TEST_P(Optimiser, NormalisesATemporaryInPlace) {
  const Graph graph = optimise([&] { return -layer_norm(x_ + other_, 64, row_); });
  EXPECT_EQ(graph.arena_bytes(), x_.nbytes()) << graph.plan();
}

TEST_P(Optimiser, NormalisesElsewhereWhatIsStillNeeded) {
  const auto read_later = [&] {
    const Tensor sum = cumsum(x_, 1);
    return layer_norm(sum, 64) + sum;
  };
  const auto read_as_weight = [&] {
    const Tensor sum = cumsum(x_, 1);
    return -layer_norm(sum, 64, sum.select(0, 0));
  };
  EXPECT_EQ(optimise(read_later).arena_bytes(), 2 * x_.nbytes());
  EXPECT_EQ(optimise(read_as_weight).arena_bytes(), 2 * x_.nbytes());
}

TEST_P(Optimiser, RecognisesAttention) {
  const Shape shape = {2, 4, 16, 32};
  const Tensor query = input(shape);
  const Tensor key = input(shape);
  const Tensor value = input(shape);
  const Tensor mask = input({2, 1, 1, 16});
  const auto spelt = [&] {
    const Tensor scores = matmul(query, key.transpose(-1, -2)) / std::sqrt(32);
    return matmul(softmax(scores + mask), value);
  };
  EXPECT_TRUE(
      takes_as_many(spelt, [&] { return scaled_dot_product_attention(query, key, value, mask); }));
}

// Also where the backend declines it, as the GPU does float64, and the core spells it out.
TEST_P(Optimiser, AttentionTakesMemoryLinearInTheLength) {
  constexpr std::int64_t kLength = 6000;
  const Tensor x = input({1, 1, kLength, 4}, DType::float64);
  const Tensor mask = input({kLength}, DType::float64);
  for (const bool is_causal : {false, true}) {
    const auto attend = [&](const Tensor& rows) {
      const Tensor terms = is_causal ? Tensor() : mask.to(rows.device());
      return scaled_dot_product_attention(rows, rows, rows, terms, is_causal);
    };
    Tensor y;
    const Graph graph = capture(device(), [&] { y = attend(x); });
    graph.replay();
    EXPECT_TRUE(is_close(y, attend(x.cpu()), 1e-12));
    EXPECT_LT(graph.arena_bytes(), kLength * kLength * sizeof(double) / 2);
  }
}

TEST_P(Optimiser, TheArenaDoesNotGrowWithDepth) {
  const auto arena_bytes = [&](int depth) {
    const auto body = [&] {
      Tensor x = x_;
      for (int layer = 0; layer < depth; ++layer) {
        x = softmax(matmul(x, matrix_));
      }
      return x;
    };
    return optimise(body).arena_bytes();
  };
  EXPECT_GE(arena_bytes(4), x_.nbytes());
  EXPECT_EQ(arena_bytes(16), arena_bytes(4));
}

TEST_P(Optimiser, PutsSmallStepsThatNeedNothingOfEachOtherSideBySide) {
  const Graph graph = optimise([&] {
    const Tensor first = softmax(matmul(x_, matrix_));
    return first + softmax(cumsum(matmul(sin(x_), matrix_), 0));
  });
  const std::string plan = graph.plan();
  EXPECT_LT(plan.find("elementwise(sin)"), plan.find("softmax")) << plan;
}

TEST_P(Optimiser, DoesNotHoldManyLargeResultsForTheSakeOfThatOrder) {
  const Tensor large = randn({1024, 512}, device());
  const Graph graph = optimise([&] {
    Tensor total = large.sum(0);
    for (int round = 1; round <= 8; ++round) {
      total = total + cumsum(large * round, 0).sum(0);
    }
    return total;
  });
  EXPECT_LT(graph.arena_bytes(), 3 * large.nbytes());
}

TEST_P(Optimiser, DoesNotHoldManyLargeResultsThatStartWithASmallWrite) {
  const Tensor large = randn({1024, 512}, device());
  const Tensor row = randn({1, 512}, device());
  const Graph graph = optimise([&] {
    Tensor total = large.sum(0);
    for (int round = 1; round <= 8; ++round) {
      const Tensor padded = empty({1025, 512}, device());
      padded.slice(0, 0, 1).copy_from(row);
      padded.slice(0, 1).copy_from(large + total);
      total = padded.mean(0);
    }
    return total;
  });
  EXPECT_LT(graph.arena_bytes(), 4 * large.nbytes());
}

TEST_P(Optimiser, KeepsWhatOnlyLooksRedundant) {
  const Tensor x = floats({static_cast<float>(kInfinity), static_cast<float>(kNan), 0x1p-30F});
  Tensor times_zero;
  Tensor absorbed;
  const Graph graph = capture(device(), [&] {
    times_zero = x * 0;
    absorbed = x + 1 - 1;
  });
  graph.replay();
  EXPECT_TRUE(holds(times_zero, {kNan, kNan, 0}));
  EXPECT_TRUE(holds(absorbed, {kInfinity, kNan, 0}));
}

}  // namespace
}  // namespace tenon::test
