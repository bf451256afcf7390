// Tensors made from attributes or shapes.
#include <algorithm>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Results run_constant(const Call& call) {
  const Attributes& attributes = call.attributes();
  if (attributes.has("value")) return call.tensor_attribute("value");
  if (attributes.has("value_float")) {
    return full({}, attributes.real("value_float", 0), TENON_FLOAT32, call.device());
  }
  if (attributes.has("value_floats")) {
    const std::vector<float> values = attributes.reals("value_floats");
    return from_host(values.data(), {std::ssize(values)}, TENON_FLOAT32, call.device());
  }
  if (attributes.has("value_int")) {
    return full({}, attributes.integer("value_int"), TENON_INT64, call.device());
  }
  if (!attributes.has("value_ints")) malformed("the attribute 'value' is missing");
  return call.constant(attributes.integers("value_ints"));
}

std::string foreign_constant(const NodeProto& node) {
  if (node.attributes.has("sparse_value")) return "a sparse value";
  const bool is_text = node.attributes.has("value_string") || node.attributes.has("value_strings");
  return is_text ? "the type string" : "";
}

Results run_constant_of_shape(const Call& call) {
  if (!call.attributes().has("value")) {
    return expand(full({}, 0, TENON_FLOAT32, call.device()), call.shape(0));
  }
  const Tensor value = call.tensor_attribute("value");
  const Scalar number = call.number(Value::known(value));
  return expand(full({}, number, value.dtype, call.device()), call.shape(0));
}

Results run_eye_like(const Call& call) {
  const Tensor& like = call.shape_only(0);
  if (like.rank() != 2) refuse("a matrix is wanted, not ", like);
  const Tensor rows = unsqueeze(iota(like.shape[0].fixed(), call.device()), 1);
  const Tensor offsets = iota(like.shape[1].fixed(), call.device()) - rows;
  const Tensor diagonal = apply(TENON_FN_EQ, {offsets, call.attributes().integer("k", 0)});
  return to(diagonal, type_of(call, "dtype", like.dtype));
}

// A range of whole numbers whose ends may be symbolic.
std::optional<Tensor> range_of_sizes(const Call& call) {
  std::vector<Size> numbers;
  for (std::size_t input = 0; input < 3; ++input) {
    const auto sizes = call.value(input).as_sizes();
    if (!sizes || sizes->size() != 1) return std::nullopt;
    numbers.push_back(sizes->front());
  }
  if (std::ranges::none_of(numbers, &Size::is_symbolic)) return std::nullopt;

  const Size start = numbers[0];
  const int64_t step = numbers[2].fixed();
  if (step == 0 || step == INT64_MIN) return std::nullopt;
  const Size distance = step > 0 ? numbers[1] - start : start - numbers[1];
  const Size count = std::max<Size>(ceil_div(distance, std::abs(step)), 0);
  if (step == 1) return count_from(start, count, call.device());
  return iota(count, call.device()) * step + as_tensor(start, call.device());
}

Results run_range(const Call& call) {
  const DType dtype = call.shape_only(0).dtype;
  if (const auto range = range_of_sizes(call)) return to(*range, dtype);
  return arange(call.number(0), call.number(1), call.number(2), dtype, call.device());
}

Values route_shape(const Call& call) {
  const Shape& shape = call.shape_only(0).shape;
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t position = call.attributes().integer(name, fallback);
    return std::clamp<int64_t>(position < 0 ? position + shape.size() : position, 0, shape.size());
  };
  const int64_t start = bound("start", 0);
  const Shape part = shape.slice(start, std::max(start, bound("end", shape.size())));
  return {Value::of_sizes(TENON_INT64, {part.size()}, {part.begin(), part.end()})};
}

Values route_size(const Call& call) {
  return {Value::of_sizes(TENON_INT64, {}, {call.shape_only(0).numel()})};
}

}  // namespace

Operators constant_operators() {
  return {
      {.name = "Constant", .since = 1, .run = run_constant, .limits = {foreign_constant}},
      {.name = "ConstantOfShape", .since = 9, .run = run_constant_of_shape, .steering = {0}},
      {.name = "EyeLike",
       .since = 9,
       .run = run_eye_like,
       .shape_only = {0},
       .limits = {type_in("dtype")}},
      {.name = "Range", .since = 11, .run = run_range, .steering = {0, 1, 2}},
      {.name = "Shape", .since = 1, .shape_only = {0}, .route = route_shape},
      {.name = "Size", .since = 1, .shape_only = {0}, .route = route_size},
  };
}

}  // namespace tenon::core::onnx
