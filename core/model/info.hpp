// A model's description, in the form that the C API gives it.
#pragma once

#include <tenon/c/model.h>

#include <deque>
#include <string>
#include <vector>

#include "core/model/network.hpp"

namespace tenon::core::onnx {

// Owns what the C struct points to.
class ModelInfo : public tenon_model_info {
 public:
  explicit ModelInfo(const Network& network);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;

 private:
  const char* keep(std::string_view text);
  tenon_port convert(const Port& port);
  tenon_labels keep_labels(const Port& port);

  // A deque's items stay where they are as it grows.
  std::deque<std::string> texts_;
  std::deque<std::vector<tenon_dimension>> shapes_;
  std::deque<std::vector<tenon_label>> labels_;
  std::vector<tenon_port> inputs_;
  std::vector<tenon_port> outputs_;
  std::vector<tenon_labels> output_labels_;
  std::vector<tenon_operator_count> operators_;
  std::vector<const char*> unsupported_;
  std::vector<tenon_opset> opsets_;
  std::vector<tenon_metadata_entry> metadata_;
  std::vector<const char*> weights_locations_;
};

}  // namespace tenon::core::onnx
