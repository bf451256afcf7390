// Nodes as the plugin ABI spells them.
#pragma once

#include <array>
#include <span>

#include "core/node/node.hpp"

namespace tenon::core {

// Gives an elementwise node the fewest dimensions, in the order of its output, as backends expect.
void merge_dims(Node& node);

// Points into the node and into itself, so neither may move while it is in use. The node's sizes
// are plain, and a change to one of them shows here too.
class BackendNode {
 public:
  struct ForQuery {};

  explicit BackendNode(const Node& node, std::span<const std::int32_t> dependencies = {});
  // With no addresses.
  BackendNode(const Node& node, ForQuery /*tag*/);
  BackendNode(const BackendNode&) = delete;
  BackendNode& operator=(const BackendNode&) = delete;

  const tenon_node* get() const { return &node_; }

  // Operands count through the inputs and then the outputs.
  void set_address(std::size_t operand, void* data) { operands_[operand].data = data; }
  void set_workspace(void* data, std::uint64_t bytes);
  void set_dependencies(std::span<const std::int32_t> dependencies);

 private:
  void set_params(const Node& node);
  void see_operands_as_bytes(const Tensor& flat);

  tenon_node node_;
  std::array<tenon_operand, TENON_MAX_OPERANDS> operands_;
  tenon_map_reduce_params mapped_{};  // An elementwise node uses only its program.
  std::int64_t byte_count_ = 0;
};

}  // namespace tenon::core
