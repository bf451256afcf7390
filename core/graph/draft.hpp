// Captured work on its way to becoming a plan.
#pragma once

#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/graph/constants.hpp"

namespace tenon::core {

class Draft {
 public:
  explicit Draft(std::vector<Node> nodes) : steps(std::move(nodes)) {}

  // What runs at every replay, in order.
  std::vector<Node> steps;

  // What runs once, before all steps. Only what the steps come to read is ever computed.
  Constants constants;

  // Temporaries that were float32 until a model's precision gave them 16 bits. They may be rounded,
  // but need not be.
  std::unordered_set<std::shared_ptr<Storage>> lowered;

  // Moves out of the steps all that depends on nothing but constants.
  void separate_constants();

  // Leaves only steps that the backend accepts, and holds later rewrites to that.
  void legalize_steps();
  // Leaves steps that are ready to launch, and can be rewritten no more.
  void lower_steps();

  // Whether a rewrite may produce this node.
  bool allows(const Node& node) const;

 private:
  // Leaves no steps, but room for as many.
  std::vector<Node> take_steps();
  Node with_constants_marked(Node node) const;

  bool is_legal_ = false;
};

}  // namespace tenon::core
