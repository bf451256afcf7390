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

std::int64_t Decoder::start(std::int64_t prompt_length, std::int64_t count) {
  runner_.reset();
  length_ = 0;
  last_length_ = prompt_length + count;
  std::vector<std::int64_t> prompt(prompt_length);
  for (std::int64_t i = 0; i < prompt_length; ++i) {
    prompt[i] = i % 2;  // Every vocabulary has these.
  }
  feed(tensor(prompt).view({1, -1}));
  return read();
}

std::int64_t Decoder::next() {
  const std::size_t steps_ahead = model_.device() == Device::cpu() ? 1 : 2;
  while (unread_.size() < steps_ahead && length_ < last_length_) {
    feed(chosen_);
  }
  return read();
}

Inspection Decoder::inspect() {
  return runner_.inspect(inputs_for(chosen_));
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
void Decoder::feed(const Tensor& tokens) {
  const std::vector<Tensor> outputs = runner_.run(inputs_for(tokens));
  if (outputs.empty() || outputs.front().dim() == 0) {
    throw std::runtime_error("--decode needs a language model, whose first output is its logits");
  }
  const Tensor& logits = outputs.front();
  chosen_ = argmax(logits.view({-1, logits.size(-1)})[-1]).view({1, 1});
  unread_.push_back(empty_pinned({1, 1}, DType::int64, model_.device()));
  unread_.back().copy_from(chosen_, /*non_blocking=*/true);
}

// Reading pinned memory waits for the transfer to it, and not for the work queued after that.
std::int64_t Decoder::read() {
  const auto token = unread_.front().item<std::int64_t>();
  unread_.pop_front();
  return token;
}

}  // namespace tenon::cli
