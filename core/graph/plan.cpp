#include "core/graph/plan.hpp"

#include <utility>

#include "core/graph/arena.hpp"
#include "core/graph/levels.hpp"
#include "core/graph/listing.hpp"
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
  arena = place_in_arena(nodes, levels, device);
  dependencies = find_dependencies(find_accesses(nodes));
  if (log_enabled(TENON_LOG_DEBUG)) write_log(TENON_LOG_DEBUG, describe(TENON_PLAN_TEXT));
}

std::string Plan::describe(tenon_plan_format format) const {
  Listing listing{&arena->device(), arena->bytes()};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    ListedKernel kernel{kernel_name(nodes[i]), operand_summary(nodes[i]), {}, dependencies[i]};
    const Tensor& output = nodes[i].outputs.front();
    if (output.storage == arena) kernel.arena_offset = byte_range(output).begin.fixed();
    listing.kernels.push_back(std::move(kernel));
  }
  return listing.describe(format);
}

}  // namespace tenon::core
