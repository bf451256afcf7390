#include "core/model/shape_arithmetic.hpp"

#include <algorithm>

#include "core/model/operator.hpp"

namespace tenon::core::onnx {
namespace {

// Works backwards from the inputs that operators read on the host.
class Marker {
 public:
  Marker(const ModelProto& model, Network& network) : model_(model), values_(network.values) {}

  void mark_block(Block& block) {
    std::for_each(block.steps.rbegin(), block.steps.rend(), [&](Step& step) {
      if (step.op) mark_step(step);
    });
  }

 private:
  void mark_step(Step& step) {
    // Work with large weights is the model's own, even where its result ends up deciding a shape.
    step.steers_shapes =
        std::ranges::any_of(step.outputs, [&](ValueId value) { return steers(value); }) &&
        std::ranges::none_of(step.inputs, [&](ValueId value) { return is_large_weight(value); });
    for (Block& inner : step.blocks) {
      mark_inner_block(step, inner);
    }
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.op->steering.contains(i)) {
        raise(step.inputs[i], Steering::direct);
      } else if (step.steers_shapes && !step.op->shape_only.contains(i)) {
        raise(step.inputs[i], Steering::indirect);
      }
    }
  }

  // A body's inputs start out as those of its step.
  void mark_inner_block(const Step& step, Block& inner) {
    for (const ValueId output : inner.outputs) {
      if (step.steers_shapes) raise(output, Steering::indirect);
    }
    mark_block(inner);
    inner.steers_by_trip =
        std::ranges::any_of(inner.inputs, [&](ValueId value) { return steers(value); });
    const std::span<const ValueId> arguments = body_arguments(step);
    for (std::size_t i = 0; i < std::min(inner.inputs.size(), arguments.size()); ++i) {
      if (steers(inner.inputs[i])) raise(arguments[i], Steering::indirect);
    }
  }

  bool steers(ValueId value) const {
    return value != kNoValue && values_[value].steering != Steering::none;
  }

  bool is_large_weight(ValueId value) const {
    if (value == kNoValue || !values_[value].weight) return false;
    const TensorProto& tensor = model_.tensors[static_cast<std::size_t>(*values_[value].weight)];
    return Dims(tensor.shape).product() > kMaxHostElements;
  }

  void raise(ValueId value, Steering level) {
    if (value != kNoValue) values_[value].steering = std::max(values_[value].steering, level);
  }

  const ModelProto& model_;
  std::vector<ValueTraits>& values_;
};

// The least that an input can be, as far as the model says.
Dims smallest_shape(const ValueInfo& declared) {
  Dims shape;
  if (!declared.shape || declared.shape->size() > TENON_MAX_TENSOR_RANK) return shape;
  for (const Dimension& dimension : *declared.shape) {
    shape.push_back(std::max<int64_t>(dimension.size, 1));
  }
  return shape;
}

}  // namespace

void mark_shape_arithmetic(const ModelProto& model, Network& network) {
  Marker(model, network).mark_block(network.main);
  for (Port& input : network.inputs) {
    input.steers_shapes = is_worth_knowing(network.values[input.value].steering,
                                           input.declared.type.value_or(ElementType{}).dtype(),
                                           smallest_shape(input.declared));
  }
}

bool is_worth_knowing(Steering steering, DType dtype, const Shape& shape) {
  if (steering == Steering::none || shape.product() > kMaxHostElements) return false;
  // Images and token ids differ in every run, though the shapes that come of them may not.
  return steering == Steering::direct || (shape.size() <= 1 && !is_floating(dtype));
}

}  // namespace tenon::core::onnx
