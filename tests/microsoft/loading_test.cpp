// Which nodes of ONNX Runtime's domain load, and which operator serves them.
#include <tenon/extension.hpp>

#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

testing::AssertionResult is_refused(const Message& node, const std::string& cause) {
  const Message file = model_file({.inputs = {untyped("x")}, .nodes = {node}});
  return fails([&] { from_file(file); }, ErrorCode::unsupported, {cause});
}

Message with_attributes(const std::string& type, const Messages& attributes) {
  return microsoft_node(type, {"x"}, {"y"}, attributes);
}

Message with_input(const std::string& type, std::size_t position) {
  Names inputs(position);
  inputs.emplace_back("x");
  return microsoft_node(type, inputs, {"y"});
}

TEST(MicrosoftLoading, EveryOperatorRefusesAnAttributeOrInputThatItDoesNotKnow) {
  for (const std::string type : {"Attention",
                                 "BiasAdd",
                                 "BiasGelu",
                                 "BiasSplitGelu",
                                 "DynamicQuantizeLSTM",
                                 "EmbedLayerNormalization",
                                 "FastGelu",
                                 "FusedConv",
                                 "FusedGemm",
                                 "FusedMatMul",
                                 "Gelu",
                                 "GemmFastGelu",
                                 "GroupNorm",
                                 "GroupQueryAttention",
                                 "MultiHeadAttention",
                                 "NhwcConv",
                                 "QAttention",
                                 "QuickGelu",
                                 "RotaryEmbedding",
                                 "SkipGroupNorm",
                                 "SkipLayerNormalization",
                                 "SkipSimplifiedLayerNormalization",
                                 "TransposeMatMul"}) {
    EXPECT_TRUE(is_refused(with_attributes(type, {attribute("novel", 1)}),
                           "com.microsoft." + type + " with the attribute 'novel'"));
    EXPECT_TRUE(is_refused(with_input(type, 20), type + " with input 20"));
  }
}

TEST(MicrosoftLoading, FeaturesThatAreMissingAreNamed) {
  const std::pair<std::string, std::string> flags[] = {
      {"Attention", "do_rotary"},
      {"Attention", "past_present_share_buffer"},
      {"GroupQueryAttention", "kv_cache_bit_width"},
      {"GroupQueryAttention", "qk_output"},
      {"GroupQueryAttention", "sliding_window_cache"},
      {"RotaryEmbedding", "is_packed_batching"}};
  for (const auto& [type, name] : flags) {
    EXPECT_TRUE(is_refused(with_attributes(type, {attribute(name, 1)}), name + " 1"));
  }
  const std::string grouped = "GroupQueryAttention";
  EXPECT_TRUE(is_refused(with_attributes(grouped, {attribute("k_quant_type", "PER_TENSOR")}),
                         "k_quant_type 'PER_TENSOR'"));
  EXPECT_TRUE(is_refused(with_attributes(grouped, {attribute("local_window_size", 0)}),
                         "local_window_size 0"));
  EXPECT_TRUE(is_refused(with_input(grouped, 14), "the input 'q_norm_weight'"));
  EXPECT_TRUE(is_refused(with_input(grouped, 16), "the input 'query_seqlens'"));
  EXPECT_TRUE(is_refused(with_input("MultiHeadAttention", 9), "the input 'cache_indirection'"));
  EXPECT_TRUE(
      is_refused(microsoft_node("MultiHeadAttention", {"x"}, {"y", "", "", "qk"}), "output 'qk'"));
  EXPECT_TRUE(is_refused(with_attributes("FusedConv", {attribute("activation", "Mish")}),
                         "activation 'Mish'"));
}

TEST(MicrosoftLoading, AModelNeedNotImportTheDefaultDomain) {
  const Message file = model_file({{untyped("x")}, {untyped("y")}, {with_attributes("Gelu", {})}});
  const Message default_import = field(8, opset_import(18));
  ASSERT_TRUE(file.ends_with(default_import));
  const Message alone = file.substr(0, file.size() - default_import.size()) +
                        field(8, field(1, "com.microsoft") + opset_import(1));
  const Tensor x = tensor({-1.0F, 2.0F});
  EXPECT_TRUE(is_close(from_file(alone).run({x}).at(0), gelu(x), kRounding));
}

// An op stays registered for the life of the process, so a child process has this one.
TEST(MicrosoftLoading, ARegisteredOpComesBeforeTheBuiltInOne) {
  const auto runs_own_op = [] {
    register_op({"com.microsoft.Gelu",
                 [](KernelCall& call) { call.set_output(0, {}, DType::float32); },
                 [](KernelCall& call) { *call.output(0).data<float>() = 42; }});
    const GraphSpec graph{
        {untyped("x")}, {untyped("y")}, {with_attributes("Gelu", {attribute("own", 1)})}};
    return from_file(model_file(graph)).run({ones({1})}).at(0).item<float>() == 42;
  };
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT(std::_Exit(runs_own_op() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tenon::test
