#include "core/graph/plan.hpp"

#include <utility>

#include "core/graph/arena.hpp"
#include "core/graph/folding.hpp"
#include "core/graph/levels.hpp"
#include "core/graph/optimize.hpp"
#include "core/runtime/range.hpp"
#include "core/support/error.hpp"
#include "core/support/log.hpp"

namespace tenon::core {
namespace {

// Work elsewhere is welcome only where it folds away.
void require_on_device(const std::vector<Node>& nodes, const Device& device) {
  for (const Node& node : nodes) {
    const Device* other = &node.device() == &device ? nullptr : &node.device();
    for_each_operand(node, [&](const Tensor& operand) {
      if (is_temporary(operand) && &operand.device() != &device) other = &operand.device();
    });
    if (!other) continue;
    fail(TENON_ERROR_CAPTURE, node.label, ": a capture for ", device, " cannot hold work on ",
         *other, ", unless it is on constants alone");
  }
}

}  // namespace

Plan::Plan(Device& device, std::vector<Node> recorded) {
  const Range range("plan");
  const PauseRecording pause;
  Draft draft(std::move(recorded));
  optimize(draft);
  require_on_device(draft.nodes, device);
  fold_constants(draft);

  nodes = std::move(draft.nodes);
  const std::vector<std::size_t> levels = sort_into_levels(nodes);
  arena = place_in_arena(nodes, levels, device);
  dependencies = find_dependencies(nodes);
  if (log_enabled(TENON_LOG_DEBUG)) write_log(TENON_LOG_DEBUG, describe(TENON_PLAN_TEXT));
}

}  // namespace tenon::core
