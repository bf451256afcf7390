// Handing the loops and branches of a capture to a backend, as conditional nodes with bodies.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "core/graph/plan.hpp"
#include "core/node/backend_node.hpp"
#include "core/node/recording.hpp"

namespace tenon::core {

// Whether there are regions, and the device's backend offers to run them.
bool backend_takes_regions(const Device& device, std::span<const Cut> cuts);

// All the stages of a capture as one list for an executable. The plans and cuts must outlive it.
class NestedNodes {
 public:
  NestedNodes(std::span<const Plan> stages, std::span<const Cut> cuts);

  std::span<const tenon_node* const> get() const { return outermost_; }

 private:
  using List = std::vector<const tenon_node*>;

  // It points into itself, so it must not move.
  struct Conditional {
    List body;
    tenon_operand predicate;
    tenon_conditional_params params;
    tenon_node node;
  };

  List list_stages(std::size_t first, std::size_t end);
  void add_plan(const Plan& plan, List& list);
  void add_conditional(const Tensor& predicate, tenon_conditional_mode mode, List body, List& list);

  std::span<const Plan> stages_;
  std::span<const Cut> cuts_;
  std::deque<Dependencies> dependencies_;
  std::deque<BackendNode> nodes_;
  std::deque<Conditional> conditionals_;
  List outermost_;
};

}  // namespace tenon::core
