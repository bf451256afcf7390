#include "cli/decoder.hpp"

#include <tenon/factories.hpp>
#include <tenon/math.hpp>

#include <stdexcept>
#include <utility>
#include <vector>

#include "cli/inputs.hpp"

namespace tenon::cli {
namespace {

constexpr const char* kTokens = "input_ids";

Tensor as_row(const std::vector<std::int64_t>& tokens) {
  return tensor(tokens).view({1, -1});
}

}  // namespace

Decoder::Decoder(const Model& model, NamedTensors given, std::int64_t max_length)
    : model_(model),
      runner_(model),
      given_(std::move(given)),
      ones_(ones({1, max_length}, {DType::int64, model.device()})),
      positions_(cumsum(ones_, 1) - 1) {
  if (!find_input(model, kTokens)) {
    throw std::runtime_error("--decode needs a language model, with an input named 'input_ids'");
  }
  runner_.carry_caches();
}

std::int64_t Decoder::start(std::int64_t prompt_length) {
  runner_.reset();
  length_ = 0;
  std::vector<std::int64_t> prompt(prompt_length);
  for (std::int64_t i = 0; i < prompt_length; ++i) {
    prompt[i] = i % 2;  // Every vocabulary has these.
  }
  return feed(as_row(prompt));
}

std::int64_t Decoder::next(std::int64_t token) {
  return feed(as_row({token}));
}

Inspection Decoder::inspect(std::int64_t token) {
  return runner_.inspect(inputs_for(as_row({token})));
}

NamedTensors Decoder::inputs_for(const Tensor& tokens) {
  const std::int64_t seen = std::exchange(length_, length_ + tokens.numel());
  NamedTensors inputs = given_;
  const auto offer = [&](const std::string& name, const Tensor& value) {
    const Port* port = find_input(model_, name);
    if (port) inputs.emplace(name, value.to(port->dtype.value_or(value.dtype())));
  };
  offer(kTokens, tokens);
  offer("attention_mask", ones_.slice(1, 0, length_));
  offer("position_ids", positions_.slice(1, seen, length_));
  offer("cache_position", positions_[0].slice(0, seen, length_));
  offer("use_cache_branch", full({1}, seen > 0));
  return inputs;
}

// The first output that is not carried holds the logits, of which the last row counts.
std::int64_t Decoder::feed(const Tensor& tokens) {
  const std::vector<Tensor> outputs = runner_.run(inputs_for(tokens));
  if (outputs.empty() || outputs.front().dim() == 0) {
    throw std::runtime_error("--decode needs a language model, whose first output is its logits");
  }
  const Tensor& logits = outputs.front();
  return argmax(logits.view({-1, logits.size(-1)})[-1]).item<std::int64_t>();
}

}  // namespace tenon::cli
