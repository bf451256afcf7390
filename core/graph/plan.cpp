#include "core/graph/plan.hpp"

#include <utility>

#include "core/graph/arena.hpp"
#include "core/graph/levels.hpp"
#include "core/graph/optimize.hpp"
#include "core/node/describe.hpp"
#include "core/runtime/range.hpp"
#include "core/support/log.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {

Plan::Plan(Device& device, std::vector<Node> recorded) {
  const Range range("plan");
  nodes = optimize(device, std::move(recorded));
  const std::vector<std::size_t> levels = sort_into_levels(nodes);
  mark_last_uses(nodes);
  arena = place_in_arena(nodes, levels, device);
  dependencies = find_dependencies(find_accesses(nodes));
  if (log_enabled(TENON_LOG_DEBUG)) write_log(TENON_LOG_DEBUG, describe(TENON_PLAN_TEXT));
}

void Plan::list_in(Listing& listing) const {
  const auto earlier = static_cast<std::int32_t>(listing.kernels.size());
  listing.arena_bytes += arena->bytes();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    ListedKernel kernel{kernel_name(nodes[i]), operand_summary(nodes[i]), {}, dependencies[i]};
    for (std::int32_t& dependency : kernel.dependencies)
      dependency += earlier;
    const Tensor& output = nodes[i].outputs.front();
    if (output.storage == arena) kernel.arena_offset = byte_range(output).begin.fixed();
    listing.kernels.push_back(std::move(kernel));
  }
}

std::string Plan::describe(tenon_plan_format format) const {
  Listing listing{&arena->device()};
  list_in(listing);
  return listing.describe(format);
}

}  // namespace tenon::core
