// Finding a folder's files and reading its settings.
#include <filesystem>

#include "system/paths.hpp"
#include "tests/formats/onnx_writer.hpp"
#include "tests/generation/fixture.hpp"

namespace tenon::test {
namespace {

class ModelFolders : public testing::Test {
 protected:
  ModelFolders() { ToyModel::saying("plain", 1).write(folder_); }

  LanguageModel open(const std::string& variant = "") const {
    return LanguageModel(folder_.path(""), {Device::cpu(), Precision::model, variant});
  }
  void add_model(const std::string& name, const std::string& text) const {
    const Folder other;
    ToyModel::saying(text, 1).write(other);
    folder_.write(name, other.read("model.onnx"));
  }
  void remove(const std::string& name) const {
    std::filesystem::remove(system::to_path(folder_.path(name)));
  }
  testing::AssertionResult is_refused(ErrorCode code, const std::vector<std::string>& phrases) {
    return fails([&] { open(); }, code, phrases);
  }

  const Folder folder_;
};

TEST_F(ModelFolders, MayKeepVariantsInASubfolder) {
  add_model("onnx/model_q4.onnx", "four");
  EXPECT_EQ(open().generate("?").text, "plain");
  EXPECT_EQ(open("q4").generate("?").text, "four");
  EXPECT_TRUE(fails([&] { open("q8"); }, ErrorCode::invalid_argument, {"'q8'", "'q4'"}));
  remove("model.onnx");
  EXPECT_EQ(open().generate("?").text, "four");
  add_model("onnx/model_fp16.onnx", "half");
  EXPECT_TRUE(is_refused(ErrorCode::invalid_argument, {"must be chosen", "'fp16', 'q4'"}));
}

// Windows needs another spelling for a path of more than 260 letters.
TEST_F(ModelFolders, MayHaveALongPath) {
  const std::string deep(240, 'x');
  for (const char* name : {"config.json", "model.onnx", "tokenizer.json"}) {
    folder_.write(deep + '/' + name, folder_.read(name));
  }
  EXPECT_EQ(LanguageModel(folder_.path(deep)).generate("?").text, "plain");
}

TEST_F(ModelFolders, HaveTheirGenerationConfigReplaceTheOtherSettings) {
  folder_.write(
      "config.json",
      R"({"vocab_size": 264, "n_positions": 50, "max_new_tokens": 2, "eos_token_id": 97})");
  EXPECT_EQ(open().generate("?").text, "pl");
  folder_.write("generation_config.json", R"({"eos_token_id": 110, "top_k": null})");
  EXPECT_EQ(open().generate("?").text, "plai");
  EXPECT_EQ(open().context_length(), 50);
}

TEST_F(ModelFolders, MayHaveBeenSavedWithAByteOrderMarkAndCarriageReturns) {
  folder_.write("generation_config.json", "\xEF\xBB\xBF{\r\n  \"max_new_tokens\": 3\r\n}\r\n");
  EXPECT_EQ(open().generate("?").text, "pla");
}

TEST_F(ModelFolders, StateTheirContextInManyWays) {
  const auto context_of = [&](const std::string& members) {
    folder_.write("config.json", R"({"vocab_size": 264, )" + members + "}");
    return open().context_length();
  };
  EXPECT_EQ(context_of(R"("max_target_positions": 448, "max_position_embeddings": 9)"), 448);
  EXPECT_EQ(context_of(R"("text_config": {"vocab_size": 264, "n_positions": 77})"), 77);
  EXPECT_EQ(context_of(R"("max_position_embeddings": 131072, "rope_scaling": {"type": "longrope"},
                          "original_max_position_embeddings": 4096)"),
            4096);
  EXPECT_EQ(context_of(R"("n_layer": 2)"), 0);
}

TEST_F(ModelFolders, NameWhatTheyLack) {
  EXPECT_TRUE(fails([&] { LanguageModel(folder_.path("model.onnx")); }, ErrorCode::io,
                    {"model.onnx", "not a folder"}));
  remove("tokenizer.json");
  EXPECT_TRUE(is_refused(ErrorCode::io, {"tokenizer.json"}));
  remove("model.onnx");
  EXPECT_TRUE(is_refused(ErrorCode::io, {"no model.onnx", "optimum"}));
  remove("config.json");
  EXPECT_TRUE(is_refused(ErrorCode::io, {"config.json"}));
}

TEST_F(ModelFolders, NameASettingThatIsWrong) {
  const auto refuses = [&](const std::string& text, const std::string& phrase) {
    folder_.write("generation_config.json", text);
    return is_refused(ErrorCode::format, {"generation_config.json", phrase});
  };
  EXPECT_TRUE(refuses(R"({"top_k": "many"})", "top_k"));
  EXPECT_TRUE(refuses(R"({"eos_token_id": [1, 2.5]})", "eos_token_id"));
  EXPECT_TRUE(refuses(R"({"forced_decoder_ids": [[1]]})", "forced_decoder_ids"));
  EXPECT_TRUE(refuses(R"({"top_k": 5)", "JSON"));
  EXPECT_TRUE(refuses("[]", "object"));
}

TEST_F(ModelFolders, MustHoldADecoderWithACache) {
  const auto refuses = [&](const Names& inputs, const Names& outputs, const std::string& phrase) {
    GraphSpec graph;
    for (const std::string& name : inputs) {
      const bool is_mask = name == "attention_mask";
      graph.inputs.push_back(is_mask ? port(name, DType::float32, {"1", "1", "new", "total"})
                                     : untyped(name));
    }
    for (const std::string& name : outputs) {
      graph.nodes.push_back(node("Identity", {inputs.front()}, {name}));
      graph.outputs.push_back(untyped(name));
    }
    folder_.write("model.onnx", model_file(graph));
    return is_refused(ErrorCode::unsupported, {"model.onnx", phrase});
  };
  EXPECT_TRUE(refuses({"input_ids"}, {"last_hidden_state"}, "no output 'logits'"));
  EXPECT_TRUE(refuses({"inputs_embeds"}, {"logits"}, "no input 'input_ids'"));
  EXPECT_TRUE(refuses({"input_ids"}, {"logits"}, "-with-past"));
  EXPECT_TRUE(refuses({"input_ids", "past", "pixels"}, {"logits", "present"}, "'pixels'"));
  EXPECT_TRUE(
      refuses({"input_ids", "past", "attention_mask"}, {"logits", "present"}, "'attention_mask'"));
  EXPECT_TRUE(refuses({"input_ids", "past", "encoder_hidden_states"}, {"logits", "present"},
                      "no encoder_model.onnx"));
}

}  // namespace
}  // namespace tenon::test
