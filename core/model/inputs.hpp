// Matching what a caller gives to what a model takes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/network.hpp"
#include "core/support/error.hpp"

namespace tenon::core::onnx {

struct GivenInput {
  std::optional<std::string_view> name;  // With none, its position counts.
  Tensor tensor;
};

// A tensor for each port, undefined where the default is wanted. Refuses inputs that are missing,
// unknown or repeated, on a third device, or of another type or shape than the model states.
std::vector<Tensor> match_inputs(std::span<const Port> ports, std::span<const GivenInput> given,
                                 const Device& device);

// Throws the error of a run again, adding which two inputs gave one named dimension different
// sizes. That alone is no error, since exporters also reuse a name for dimensions that are
// unrelated.
[[noreturn]] void rethrow_with_disagreement(const Error& error, std::span<const Port> ports,
                                            std::span<const Tensor> inputs);

}  // namespace tenon::core::onnx
