// How much of a model is weights, and where they are kept.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "core/formats/onnx/model_proto.hpp"

namespace tenon::core::onnx {

// A weight is an initialiser or the value of a Constant node, in any graph or function. Each counts
// once, however often its function is called.
struct WeightsSummary {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::set<std::string> locations;  // Of the external files.
};

WeightsSummary summarize_weights(const ModelProto& model);

}  // namespace tenon::core::onnx
