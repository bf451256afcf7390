// One sequence's cache, and the steps that extend it.
#pragma once

#include <array>
#include <list>
#include <mutex>

#include "core/model/runner.hpp"
#include "core/text/generation/networks.hpp"
#include "core/text/generation/sampling.hpp"
#include "core/text/generation/step_inputs.hpp"

namespace tenon::core::generation {

// Feeding only enqueues work. A step's token stays on the device for the next step, so that one can
// be queued before the host has read it. At most two tokens may be unread.
//
// One thread uses a session at a time. After an exception it is good only for destroying.
class Session {
 public:
  explicit Session(const Networks& networks);

  std::int64_t length() const { return length_; }

  // How many of the prompt's first tokens the cache could stand for. Never all of them, since only
  // a step gives a token.
  std::int64_t reusable_length(std::span<const std::int64_t> prompt) const;
  // Keeps that much of the cache if it can be rewound, and else nothing.
  void resume(std::span<const std::int64_t> prompt);
  void restart(Handover handover = {});
  // Sizes the cache for a prompt and the start of its answer, so that it is not copied meanwhile.
  void reserve(std::int64_t prompt_length, std::int64_t max_tokens);

  // Each of these two leaves one more token to read.
  void feed(std::span<const std::int64_t> tokens, Sampler& sampler);
  void feed_chosen(Sampler& sampler);

  // Waits for the oldest unread token, which may be kNoToken.
  std::int64_t read();
  // Waits for a step that was queued ahead, and drops its token. On an asynchronous device this is
  // where an index out of range is reported, which reading a token does not do.
  void drain();

 private:
  // A step reads its token from one slot, and writes its choice to the other.
  struct Slot {
    Tensor on_device;
    Tensor on_host;
  };

  Slot& slot(std::uint64_t choice) { return slots_[choice % slots_.size()]; }
  bool is_faster_afresh(std::int64_t prompt_length, std::int64_t reused_length) const;
  void step(const Tensor& tokens, const Sampler& sampler);
  void run_first_decoder(std::span<const onnx::GivenInput> inputs,
                         std::span<const onnx::GivenInput> targets);
  void send_choice(Sampler& sampler);

  const Networks& networks_;
  std::shared_ptr<onnx::Runner> runner_;
  StepInputs inputs_;
  std::optional<StepInputs> first_inputs_;
  Handover handover_;

  std::int64_t length_ = 0;  // Of the cache.
  Tokens tokens_;            // Those in the cache, and then any that were read but not fed.
  std::array<Slot, 2> slots_;
  std::uint64_t chosen_count_ = 0;
  std::uint64_t read_count_ = 0;
};

// The idle sessions of a model: as many as generations have overlapped in time. Thread-safe.
class SessionPool final : public Cache {
 public:
  // The one that shares most with the prompt, or of those the one that has been idle longest.
  std::unique_ptr<Session> borrow(const Networks& networks, std::span<const std::int64_t> prompt);
  void give_back(std::unique_ptr<Session> session);

  void trim() override;

 private:
  std::mutex mutex_;
  std::list<std::unique_ptr<Session>> idle_;  // The longest idle first.
};

}  // namespace tenon::core::generation
