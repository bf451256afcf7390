// The rules that a program registers for its own ops.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/extension/custom_call.hpp"

namespace tenon::core::autodiff {

// A call that a gradient has reached, with all its operands and no undefined tensor.
struct CustomBackward {
  std::span<const tenon_attribute> attributes;
  std::vector<Tensor> inputs;
  std::vector<std::int32_t> is_wanted;
  std::vector<Tensor> outputs;
  std::vector<Tensor> cotangents;
};

// Gives a tensor for each input, which may be undefined if it is not wanted.
using CustomRule = std::function<std::vector<Tensor>(const CustomBackward& call)>;

void register_custom_rule(const CustomOp& op, const CustomRule& rule);

}  // namespace tenon::core::autodiff
