// A language model's ONNX files, loaded and checked against each other.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "core/model/model.hpp"
#include "core/text/generation/model_files.hpp"

namespace tenon::core::generation {

// What an encoder, or a split decoder's first step, hands to the decoder, by its inputs' names.
using Handover = std::map<std::string, Tensor, std::less<>>;

// Its decoders give a sampled token in place of their logits. Thread-safe.
class Networks {
 public:
  Networks(const ModelFiles& files, const Config& config, Device& device, Precision precision);

  Device& device() const { return decoder_->device(); }
  const std::shared_ptr<onnx::Model>& decoder() const { return decoder_; }
  // Null unless the decoder is split.
  onnx::Model* first_decoder() const { return first_decoder_.get(); }

  bool has_encoder() const { return encoder_ != nullptr; }
  bool takes_features() const;
  std::vector<std::int64_t> feature_shape() const;
  std::int64_t vocabulary_size() const { return vocabulary_size_; }
  DType token_type() const;
  // How many tokens of a prompt one step takes.
  std::int64_t chunk_length(bool has_past) const;
  // Whether the decoder's runner keeps this input from step to step.
  bool is_carried(std::string_view input) const;

  // `source` is tokens as [1, count], or features with or without a batch of 1.
  Handover encode(const Tensor& source) const;
  // Adds the keys and values among a model's outputs.
  void hand_over_caches(const onnx::Model& from, std::span<const Tensor> outputs,
                        Handover& handover) const;

 private:
  std::shared_ptr<onnx::Model> load_decoder(const std::string& path, const Config& config,
                                            onnx::Model::Options options);
  bool is_handed_over(std::string_view input) const;
  void check_inputs(const onnx::Model& decoder) const;

  std::shared_ptr<onnx::Model> encoder_;
  std::shared_ptr<onnx::Model> first_decoder_;
  std::shared_ptr<onnx::Model> decoder_;
  std::int64_t vocabulary_size_ = 0;
};

}  // namespace tenon::core::generation
