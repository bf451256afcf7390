#include "cli/outputs.hpp"

#include <cctype>
#include <map>
#include <stdexcept>

#include "cli/model_files.hpp"
#include "system/folder.hpp"
#include "system/paths.hpp"

namespace tenon::cli {
namespace {

// A file that the command reads or writes, with its role as a message gives it.
struct FileUse {
  std::string role;
  std::string path;
  bool is_text = false;
};

// The position comes first, so names that end up alike still get files of their own.
std::string file_name(std::size_t position, const std::string& name) {
  constexpr std::size_t kMaxLength = 128;
  std::string safe = name.substr(0, kMaxLength);
  for (char& letter : safe) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0;
    if (!is_plain && letter != '.' && letter != '-') letter = '_';
  }
  return std::to_string(position) + "_" + safe + ".npy";
}

std::vector<FileUse> files_read(const Arguments& arguments, const ModelInfo& model) {
  std::vector<FileUse> files{{"the model", arguments.model}};
  for (const std::string& location : model.weights_locations) {
    files.push_back({"the model's weights", system::path_beside(arguments.model, location)});
  }
  for (const GivenInput& input : arguments.inputs) {
    if (!input.is_literal) files.push_back({"the input '" + input.name + "'", input.source});
  }
  return files;
}

std::vector<FileUse> files_written(const Arguments& arguments, const ModelInfo& model) {
  std::vector<FileUse> files;
  if (arguments.output_dir) {
    for (const std::string& path : output_paths(*arguments.output_dir, model.outputs)) {
      files.push_back({"--output-dir", path});
    }
  }
  if (arguments.profile) files.push_back({"--profile", *arguments.profile, /*is_text=*/true});
  return files;
}

[[noreturn]] void refuse(const FileUse& output, const std::string& reason) {
  throw std::runtime_error(output.role + ": refusing to write " + output.path + ": " + reason);
}

void check_output(const FileUse& output, const std::string& target,
                  const std::vector<FileUse>& inputs) {
  for (const FileUse& input : inputs) {
    if (system::is_same_file(target, input.path)) {
      refuse(output, "that would overwrite " + input.role + ", " + input.path);
    }
  }
  if (has_model_name(output.path) || has_model_name(target)) {
    refuse(output, "by its name, that file is a model");
  }
  if (has_model_contents(target)) refuse(output, "that would overwrite a model");
  if (output.is_text && has_binary_contents(target)) {
    refuse(output, "that would overwrite binary data, which may be a model's weights");
  }
}

}  // namespace

std::vector<std::string> output_paths(const std::string& directory,
                                      const std::vector<Port>& outputs) {
  std::vector<std::string> paths;
  paths.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    paths.push_back(system::path_in(directory, file_name(i, outputs[i].name)));
  }
  return paths;
}

void check_outputs(const Arguments& arguments) {
  if (!arguments.output_dir && !arguments.profile) return;
  const ModelInfo model = Model::inspect(arguments.model);
  const std::vector<FileUse> inputs = files_read(arguments, model);
  std::map<std::string, std::string> taken;
  for (const FileUse& output : files_written(arguments, model)) {
    const std::string target = system::destination_of(output.path);
    check_output(output, target, inputs);
    const auto [earlier, is_new] = taken.emplace(target, output.path);
    if (!is_new) refuse(output, "that would overwrite the output " + earlier->second);
  }
}

}  // namespace tenon::cli
