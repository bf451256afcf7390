#include "core/text/generation/model_files.hpp"

#include <array>
#include <map>
#include <string_view>

#include "core/support/error.hpp"
#include "system/folder.hpp"
#include "system/paths.hpp"

namespace tenon::core::generation {
namespace {

// The files of one variant.
struct ExportedParts {
  std::string merged_decoder;
  std::string later_decoder;
  std::string first_decoder;
  std::string encoder;
  std::string whole;

  // A merged decoder is preferred to a split one, which holds the weights twice.
  std::optional<ModelFiles> choose() const {
    if (!merged_decoder.empty()) return ModelFiles{encoder, "", merged_decoder};
    if (!later_decoder.empty()) return ModelFiles{encoder, first_decoder, later_decoder};
    if (!whole.empty()) return ModelFiles{encoder, "", whole};
    if (!first_decoder.empty()) return ModelFiles{encoder, "", first_decoder};
    return std::nullopt;
  }
};

using PartsByVariant = std::map<std::string, ExportedParts>;

struct PartName {
  std::string_view stem;
  std::string ExportedParts::*path;
};

// A name comes before any other that it starts with.
constexpr std::array kPartNames{
    PartName{"decoder_model_merged", &ExportedParts::merged_decoder},
    PartName{"decoder_with_past_model", &ExportedParts::later_decoder},
    PartName{"decoder_model", &ExportedParts::first_decoder},
    PartName{"encoder_model", &ExportedParts::encoder},
    PartName{"model", &ExportedParts::whole},
};

void add_part(const std::string& folder, const std::string& name, PartsByVariant& variants) {
  const std::string stem = name.substr(0, name.rfind('.'));
  for (const PartName& part : kPartNames) {
    const std::string prefix = concat(part.stem, '_');
    if (stem != part.stem && !stem.starts_with(prefix)) continue;
    const std::string variant = stem == part.stem ? "" : stem.substr(prefix.size());
    variants[variant].*part.path = system::path_in(folder, name);
    return;
  }
}

// A file in the folder itself takes the place of its namesake in "onnx".
PartsByVariant list_variants(const std::string& folder) {
  PartsByVariant variants;
  for (const std::string& place : {system::path_in(folder, "onnx"), folder}) {
    for (const std::string& name : system::names_in(place)) {
      if (name.ends_with(".onnx")) add_part(place, name, variants);
    }
  }
  return variants;
}

ModelFiles files_named_by(const Config& config, const std::string& folder) {
  const auto path_of = [&](const std::string& name) {
    return name.empty() ? name : system::path_in(folder, name);
  };
  return {path_of(config.encoder_file), "", path_of(config.decoder_file)};
}

}  // namespace

ModelFiles find_model_files(const std::string& folder, const Config& config,
                            const std::string& variant) {
  if (!config.decoder_file.empty() && variant.empty()) return files_named_by(config, folder);

  PartsByVariant variants = list_variants(folder);
  const std::string plain_encoder = variants[""].encoder;
  std::map<std::string, ModelFiles> choices;
  std::vector<std::string> names;
  for (auto& [name, parts] : variants) {
    if (parts.encoder.empty()) parts.encoder = plain_encoder;
    const std::optional<ModelFiles> files = parts.choose();
    if (!files) continue;
    choices.emplace(name, *files);
    names.push_back(name.empty() ? "the plain one" : concat("'", name, "'"));
  }

  if (choices.contains(variant)) return choices.at(variant);
  if (variant.empty() && choices.size() == 1) return choices.begin()->second;
  if (choices.empty()) {
    fail(TENON_ERROR_IO, folder,
         ": there is no model.onnx or decoder_model_merged.onnx, here or in onnx/; export the "
         "model with optimum or onnxruntime-genai");
  }
  const std::string problem =
      variant.empty() ? "a variant must be chosen" : concat("there is no variant '", variant, "'");
  reject(folder, problem, "; it has ", join(names, ", "));
}

}  // namespace tenon::core::generation
