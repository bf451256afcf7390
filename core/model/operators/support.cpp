#include "core/model/operators/support.hpp"

#include "core/node/recording.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {

Tensor with_rank(const Call& call, std::size_t input, int rank) {
  Tensor x = call[input];
  if (x.rank() != rank) refuse("input ", input, " is ", x, ", but must have rank ", rank);
  return x;
}

Tensor with_least_rank(const Call& call, std::size_t input, int rank) {
  Tensor x = call[input];
  if (x.rank() < rank)
    refuse("input ", input, " is ", x, ", but must have rank ", rank, " or more");
  return x;
}

const Tensor& require_floats(const Tensor& x) {
  if (!is_floating(x.dtype)) refuse("floats are wanted, not ", x);
  return x;
}

void require_length(std::string_view list, std::size_t length, std::size_t wanted) {
  if (length != wanted) refuse("'", list, "' has ", length, " entries, but needs ", wanted);
}

int axis_of(const Call& call, int rank, std::optional<int64_t> fallback) {
  return wrap_dim("axis", call.attributes().integer("axis", fallback), rank);
}

int64_t positive(const Attributes& attributes, std::string_view name,
                 std::optional<int64_t> fallback) {
  const int64_t value = attributes.integer(name, fallback);
  if (value <= 0 || value > std::numeric_limits<std::int32_t>::max()) {
    refuse("'", name, "' must be a positive 32-bit number, not ", value);
  }
  return value;
}

DType type_of(const Call& call, std::string_view name, DType fallback) {
  const ElementType type{call.attributes().integer(name, 0)};
  return type.code == 0 ? fallback : type.supported();
}

Dims axes_or_first(const std::vector<int64_t>& axes, int count, int rank) {
  return wrap_dims("axes", axes.empty() ? Dims::iota(count) : Dims(axes), rank);
}

Implementation elementwise(tenon_function function) {
  return [function](const Call& call) -> Results {
    const std::vector<Tensor> inputs = call.all();
    return apply(function,
                 std::span<const Argument>(std::vector<Argument>(inputs.begin(), inputs.end())));
  };
}

Values pass_on(const Call& call) {
  return {call.value(0)};
}

Tensor map_floats(const Tensor& x, const std::function<Expression(Expression)>& formula) {
  return map("formula", {require_floats(x)}, x.dtype,
             [&](Expressions inputs) { return formula(inputs[0]); });
}

Tensor positions_along(const Tensor& x, int dim) {
  return along(iota(x.size(dim), x.device()), dim, x.rank());
}

Tensor as_matrix(const Tensor& x, int axis) {
  return reshape(x, {x.shape.slice(0, axis).product(), x.shape.slice(axis).product()});
}

Tensor split_last(const Tensor& x, Size parts) {
  const int last = wrap_dim("axis", -1, x.rank());
  if (parts <= 0 || x.shape[last] % parts != 0) {
    refuse("the last dimension of ", x.shape, " does not split into ", parts, " parts");
  }
  return reshape(x, x.shape.slice(0, last) + Shape{parts, x.shape[last] / parts});
}

Tensor join_to_past(const Call& call, std::size_t past, const Tensor& tail, int64_t axis) {
  if (auto appended = call.value(past).try_append(tail, axis)) return *appended;
  return cat(std::array{call[past], tail}, axis);
}

Results split(const Tensor& x, int axis, std::span<const Size> sizes) {
  Results parts;
  Size start = 0;
  for (const Size size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  if (start != x.shape[axis]) {
    refuse("the parts add up to ", start, ", not to dimension ", axis, " of ", x.shape);
  }
  return parts;
}

Tensor at_least_float32(const Tensor& x) {
  return is_half(x.dtype) ? to(x, TENON_FLOAT32) : x;
}

Tensor as_floats(const Tensor& x) {
  return is_floating(x.dtype) ? at_least_float32(x) : to(x, TENON_FLOAT64);
}

Tensor zeros_like(const Tensor& x) {
  return full(x.shape, 0, x.dtype, x.device());
}

Scalar lowest_of(DType dtype) {
  if (is_floating(dtype)) return -kInfinity;
  if (dtype == TENON_BOOL || is_unsigned(dtype)) return 0;
  return -highest_of(dtype).integer() - 1;
}

Scalar highest_of(DType dtype) {
  if (is_floating(dtype)) return kInfinity;
  if (dtype == TENON_BOOL) return true;
  return UINT64_MAX >> (64 - traits_of(dtype).digits);
}

Value known_number(const Scalar& number) {
  const PauseRecording eagerly;
  return Value::known(full({}, number, number.dtype(), host_device()));
}

}  // namespace tenon::core::onnx
