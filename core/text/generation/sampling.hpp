// Choosing a token on the device, as the last step of the decoder's own graph.
#pragma once

#include <span>
#include <vector>

#include "core/model/inputs.hpp"
#include "core/ops/random.hpp"
#include "core/text/generation/options.hpp"

namespace tenon::core::generation {

// The output that a sampled decoder has in place of its logits: [1, 1], of the type of its ids.
inline constexpr std::string_view kChosenToken = "tenon.token";
// What it holds if no token can be chosen. It is still a valid index, for a step queued ahead.
inline constexpr std::int64_t kNoToken = -1;

// Adds a step that samples from the last row of `logits`, with the ports that Sampler binds.
void append_sampling(onnx::Network& network, onnx::ValueId logits, DType token_type);
bool is_sampling_input(std::string_view name);

// The tokens that one step may not choose, or else the only ones that it may.
struct Restriction {
  Tokens tokens;
  bool is_allow_list = false;

  bool operator==(const Restriction&) const = default;
};

// The sampling step's inputs during one generation. The settings are data, so that a new
// temperature or seed needs no new program.
class Sampler {
 public:
  // The repetition penalty applies to `prompt` too.
  Sampler(const Sampling& sampling, std::int64_t vocabulary_size,
          std::span<const std::int64_t> prompt, Device& device);

  // Holds for the steps from now on.
  void restrict_to(Restriction restriction);

  void bind(std::vector<onnx::GivenInput>& inputs, std::vector<onnx::GivenInput>& targets) const;
  // Call after a step whose token counts. The device may still be working on it.
  void advance();

 private:
  Tensor mask_of(std::span<const std::int64_t> tokens, bool value) const;

  std::int64_t vocabulary_size_;
  Device& device_;
  Generator generator_;
  Tensor candidate_count_;
  Tensor settings_;
  Tensor draws_;
  std::int64_t next_draw_ = 0;
  std::optional<Restriction> restriction_;
  // Masks over the vocabulary. One that is not needed is empty.
  Tensor banned_;
  Tensor seen_;
  Tensor next_seen_;
};

}  // namespace tenon::core::generation
