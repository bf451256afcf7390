#include <utility>

#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"

namespace tenon::core {
namespace {

bool normalizes(const Node& node) {
  return node.is<tenon_normalize_params>() || node.is<tenon_group_normalize_params>();
}

bool widens_half(const Node& node) {
  return node.is_conversion() && is_half(node.inputs.front().dtype) &&
         node.outputs.front().dtype == TENON_FLOAT32;
}

// A conversion to 16 bits spells out its rounding, between the load and the store.
bool rounds_to_half(const Node& node) {
  const ElementwiseProgram* program = node.as<ElementwiseProgram>();
  if (!program || program->size() != 3 || node.inputs.size() != 1) return false;
  const DType type = node.outputs.front().dtype;
  const tenon_instruction& rounding = (*program)[1];
  return is_half(type) && rounding.opcode == TENON_OP_NARROW && rounding.operand == type;
}

bool read_before_widening(Dataflow& flow, int position) {
  if (!normalizes(flow[position])) return false;
  const Tensor& x = flow[position].inputs[kNormalized];
  const auto source = flow.producer(x, position);
  if (!source || !widens_half(flow[*source])) return false;
  if (flow.readers(x).size() != 1 || !flow.can_delay(*source, position)) return false;
  const auto narrow = remap(x, flow[*source].outputs.front(), flow[*source].inputs.front());
  if (!narrow) return false;

  Node node = flow[position];
  node.inputs[kNormalized] = *narrow;
  if (!flow.try_replace(position, std::move(node))) return false;
  if (flow.readers(flow[*source].outputs.front()).empty()) flow.remove(*source);
  return true;
}

bool write_after_narrowing(Dataflow& flow, int position) {
  if (!normalizes(flow[position])) return false;
  const Tensor& y = flow[position].outputs.front();
  if (flow.readers(y).size() != 1) return false;
  const int reader = flow.readers(y).front();
  if (y.dtype != TENON_FLOAT32 || !rounds_to_half(flow[reader])) return false;
  if (flow.producer(y, reader) != position || !flow.can_delay(position, reader)) return false;
  const auto conversion = reindex(flow[reader], flow[reader].inputs.front(), y);
  if (!conversion) return false;

  Node node = flow[position];
  node.outputs = conversion->outputs;
  if (!flow.try_replace(reader, std::move(node))) return false;
  flow.remove(position);
  return true;
}

}  // namespace

void absorb_conversions(Dataflow& flow) {
  flow.rewrite(read_before_widening);
  flow.rewrite(write_after_narrowing);
}

}  // namespace tenon::core
