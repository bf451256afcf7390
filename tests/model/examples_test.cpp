// examples/generate and examples/embed, on tiny models with the ports of real ones.
#include "tests/formats/folder.hpp"
#include "tests/formats/program.hpp"
#include "tests/model/model_test.hpp"
#include "tests/tokenizer/files.hpp"

namespace tenon::test {
namespace {

// Its cache is the tokens so far, and the next token is their sum modulo 11.
Message summing_decoder() {
  return model_file(
      {.inputs = {port("input_ids", DType::int64, {"1", "new"}),
                  port("past", DType::float32, {"1", "past"})},
       .outputs = {untyped("logits"), untyped("present")},
       .nodes = {node("CastLike", {"input_ids", "past"}, {"tokens"}),
                 node("Concat", {"past", "tokens"}, {"present"}, {attribute("axis", 1)}),
                 node("ReduceSum", {"present"}, {"sum"}),
                 node("Mod", {"sum", "count"}, {"next"}, {attribute("fmod", 1)}),
                 node("OneHot", {"next", "count", "levels"}, {"logits"})},
       .weights = {weight("count", full({}, 11.0)), weight("levels", tensor({0.0F, 1.0F}))}});
}

Message small_encoder() {
  return model_file(
      {.inputs = {untyped("input_ids"), untyped("attention_mask")},
       .outputs = {untyped("states")},
       .nodes = {node("Gather", {"table", "input_ids"}, {"words"}),
                 node("MatMul", {"words", "w"}, {"mixed"}), node("Tanh", {"mixed"}, {"states"})},
       .weights = {weight("table", randn({500, 16})), weight("w", randn({16, 16}))}});
}

TEST(Examples, GenerateFeedsEachTokenBackWithTheCache) {
  const Folder folder;
  const std::string model = folder.write("decoder.onnx", summing_decoder());
  const Outcome outcome =
      run_program({TENON_GENERATE, model, Device::best().name(), "--count", "8", "1", "2"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(outcome.out.starts_with("3 6 1 2 4 8 5 10\n")) << outcome.out;
}

TEST(Examples, GenerateSavesTheLogitsOfForcedTokens) {
  const Folder folder;
  const std::string model = folder.write("decoder.onnx", summing_decoder());
  const std::string logits = folder.path("logits.npy");
  const Outcome outcome = run_program(
      {TENON_GENERATE, model, Device::best().name(), "--logits", logits, "7", "7", "1"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(holds(load_tensor(logits).argmax(-1), {7, 3, 4}));
}

// Each token's embedding is a unit vector of its own, so a cosine counts the tokens in common.
TEST(Examples, EmbedComparesSentences) {
  const Folder folder;
  const Tensor table = (arange(10).unsqueeze(1) == arange(10)).to(DType::float32);
  const Message model = model_file({.inputs = {untyped("input_ids"), untyped("attention_mask")},
                                    .outputs = {untyped("states")},
                                    .nodes = {node("Gather", {"table", "input_ids"}, {"states"})},
                                    .weights = {weight("table", table)}});
  const Outcome outcome = run_program({TENON_EMBED, folder.write("encoder.onnx", model),
                                       folder.write("tokenizer.json", bert_like()), "Dog", "dogs"});
  EXPECT_EQ(outcome.out, " 1.000  0.866  Dog\n 0.866  1.000  dogs\n") << outcome.err;
}

TEST(Examples, EmbedGivesTheSerialAnswers) {
  const Folder folder;
  const Outcome outcome =
      run_program({TENON_EMBED, folder.write("encoder.onnx", small_encoder()),
                   folder.write("tokenizer.json", bert_like()), "--requests", "2000", "cat",
                   "cats, dogs", "", "dog dog dog cat, cat cats dogs", "dogs"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"2000 requests", "of which 0 differ"}));
}

}  // namespace
}  // namespace tenon::test
