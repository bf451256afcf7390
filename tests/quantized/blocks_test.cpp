// ONNX Runtime's operators on weights with a scale for each block.
#include "tests/quantized/fixture.hpp"

namespace tenon::test {
namespace {

constexpr int kBlock = 16;
constexpr int kBlocks = 3;
constexpr int kColumns = 5;

class Blocks : public QuantizedTest {
 protected:
  static Messages sizes(int depth, int bits) {
    return {attribute("K", depth), attribute("N", kColumns), attribute("bits", bits),
            attribute("block_size", kBlock)};
  }

  Tensor codes(const Shape& shape, int bits) {
    return integers(shape, 0, (1 << bits) - 1, DType::uint8);
  }

  static Tensor spread(const Tensor& by_block) { return repeat_interleave(by_block, kBlock, -1); }
};
TENON_TEST_ON_DEVICES(Blocks);

TEST_P(Blocks, MatMulNBitsTakesEachWidthAndFormOfZeroPoint) {
  constexpr int kDepth = 41;
  for (const int bits : {2, 4, 8}) {
    const Tensor w = codes({kColumns, kBlocks * kBlock}, bits);
    const Tensor scale = scales({kColumns, kBlocks});
    const Tensor whole = codes({kColumns, kBlocks}, bits);
    const Tensor bias = eighths({kColumns});
    const std::pair<Tensor, Tensor> given_and_meant[] = {
        {Tensor(), full({kColumns, kBlocks}, 1 << (bits - 1))},
        {packed(whole, bits).flatten(), whole},
        {reals(whole) + 0.5, reals(whole) + 0.5}};
    for (const auto& [given, zero] : given_and_meant) {
      const Model model = runtime_node(
          "MatMulNBits", {packed(w, bits), scale.flatten(), given, {}, bias}, sizes(kDepth, bits));
      const Tensor b = dequantized(w, spread(scale), spread(zero)).slice(1, 0, kDepth);
      for (const int rows : {1, 7, 30}) {
        const Tensor x = eighths({1, rows, kDepth});
        EXPECT_TRUE(is_close(answer(model, x), linear(x, b, bias))) << bits << " bits";
      }
    }
  }
}

TEST_P(Blocks, GroupIndicesChooseTheScalesAndLeaveTheWeightsInPlace) {
  constexpr int kDepth = kBlocks * kBlock;
  const Tensor w = codes({kColumns, kDepth}, 4);
  const Tensor scale = scales({kColumns, kBlocks});
  const Tensor zero = codes({kColumns, kBlocks}, 4);
  const auto with_groups = [&](const Tensor& groups) {
    return runtime_node("MatMulNBits",
                        {packed(w, 4), scale, packed(zero, 4), groups.to(DType::int32)},
                        sizes(kDepth, 4));
  };
  const Tensor x = eighths({4, kDepth});
  const Tensor even = remainder(arange(kDepth), kBlocks);
  for (const Tensor& groups : {even, integers({kDepth}, 0, kBlocks - 1, DType::int64)}) {
    const Tensor b = dequantized(w, index_select(scale, 1, groups), index_select(zero, 1, groups));
    EXPECT_TRUE(is_close(answer(with_groups(groups), x), linear(x, b)));
  }
  EXPECT_TRUE(
      fails([&] { answer(with_groups(even + 1), x); }, ErrorCode::invalid_argument, {"g_idx"}));
}

TEST_P(Blocks, Bnb4BlocksCrossColumnsAndHighHalvesComeFirst) {
  constexpr int kLongBlock = 64;
  const Tensor fp4 = tensor({0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) / 12;
  const Tensor levels = cat({fp4, -fp4}, 0);
  for (const int depth : {128, 48, 22}) {
    const int count = kColumns * depth;
    const Tensor w = codes({count}, 4).to(DType::int64);
    const Tensor scale = scales({(count + kLongBlock - 1) / kLongBlock});
    const Model model =
        runtime_node("MatMulBnb4", {packed(flip(w.view({-1, 2}), {1}), 4).flatten(), scale},
                     {attribute("K", depth), attribute("N", kColumns),
                      attribute("block_size", kLongBlock), attribute("quant_type", 0)});
    const Tensor b =
        index_select(levels, 0, w) * repeat_interleave(scale, kLongBlock, 0).slice(0, 0, count);
    const Tensor x = eighths({3, depth});
    EXPECT_TRUE(is_close(answer(model, x), linear(x, b.view({kColumns, depth})), 1e-6)) << depth;
  }
}

TEST_P(Blocks, ATablesDefaultZeroPointDependsOnItsType) {
  const Tensor w = codes({9, kBlocks * kBlock}, 4);
  const Tensor scale = scales({9, kBlocks});
  const Tensor zero = codes({9, kBlocks}, 4);
  const Tensor ids = int64s({8, 0, 3, 3}).view({2, 2});
  const auto look_up = [&](const Message& table, const Names& inputs) {
    const Message step =
        microsoft_node("GatherBlockQuantized", inputs, {"y"}, {attribute("block_size", kBlock)});
    return answer(
        model_of({step}, {table, weight("scale", scale), weight("zero", packed(zero, 4))}), ids);
  };
  const auto rows_about = [&](const Tensor& centre) {
    return embedding(ids, dequantized(w, spread(scale), centre));
  };
  const Message in_bytes = weight("w", packed(w, 4));
  EXPECT_TRUE(is_close(look_up(in_bytes, {"w", "x", "scale"}), rows_about(full({}, 8))));
  EXPECT_TRUE(is_close(look_up(in_bytes, {"w", "x", "scale", "zero"}), rows_about(spread(zero))));
  EXPECT_TRUE(
      is_close(look_up(nibbles("w", kOnnxUint4, w), {"w", "x", "scale"}), rows_about(full({}, 0))));
}

TEST_P(Blocks, SizesThatDisagreeWithTheAttributesAreRefusedAtLoad) {
  const Tensor w = packed(codes({kColumns, kBlocks * kBlock}, 4), 4);
  const Tensor scale = scales({kColumns, kBlocks});
  const auto is_refused = [&](const std::vector<Tensor>& weights, int depth,
                              const std::string& cause) {
    return fails([&] { runtime_node("MatMulNBits", weights, sizes(depth, 4)); },
                 ErrorCode::invalid_argument, {"MatMulNBits node that gives 'y'", cause});
  };
  EXPECT_TRUE(is_refused({w, scale}, 49, "the weight"));
  EXPECT_TRUE(is_refused({w, scale.slice(0, 1, kColumns)}, 48, "the scales"));
  EXPECT_TRUE(is_refused({w, scale.t()}, 48, "must be [5, 3]"));
  EXPECT_TRUE(is_refused({w, scale, codes({8}, 8)}, 48, "the zero points"));
  EXPECT_TRUE(is_refused({w, scale, {}, {}, eighths({4})}, 48, "the bias"));

  Messages attributes = sizes(48, 4);
  const Model model = runtime_node("MatMulNBits", {w, scale}, attributes);
  EXPECT_TRUE(fails(
      [&] {
        answer(model, eighths({1, 47}));
      },
      ErrorCode::invalid_argument, {"'K' is 48"}));
  attributes.push_back(attribute("weight_prepacked", 1));
  EXPECT_TRUE(fails(
      [&] {
        runtime_node("MatMulNBits", {w, scale}, attributes);
      },
      ErrorCode::unsupported, {"weight_prepacked"}));
}

}  // namespace
}  // namespace tenon::test
