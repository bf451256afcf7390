#include "core/graph/conditionals.hpp"

#include <algorithm>
#include <utility>

#include "core/node/needs.hpp"

namespace tenon::core {
namespace {

tenon_node conditional_node(const tenon_operand& predicate,
                            const tenon_conditional_params& params) {
  return {.size = sizeof(tenon_node),
          .kind = TENON_NODE_CONDITIONAL,
          .label = params.mode == TENON_WHILE_TRUE ? "while_loop" : "cond",
          .inputs = &predicate,
          .input_count = 1,
          .params = {.conditional = &params}};
}

}  // namespace

bool backend_takes_regions(const Device& device, std::span<const Cut> cuts) {
  const auto is_elsewhere = [&](const Cut& cut) {
    return cut.region && &cut.region->predicate.device() != &device;
  };
  if (cuts.empty() || !device.backend().executable_create) return false;
  if (std::ranges::any_of(cuts, is_elsewhere)) return false;
  return Needs(device, conditional_node({.dtype = TENON_BOOL}, {})).are_met();
}

NestedNodes::NestedNodes(std::span<const Plan> stages, std::span<const Cut> cuts)
    : stages_(stages), cuts_(cuts), outermost_(list_stages(0, stages.size())) {}

// Of the stages that are outside any inner region, each but the last is followed by one.
NestedNodes::List NestedNodes::list_stages(std::size_t first, std::size_t end) {
  List list;
  for (std::size_t stage = first; stage < end;) {
    add_plan(stages_[stage], list);
    if (stage + 1 == end) break;
    const Region& region = cuts_[stage].region.value();
    add_conditional(region.predicate, region.is_loop ? TENON_WHILE_TRUE : TENON_IF_TRUE,
                    list_stages(stage + 1, region.else_stage), list);
    add_conditional(region.predicate, TENON_IF_FALSE,
                    list_stages(region.else_stage, region.end_stage), list);
    stage = region.end_stage;
  }
  return list;
}

void NestedNodes::add_plan(const Plan& plan, List& list) {
  const auto earlier_nodes = static_cast<std::int32_t>(list.size());
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    Dependencies& dependencies = dependencies_.emplace_back(plan.dependencies[i]);
    for (std::int32_t& dependency : dependencies)
      dependency += earlier_nodes;
    list.push_back(nodes_.emplace_back(plan.nodes[i], dependencies).get());
  }
}

void NestedNodes::add_conditional(const Tensor& predicate, tenon_conditional_mode mode, List body,
                                  List& list) {
  if (body.empty() && mode != TENON_WHILE_TRUE) return;
  Conditional& added = conditionals_.emplace_back();
  added.body = std::move(body);
  added.predicate = {.data = predicate.data(), .dtype = TENON_BOOL};
  added.params = {added.body.data(), static_cast<std::int32_t>(added.body.size()), mode};
  added.node = conditional_node(added.predicate, added.params);
  list.push_back(&added.node);
}

}  // namespace tenon::core
