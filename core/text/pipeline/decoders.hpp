// Turning tokens back into text. Each step works on a stream: it takes the tokens in batches, and
// keeps for a later batch only what it cannot decide yet.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/text/json.hpp"

namespace tenon::core::text::pipeline {

// Each is well-formed UTF-8, before and after every step.
using Tokens = std::vector<std::string>;

class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual std::unique_ptr<Decoder> clone() const = 0;
  // Replaces a batch with its results. After the last batch nothing is held back.
  virtual void decode(Tokens& tokens, bool is_last) = 0;
};

using Decoders = std::vector<std::unique_ptr<Decoder>>;

// The text is what the last of them gives, joined.
Decoders read_decoders(const Json& file);

}  // namespace tenon::core::text::pipeline
