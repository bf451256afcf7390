// Asking a backend whether, and in what form, it would run a node.
#pragma once

#include <tenon/plugin.h>

#include <array>
#include <bitset>

#include "core/node/node.hpp"

namespace tenon::core {

// The answer to a query.
class Needs {
 public:
  // Queries the backend. merge_dims must have been applied to the node. A symbolic node is shown
  // at its hints, with no guard: each schedule asks again, at its own sizes.
  explicit Needs(const Node& node);
  // Asks again about a node that has been lowered. Its addresses and packing are left out.
  Needs(const Device& device, const tenon_node& node);

  // Whether the backend has a kernel for the node, if only through converted operands.
  bool is_supported() const { return is_supported_; }
  // Whether it takes the operands as they are.
  bool are_met() const { return are_met_; }

  const tenon_operand_needs& input(std::size_t index) const { return operands_[index]; }
  const tenon_operand_needs& output(std::size_t index) const {
    return operands_[input_count_ + index];
  }
  std::uint64_t workspace_bytes() const { return workspace_bytes_; }

  // Whether the backend takes that operand as it is.
  bool accepts_input(std::size_t index) const { return is_accepted_[index]; }
  bool accepts_output(std::size_t index) const { return is_accepted_[input_count_ + index]; }

 private:
  void ask(const Device& device, const tenon_node& node);

  std::array<tenon_operand_needs, TENON_MAX_OPERANDS> operands_;
  std::bitset<TENON_MAX_OPERANDS> is_accepted_;
  std::size_t input_count_ = 0;
  std::uint64_t workspace_bytes_ = 0;
  bool is_supported_ = true;
  bool are_met_ = true;
};

// The strides that the backend wants. For a symbolic operand they are a guess at the backend's
// rule, which is right at the hints and overlaps nowhere at any sizes.
Shape wanted_strides(const tenon_operand_needs& needs, const Tensor& operand);

// Whether the ABI has room for the dimensions of every operand.
bool fits_backend_rank(const Node& node);

// Whether the backend would run the node as it is.
bool backend_accepts(Node node);

}  // namespace tenon::core
