#include "core/node/programs.hpp"

#include "core/node/expression.hpp"

namespace tenon::core {

const ElementwiseProgram* program_of(const Node& node) {
  const MapReduce* reduction = node.as<MapReduce>();
  return reduction ? &reduction->program : node.as<ElementwiseProgram>();
}

bool reduces_numbers(const Node& node) {
  const auto* params = node.as<tenon_reduce_params>();
  return params && params->combiner != TENON_COMBINE_ARGMAX &&
         params->combiner != TENON_COMBINE_ARGMIN && node.inputs.front().dtype != TENON_BOOL;
}

std::optional<Node> with_program(const Node& node) {
  if (program_of(node)) return node;
  if (!reduces_numbers(node)) return std::nullopt;
  const Node loading = conversion(node.label, node.outputs.front(), node.inputs.front());
  Node mapped = node;
  mapped.params = MapReduce{*program_of(loading), node.as<tenon_reduce_params>()->combiner};
  return mapped;
}

}  // namespace tenon::core
