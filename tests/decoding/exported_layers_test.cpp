// That the optimiser sees through the ways in which exporters spell the parts of a decoder.
#include "tests/internal/internal.hpp"
#include "tests/model/model_test.hpp"
#include "tests/model/small_decoder.hpp"

namespace tenon::test {
namespace {

class ExportedLayers : public ModelTest {
 protected:
  // `spelt` must give the same values from a graph as eagerly. Returns the graph's kernels.
  static std::size_t kernels_of(const std::function<Tensor()>& spelt, double tolerance) {
    Tensor y;
    const Graph graph = capture(device(), [&] { y = spelt(); });
    graph.replay();
    EXPECT_TRUE(is_close(y, spelt(), tolerance)) << graph.plan();
    return graph.kernel_count();
  }

  static Tensor each_head_thrice(const Tensor& x) {
    const Tensor repeated = x.unsqueeze(2).expand({1, x.size(1), 3, x.size(2), x.size(3)});
    return repeated.reshape({1, -1, x.size(2), x.size(3)});
  }
};
TENON_TEST_ON_DEVICES(ExportedLayers);

TEST_P(ExportedLayers, ANormalisationTakesOverTheConversionsAroundIt) {
  const Tensor x = input({32, 64}, DType::float16);
  const Tensor scale = input({64}, DType::float16).freeze();
  const auto exported = [&] {
    const Tensor wide = x.to(DType::float32);
    return scale * (wide * rsqrt(pow(wide, 2).mean(-1, true) + 1e-6)).to(DType::float16);
  };
  const double tolerance = 2 * epsilon(DType::float16);
  EXPECT_EQ(kernels_of(exported, tolerance),
            kernels_of([&] { return rms_norm(x, 64, scale); }, tolerance));
}

TEST_P(ExportedLayers, KeysThatAreRepeatedAndThenScaledAreNotCopied) {
  constexpr double kRounding = 1e-5;
  const Tensor q = input({1, 6, 1, 32}) * 8;
  const Tensor k = input({1, 2, 40, 32});
  const Tensor v = input(k.shape());
  const auto exported = [&](double value_factor) {
    const Tensor scores = matmul(q * 0.4, each_head_thrice(k).transpose(2, 3) * 0.4);
    const Tensor values = each_head_thrice(v);
    return matmul(softmax(scores), value_factor == 1 ? values : values * value_factor);
  };
  const std::size_t fewest =
      kernels_of([&] { return internal::attend(q, k, v, {}, {}, false); }, kRounding);
  EXPECT_LE(kernels_of([&] { return exported(1); }, kRounding), fewest);
  // A factor of the values must survive, though attention has no parameter for it.
  kernels_of([&] { return exported(2); }, kRounding);
}

TEST_P(ExportedLayers, RotaryAnglesStayInFloat32AtAnyPrecision) {
  const Tensor frequencies = input({32, 1});
  const Tensor positions = counting({1, 5}).to(device()) + 5000;
  const Message file = model_file(
      {{port("positions", DType::float32, {"1", "length"})},
       {untyped("y")},
       {node("MatMul", {"frequencies", "positions"}, {"angles"}), node("Cos", {"angles"}, {"y"})},
       {weight("frequencies", frequencies)}});
  for (const Precision precision : {Precision::f16, Precision::bf16}) {
    const Tensor y = from_file(file, {device(), precision}).run({positions}).at(0);
    EXPECT_TRUE(is_close(y, cos(frequencies * positions), 1e-5));
  }
}

TEST_P(ExportedLayers, ATokenReadsAFloat32CacheAsItIsAtAnyPrecision) {
  const Message file = model_file(small_decoder());
  const Runner exact(from_file(file, device()));
  const Runner lowered(from_file(file, {device(), Precision::f16}));
  exact.carry_caches();
  lowered.carry_caches();
  const NamedTensors token{{"input_ids", int64s({1}).view({1, 1})}};
  for (int position = 0; position < 5; ++position) {
    EXPECT_TRUE(is_close(lowered.run(token).at(0), exact.run(token).at(0), 4e-3));
  }
  const std::string plan = lowered.inspect(token).plan();
  // A conversion would show as a flat operand with all the elements of a cache's first buffer.
  constexpr std::int64_t kFirstCapacity = 256;
  const std::string whole_cache =
      "[" + std::to_string(kKeyHeads * kFirstCapacity * kHeadWidth) + "]";
  EXPECT_EQ(plan.find(whole_cache), std::string::npos) << plan;
}

}  // namespace
}  // namespace tenon::test
