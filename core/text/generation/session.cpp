#include "core/text/generation/session.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::generation {

Session::Session(const Networks& networks)
    : networks_(networks),
      runner_(onnx::Runner::create(networks.decoder())),
      inputs_(networks.decoder()->network(), networks.device()) {
  runner_->carry_caches();
  Device& device = networks.device();
  if (const onnx::Model* first = networks.first_decoder())
    first_inputs_.emplace(first->network(), device);
  for (Slot& slot : slots_) {
    slot.on_device = empty({1, 1}, networks.token_type(), device);
    slot.on_host = empty_pinned({1, 1}, networks.token_type(), device);
  }
}

int64_t Session::reusable_length(std::span<const int64_t> prompt) const {
  if (prompt.empty()) return 0;
  const auto cached = std::span(tokens_).first(length_);
  return std::ranges::mismatch(cached, prompt.first(prompt.size() - 1)).in1 - cached.begin();
}

// Some decoders take a chunk only while they have no cache, and after that a token at a time.
bool Session::is_faster_afresh(int64_t prompt_length, int64_t reused_length) const {
  constexpr int64_t kShortestGain = 16;
  constexpr int64_t kTokensPerStep = 4;  // How many tokens of a chunk cost as much as one step.
  if (networks_.chunk_length(/*has_past=*/true) > 1) return false;
  const int64_t chunk = std::min(prompt_length, networks_.chunk_length(/*has_past=*/false));
  return chunk - reused_length > std::max(kShortestGain, chunk / kTokensPerStep);
}

void Session::resume(std::span<const int64_t> prompt) {
  const int64_t length = reusable_length(prompt);
  // A cache that is still being handed over is not yet the runner's to rewind.
  const bool is_usable =
      length > 0 && (length == length_ || (handover_.empty() && runner_->can_rewind(length)));
  if (!is_usable || is_faster_afresh(std::ssize(prompt), length)) {
    restart();
  } else if (length < length_) {
    runner_->rewind(length);
    length_ = length;
  }
}

void Session::restart(Handover handover) {
  runner_->reset();
  handover_ = std::move(handover);
  length_ = 0;
}

// An answer may end long before its limit. Capacities are few, since a GPU needs a graph for each.
void Session::reserve(int64_t prompt_length, int64_t max_tokens) {
  constexpr int64_t kStep = 256;
  const int64_t length = prompt_length + std::min(max_tokens, 2 * kStep);
  runner_->reserve((length + kStep - 1) / kStep * kStep);
}

void Session::feed(std::span<const int64_t> tokens, Sampler& sampler) {
  tokens_.resize(length_);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  const Tensor all = unsqueeze(as_vector(tokens, networks_.device()), 0);
  for (int64_t start = 0; start < std::ssize(tokens);) {
    const int64_t count = std::min(std::ssize(tokens) - start, networks_.chunk_length(length_ > 0));
    step(narrow(all, 1, start, count), sampler);
    start += count;
  }
  send_choice(sampler);
}

void Session::feed_chosen(Sampler& sampler) {
  step(slot(chosen_count_ - 1).on_device, sampler);
  send_choice(sampler);
}

void Session::step(const Tensor& tokens, const Sampler& sampler) {
  const bool is_first = length_ == 0 && first_inputs_;
  const onnx::Model& model = is_first ? *networks_.first_decoder() : *networks_.decoder();
  std::vector<onnx::GivenInput> inputs =
      (is_first ? *first_inputs_ : inputs_).make(tokens, length_);
  std::vector<onnx::GivenInput> targets{{kChosenToken, slot(chosen_count_).on_device}};
  sampler.bind(inputs, targets);
  for (const auto& [name, tensor] : handover_) {
    if (find_port(model.network().inputs, name)) inputs.push_back({name, tensor});
  }

  if (is_first) {
    run_first_decoder(inputs, targets);
  } else {
    runner_->run_into(inputs, targets);
    std::erase_if(handover_, [&](const auto& entry) { return networks_.is_carried(entry.first); });
  }
  length_ += tokens.numel().fixed();
}

void Session::run_first_decoder(std::span<const onnx::GivenInput> inputs,
                                std::span<const onnx::GivenInput> targets) {
  onnx::Model& model = *networks_.first_decoder();
  const std::vector<Tensor> outputs = model.run(inputs);
  const std::span<const onnx::Port> ports = model.network().outputs;
  for (const onnx::GivenInput& target : targets)
    copy(target.tensor, outputs[find_port(ports, target.name.value_or("")) - ports.data()]);
  networks_.hand_over_caches(model, outputs, handover_);
}

void Session::send_choice(Sampler& sampler) {
  const Slot& chosen = slot(chosen_count_++);
  copy(chosen.on_host, chosen.on_device, /*non_blocking=*/true);
  sampler.advance();
}

// Reading pinned memory waits for the transfer to it, and not for the work queued after that.
int64_t Session::read() {
  return tokens_.emplace_back(item("generate", slot(read_count_++).on_host).integer());
}

void Session::drain() {
  current_stream(networks_.device())->synchronize();
  read_count_ = chosen_count_;
}

std::unique_ptr<Session> SessionPool::borrow(const Networks& networks,
                                             std::span<const int64_t> prompt) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();  // An allocation may trim this pool.
    return std::make_unique<Session>(networks);
  }
  const auto best = std::ranges::max_element(
      idle_, {}, [&](const auto& session) { return session->reusable_length(prompt); });
  std::unique_ptr<Session> session = std::move(*best);
  idle_.erase(best);
  return session;
}

void SessionPool::give_back(std::unique_ptr<Session> session) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(session));
}

void SessionPool::trim() {
  std::list<std::unique_ptr<Session>> dropped;  // Freed after the lock's release.
  const std::lock_guard lock(mutex_);
  dropped.swap(idle_);
}

}  // namespace tenon::core::generation
