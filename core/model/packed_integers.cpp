#include "core/model/packed_integers.hpp"

#include <algorithm>

#include "core/model/operator.hpp"

namespace tenon::core::onnx {

void mark_packed_integers(const ModelProto& model, Network& network) {
  const auto bits_of = [&](TensorId id) {
    return model.tensors[static_cast<std::size_t>(id)].type.packed_bits();
  };
  for (ValueTraits& value : network.values) {
    if (value.weight) value.packed_bits = bits_of(*value.weight);
  }
  for_each_step(network.main, [&](Step& step) {
    if (!step.inputs.empty() && step.inputs.front() != kNoValue) {
      step.packed_bits = network.values[step.inputs.front()].packed_bits;
    }
    if (step.outputs.empty() || step.outputs.front() == kNoValue) return;
    for (const auto& [name, attribute] : step.node.attributes.all()) {
      const TensorId* id = std::get_if<TensorId>(&attribute);
      if (id) network.values[step.outputs.front()].packed_bits = bits_of(*id);
    }
  });
}

bool misreads_packed_integers(const Network& network, const Step& step) {
  const auto is_packed = [&](ValueId value) {
    return value != kNoValue && network.values[value].packed_bits > 0;
  };
  for (std::size_t input = 0; input < step.inputs.size(); ++input) {
    if (is_packed(step.inputs[input]) && !step.op->packed.contains(input)) return true;
  }
  return std::ranges::any_of(step.blocks, [&](const Block& block) {
    return std::ranges::any_of(block.outputs, is_packed);
  });
}

}  // namespace tenon::core::onnx
