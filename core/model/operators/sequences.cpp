// Sequences and optional values, which exist only inside a model.
#include <algorithm>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

// The position that an input names, from 0 to `last`; `last` itself if the input is left out.
int64_t position_in(const Call& call, std::size_t input, std::span<const Value> items,
                    int64_t last) {
  const int64_t given = call.has(input) ? call.integer(input) : last;
  const int64_t position = given < 0 ? given + std::ssize(items) : given;
  if (position < 0 || position > last) {
    fail(TENON_ERROR_OUT_OF_RANGE, "position ", given, " is outside a sequence of ", items.size());
  }
  return position;
}

Values copy_items(const Call& call) {
  const std::span<const Value> items = call.value(0).items();
  return {items.begin(), items.end()};
}

Values route_construct(const Call& call) {
  Values items;
  for (std::size_t input = 0; input < call.input_count(); ++input) {
    items.push_back(call.value(input));
  }
  return {Value::sequence(std::move(items))};
}

Values route_at(const Call& call) {
  const std::span<const Value> items = call.value(0).items();
  return {items[position_in(call, 1, items, std::ssize(items) - 1)]};
}

Values route_insert(const Call& call) {
  if (!call.has(2)) return {call.value(0).with_item(call.value(1))};
  Values items = copy_items(call);
  items.insert(items.begin() + position_in(call, 2, items, std::ssize(items)), call.value(1));
  return {Value::sequence(std::move(items))};
}

Values route_erase(const Call& call) {
  Values items = copy_items(call);
  items.erase(items.begin() + position_in(call, 1, items, std::ssize(items) - 1));
  return {Value::sequence(std::move(items))};
}

Values route_length(const Call& call) {
  return {known_number(std::ssize(call.value(0).items()))};
}

std::vector<Size> part_sizes(const Call& call, Size size) {
  if (call.has(1) && call.shape_only(1).rank() > 0) return call.sizes(1);
  const Size each = call.has(1) ? call.size(1) : 1;
  if (each <= 0) refuse("the size of a part must be positive, not ", each);
  std::vector<Size> sizes((size / each).fixed(), each);
  if (size % each > 0) sizes.push_back(size % each);
  return sizes;
}

Values route_split(const Call& call) {
  const Tensor x = call[0];
  const int axis = axis_of(call, x.rank(), 0);
  const bool keeps_axis = call.has(1) || call.attributes().flag("keepdims", true);
  Values items;
  for (const Tensor& part : split(x, axis, part_sizes(call, x.shape[axis]))) {
    items.push_back(Value::computed(keeps_axis ? part : squeeze(part, {axis})));
  }
  return {Value::sequence(std::move(items))};
}

Values route_concat(const Call& call) {
  std::vector<Tensor> parts;
  for (Value item : call.value(0).items()) {
    parts.push_back(item.on(call.device()));
  }
  const int64_t axis = call.attributes().integer("axis");
  return {
      Value::computed(call.attributes().flag("new_axis") ? stack(parts, axis) : cat(parts, axis))};
}

// Inputs that are tensors go to every call of the body.
Values route_map(const Call& call) {
  const Block& body = call.block("body");
  const std::size_t length = call.value(0).items().size();
  std::vector<Values> collected(body.outputs.size());
  for (std::size_t position = 0; position < length; ++position) {
    Values inputs;
    for (std::size_t i = 0; i < call.input_count(); ++i) {
      const Value& input = call.value(i);
      if (input.is_sequence()) require_length(concat("input ", i), input.items().size(), length);
      inputs.push_back(input.is_sequence() ? input.items()[position] : input);
    }
    const Values outputs = call.run(body, std::move(inputs));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      collected[i].push_back(outputs[i]);
    }
  }
  Values sequences(collected.size());
  std::ranges::transform(collected, sequences.begin(), Value::sequence);
  return sequences;
}

// An optional value is its element, so none may be empty.
std::string empty_optional(const NodeProto& node) {
  return node.inputs.empty() || node.inputs.front().empty() ? "no element" : "";
}

Values route_has_element(const Call& call) {
  return {known_number(call.has(0))};
}

}  // namespace

Operators sequence_operators() {
  return {
      {.name = "ConcatFromSequence", .since = 11, .route = route_concat},
      {.name = "Optional", .since = 15, .limits = {empty_optional}, .route = pass_on},
      {.name = "OptionalGetElement", .since = 15, .route = pass_on},
      {.name = "OptionalHasElement", .since = 15, .shape_only = {0}, .route = route_has_element},
      {.name = "SequenceAt", .since = 11, .steering = {1}, .route = route_at},
      {.name = "SequenceConstruct", .since = 11, .route = route_construct},
      {.name = "SequenceEmpty", .since = 11, .route = route_construct},
      {.name = "SequenceErase", .since = 11, .steering = {1}, .route = route_erase},
      {.name = "SequenceInsert", .since = 11, .steering = {2}, .route = route_insert},
      {.name = "SequenceLength", .since = 11, .shape_only = {0}, .route = route_length},
      {.name = "SequenceMap", .since = 17, .iterates = true, .route = route_map},
      {.name = "SplitToSequence", .since = 11, .steering = {1}, .route = route_split},
  };
}

}  // namespace tenon::core::onnx
