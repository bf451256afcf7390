// Captured work on its way to becoming a plan.
#pragma once

#include <memory>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/graph/constants.hpp"

namespace tenon::core {

// The positions of the nodes that depend on nothing but frozen tensors, and on no symbolic size.
std::vector<std::size_t> find_constant_nodes(std::span<const Node> nodes);

class Draft {
 public:
  explicit Draft(std::vector<Node> nodes) : nodes(std::move(nodes)) {}

  // What runs at every replay, in order.
  std::vector<Node> nodes;

  // What runs once, before all nodes. Only what the nodes come to read is ever computed.
  Constants constants;

  // Temporaries that were float32 until a model's precision gave them 16 bits. They may be rounded,
  // but need not be.
  std::unordered_set<std::shared_ptr<Storage>> lowered;

  // Moves out of the nodes all that depends on nothing but constants.
  void separate_constants();

  // Leaves only nodes that the backend accepts. From then on, allows() asks the backend too.
  void legalize_nodes();
  // Leaves nodes that are ready to launch, and can be rewritten no more.
  void lower_nodes();

  // Whether a rewrite may produce this node.
  bool allows(const Node& node) const;

 private:
  // Moves the nodes out, and reserves room for a list as long.
  std::vector<Node> take_nodes();
  Node with_constants_marked(Node node) const;

  bool is_legal_ = false;
};

}  // namespace tenon::core
