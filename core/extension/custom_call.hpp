// Calling a registered op.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/extension/custom_op.hpp"
#include "core/node/node.hpp"

namespace tenon::core {

struct CustomAttribute {
  std::string name;
  std::vector<double> numbers;
  std::optional<std::string> text;
};

std::vector<Tensor> call_custom_op(const CustomOp& op, std::span<const Tensor> inputs,
                                   std::vector<CustomAttribute> attributes);

// The call that made a custom node. It lasts as long as the node.
struct CustomCall {
  const CustomOp& op;
  std::span<const tenon_attribute> attributes;
  // Their types and shapes, with the empty ones that the node leaves out.
  std::span<const tenon_buffer> inputs;
  std::span<const tenon_buffer> outputs;
};

CustomCall call_behind(const Custom& custom);

}  // namespace tenon::core
