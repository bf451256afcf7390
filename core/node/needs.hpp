// Asking a backend whether, and in what form, it would run a node.
#pragma once

#include <tenon/plugin.h>

#include <array>

#include "core/node/node.hpp"

namespace tenon::core {

// The answer to a query.
class Needs {
 public:
  // Queries the backend. merge_dims must have been applied to the node.
  explicit Needs(const Node& node);

  // Whether the backend has a kernel for the node, if only through converted operands.
  bool is_supported() const { return is_supported_; }
  // Whether it takes the operands as they are.
  bool are_met() const { return are_met_; }

  const tenon_operand_needs& input(std::size_t index) const { return operands_[index]; }
  const tenon_operand_needs& output(std::size_t index) const {
    return operands_[input_count_ + index];
  }
  std::uint64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  std::array<tenon_operand_needs, TENON_MAX_OPERANDS> operands_;
  std::size_t input_count_;
  std::uint64_t workspace_bytes_ = 0;
  bool is_supported_ = true;
  bool are_met_ = true;
};

Dims wanted_strides(const tenon_operand_needs& needs, const Tensor& operand);
bool satisfies(const Tensor& operand, const tenon_operand_needs& needs);

// Whether the backend would run the node as it is.
bool backend_accepts(Node node);

}  // namespace tenon::core
