// Writes the files that the fuzzers start from: write_seeds FOLDER
#include <tenon/tenon.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/inputs.hpp"
#include "tests/fuzz/seed_models.hpp"
#include "tests/tokenizer/files.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

void write(const fs::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << bytes << std::flush;
}

void write_tensors(const fs::path& npy, const fs::path& safetensors) {
  for (const DType dtype :
       {DType::boolean, DType::uint8, DType::int64, DType::float16, DType::float32}) {
    const NamedTensors tensors{{"scalar", ones({}, dtype)},
                               {"empty", ones({0, 3}, dtype)},
                               {"block", arange(6).view({1, 2, 3}).to(dtype)}};
    const std::string type = tenon_dtype_name(static_cast<tenon_dtype>(dtype));
    save_safetensors(safetensors / type, tensors);
    for (const auto& [name, tensor] : tensors) {
      save_npy(npy / (type + name), tensor);
    }
  }

  // What Tenon reads but never writes.
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 1, 2), }\n";
  const char length[] = {static_cast<char>(header.size()), 0, 0, 0};
  write(npy / "foreign",
        std::string("\x93NUMPY\2\0", 8) + std::string(length, sizeof length) + header + "aabbccdd");
}

// Each is a tokenizer.json, a NUL and a text. The last is small, so that changes hit its regex.
void write_tokenizers(const fs::path& folder) {
  const std::string text =
      " The cat's <s>A\u0301b</s> aaa 123\u00BD\n\u4E2D[SEP] \U0001F600<|end|>";
  const std::string regex_file =
      R"json({"normalizer":{"type":"NFKC"},"model":{"unk_id":0,"vocab":[["a",-1.5]]},
    "pre_tokenizer":{"type":"Split","pattern":{"Regex":"(?i)^[^a[.-]\\s]{,2}+|(?<=\\x41)\\p{^Han}\\B"}}})json";
  int count = 0;
  for (const std::string& file :
       {gpt2_like(), llama_like(), bert_like(), t5_like(), version_2_file(), regex_file}) {
    Tokenizer::from_json(file).encode(text);
    write(folder / std::to_string(count++), (file + '\0').append(text));
  }
}

// A seed that is refused would leave its operator unexplored, so each is run.
bool write_models(const fs::path& folder) {
  bool all_run = true;
  int count = 0;
  for (const Message& file : seed_models()) {
    const fs::path path = folder / std::to_string(count++);
    write(path, file);
    try {
      const Model model(path);
      model.run(made_up_inputs(model));
    } catch (const Error& error) {
      std::cerr << path.string() << ": " << error.what() << '\n';
      all_run = false;
    }
  }
  write(folder / "external",
        model_file({{}, {untyped("w")}, {}, {external_weight("w", {2}, "weights", 4)}}));
  return all_run;
}

}  // namespace
}  // namespace tenon::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: write_seeds FOLDER");
  const std::filesystem::path root = argv[1];
  for (const char* format : {"npy", "safetensors", "onnx", "tokenizer"}) {
    std::filesystem::create_directories(root / format);
  }
  tenon::test::write_tensors(root / "npy", root / "safetensors");
  tenon::test::write_tokenizers(root / "tokenizer");
  return tenon::test::write_models(root / "onnx") ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
