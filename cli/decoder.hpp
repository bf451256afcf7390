// Greedy decoding of a language model that has its cache as inputs and outputs.
#pragma once

#include <tenon/runner.hpp>

#include <cstdint>
#include <string>

namespace tenon::cli {

// Supplies the inputs that exporters give such a model, by their usual names.
class Decoder {
 public:
  // It will see at most `max_length` tokens. `given` holds any other inputs.
  Decoder(const Model& model, NamedTensors given, std::int64_t max_length);

  // Starts again from a made-up prompt. Gives the token that follows it.
  std::int64_t start(std::int64_t prompt_length);
  // Gives the token that follows this one.
  std::int64_t next(std::int64_t token);
  // Feeds a token a kernel at a time.
  Inspection inspect(std::int64_t token);

 private:
  NamedTensors inputs_for(const Tensor& tokens);
  std::int64_t feed(const Tensor& tokens);

  Model model_;
  Runner runner_;
  NamedTensors given_;
  Tensor ones_;       // A mask is its start.
  Tensor positions_;  // Counts up from zero.
  std::int64_t length_ = 0;
};

}  // namespace tenon::cli
