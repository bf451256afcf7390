// Finding a language model's ONNX files, by the names that exporters give them.
#pragma once

#include <string>

#include "core/text/generation/config.hpp"

namespace tenon::core::generation {

// A path is empty where the model has no such part.
struct ModelFiles {
  std::string encoder;
  std::string first_decoder;  // A split decoder's file for the first step, which takes no cache.
  std::string decoder;
};

// Looks in the folder and in its "onnx". The variant "q4" means files such as "model_q4.onnx". With
// none it takes the plain files, or else the only variant that there is.
ModelFiles find_model_files(const std::string& folder, const Config& config,
                            const std::string& variant);

}  // namespace tenon::core::generation
