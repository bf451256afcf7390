// No output of the command replaces one of its inputs, or any model.
#include <gmock/gmock.h>
#include <tenon/tenon.hpp>

#include <filesystem>
#include <map>

#include "system/paths.hpp"
#include "tests/cli/command.hpp"
#include "tests/formats/folder.hpp"
#include "tests/formats/onnx_writer.hpp"
#include "tests/support/system.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

class Outputs : public testing::Test {
 protected:
  Outputs() {
    folder_.write("data/w", bytes_of<float>({1, 2}));
    save_npy(input_, ones({2}));
  }

  Names run_with(Names options) const {
    options.insert(options.begin(), {"run", model_, "--device=cpu", "--input=x=" + input_});
    return options;
  }

  std::map<std::string, std::string> all_files() const {
    std::map<std::string, std::string> files;
    for (const fs::path& path : fs::recursive_directory_iterator(root_)) {
      files[path.string()] = folder_.read(path.lexically_relative(root_).string());
    }
    return files;
  }

  void expect_refused(const Names& arguments, const std::string& cause, int status = 1) const {
    const auto before = all_files();
    const Outcome outcome = run_tenon(arguments);
    EXPECT_EQ(outcome.status, status) << arguments.back();
    EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(all_files(), before);
  }

  const Folder folder_;
  const fs::path root_ = system::to_path(folder_.path(""));
  const std::string input_ = folder_.path("0_y.npy");
  const std::string model_ =
      folder_.write("net", model_file({{port("x", DType::float32, {"2"})},
                                       {untyped("y")},
                                       {node("Add", {"x", "w"}, {"y"})},
                                       {external_weight("w", {2}, "data/w", 0)}}));
};

TEST_F(Outputs, ATraceReplacesNoInputUnderAnyName) {
  const std::pair<std::string, std::string> inputs[] = {
      {"net", "the model,"}, {"data/w", "the model's weights"}, {"0_y.npy", "the input 'x'"}};
  for (const auto& [name, role] : inputs) {
    Names spellings{name, "data/../" + name, "hard"};
    fs::create_hard_link(root_ / name, root_ / "hard");
    if (make_symbolic_link(name, folder_.path("symbolic"))) spellings.emplace_back("symbolic");
    for (const std::string& spelling : spellings) {
      expect_refused(run_with({"--profile", folder_.path(spelling)}), role);
    }
    fs::remove(root_ / "symbolic");
    fs::remove(root_ / "hard");
  }
}

TEST_F(Outputs, AnOutputFolderReplacesNoInput) {
  const bool has_links = make_symbolic_link("data", folder_.path("link"));
  for (const char* spelling : {"", "new/..", "new/../link/.."}) {
    expect_refused(run_with({"--output-dir", folder_.path(spelling)}), "the input 'x'");
  }
  if (!has_links) return;
  make_symbolic_link("w", folder_.path("data/0_y.npy"));
  expect_refused(run_with({"--output-dir", folder_.path("data")}), "the model's weights");
}

TEST_F(Outputs, DoNotReplaceEachOther) {
  expect_refused(
      run_with({"--output-dir", folder_.path("out"), "--profile", folder_.path("out/./0_y.npy")}),
      "the output");
}

TEST_F(Outputs, AnotherModelIsKnownByItsName) {
  for (const char* name : {"a.onnx", "B.ONNX", "c.onnx.data", "d.safetensors", "e.gguf", "f.pt"}) {
    expect_refused({"bench", "--profile", folder_.write(name, "?"), model_}, "by its name");
  }
  if (make_symbolic_link("a.onnx", folder_.path("trace.json"))) {
    expect_refused({"bench", "--profile", folder_.path("trace.json"), model_}, "by its name");
  }
  expect_refused({"bench", "--profile", folder_.path("a.onnx")}, "MODEL is required", 2);
}

TEST_F(Outputs, AnotherModelIsKnownByItsContents) {
  save_safetensors(folder_.path("blob"), {{"w", ones({2})}});
  const std::string onnx = folder_.read("net");
  for (const std::string& contents :
       Names{folder_.read("blob"), onnx, onnx.substr(0, 20), "GGUF\3", "PK\3\4"}) {
    expect_refused({"bench", "--profile", folder_.write("blob", contents), model_}, "a model");
  }
}

TEST_F(Outputs, ATraceDoesNotReplaceRawWeights) {
  const std::string weights = folder_.write("other.weights", "\x12\x83\x40\x3f");
  expect_refused({"bench", "--profile", weights, model_}, "binary data");
}

// Windows needs another spelling for a path of more than 260 letters.
TEST_F(Outputs, MayHaveLongPathsAndStillReplaceNoInput) {
  const std::string folder = folder_.path(std::string(240, 'x') + "/out");
  const std::string output = folder + "/0_y.npy";
  ASSERT_EQ(run_tenon(run_with({"--output-dir", folder})).err, "");
  EXPECT_THAT(run_tenon({"run", model_, "--input=x=" + output, "--output-dir", folder}).err,
              testing::HasSubstr("overwrite the input 'x'"));
  EXPECT_THAT(run_tenon(run_with({"--profile", output})).err, testing::HasSubstr("binary data"));
  EXPECT_THAT(load_tensor(output).to_vector<float>(), testing::ElementsAre(2, 3));
}

TEST_F(Outputs, NeedAFolderThatCanBeMade) {
  for (const char* name : {"data/w", "data/w/out"}) {
    expect_refused(run_with({"--output-dir", folder_.path(name)}), "cannot make the directory");
  }
}

TEST_F(Outputs, ReplaceThoseOfAnEarlierRun) {
  const Names arguments =
      run_with({"--output-dir", folder_.path("out"), "--profile", folder_.path("out/trace")});
  ASSERT_EQ(run_tenon(arguments).status, 0);
  save_npy(input_, zeros({2}));
  ASSERT_EQ(run_tenon(arguments).status, 0);
  EXPECT_THAT(load_tensor(folder_.path("out/0_y.npy")).to_vector<float>(),
              testing::ElementsAre(1, 2));
}

}  // namespace
}  // namespace tenon::test
