// The subcommands and their arguments. Each prints its answer, or throws.
#pragma once

#include <tenon/graph.hpp>
#include <tenon/language_model.hpp>
#include <tenon/model.hpp>

#include <optional>
#include <string>
#include <vector>

#include "cli/sizes.hpp"

namespace tenon::cli {

// One --input.
struct GivenInput {
  std::string name;
  std::string source;  // A file's path, or a literal's JSON.
  bool is_literal = false;
};

struct Arguments {
  std::string model;
  std::vector<GivenInput> inputs;
  NamedSizes dims;
  std::string device = "auto";
  Precision precision = Precision::model;
  int threads = 0;  // 0 leaves the library's default.
  bool json = false;
  std::optional<PlanFormat> plan;
  std::optional<std::string> output_dir;
  std::optional<std::string> profile;
  std::optional<std::size_t> runs;
  std::optional<std::size_t> decode;  // How many tokens.
  std::int64_t prompt_length = 128;
  std::string prompt;
  std::string variant;
  GenerateOptions generating;
  std::string tokenizer;
  std::vector<std::string> texts;
  bool special = false;  // Special tokens that are spelt in a text count as tokens.
};

void list_devices(const Arguments& arguments);
void generate(const Arguments& arguments);
void inspect(const Arguments& arguments);
void run(const Arguments& arguments);
void bench(const Arguments& arguments);
void tokenize(const Arguments& arguments);

}  // namespace tenon::cli
