// Greedy decoding of a language model that has its cache as inputs and outputs.
#pragma once

#include <tenon/runner.hpp>

#include <cstdint>
#include <deque>
#include <string>

namespace tenon::cli {

// Supplies the inputs that exporters give such a model, by their usual names.
class Decoder {
 public:
  // It will see at most `max_length` tokens. `given` holds any other inputs.
  Decoder(const Model& model, NamedTensors given, std::int64_t max_length);

  // Starts again from a made-up prompt, for `count` calls of next. Gives the token that follows it.
  std::int64_t start(std::int64_t prompt_length, std::int64_t count);
  // Gives the token that follows the last. On a GPU, the step after it is queued first.
  std::int64_t next();
  // Feeds the last token a kernel at a time.
  Inspection inspect();

 private:
  NamedTensors inputs_for(const Tensor& tokens);
  void feed(const Tensor& tokens);
  std::int64_t read();

  Model model_;
  Runner runner_;
  NamedTensors given_;
  Tensor ones_;       // A mask is its start.
  Tensor positions_;  // Counts up from zero.
  std::int64_t length_ = 0;
  std::int64_t last_length_ = 0;  // Once the last token has been fed.
  Tensor chosen_;                 // The latest token, on the device.
  std::deque<Tensor> unread_;     // Tokens on their way to the host.
};

}  // namespace tenon::cli
