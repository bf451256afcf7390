#include "core/model/operators/quantized/parameters.hpp"

namespace tenon::core::onnx {
namespace {

int linear_axis(const Attributes& attributes, const Tensor& x) {
  return wrap_dim("axis", attributes.integer("axis", 1), x.rank());
}

int64_t linear_block_size(const Attributes& attributes) {
  const int64_t size = attributes.integer("block_size", 0);
  if (size < 0) refuse("'block_size' is negative: ", size);
  return size;
}

bool varies(const Tensor& parameter) {
  return parameter.defined() && parameter.numel() != 1;
}

}  // namespace

Quantized quantized_input(const Call& call, std::size_t first) {
  return {call[first], call[first + 1], call.optional(first + 2)};
}

void require_count(std::string_view role, const Tensor& x, Size count) {
  if (x.defined() && x.numel() != count) refuse(role, " ", x, " must have ", count, " elements");
}

void require_shape(std::string_view role, const Tensor& x, const Shape& shape) {
  require_count(role, x, shape.product());
  if (x.rank() == shape.size() && x.shape != shape) refuse(role, " ", x, " must be ", shape);
}

void require_one_or(std::string_view role, const Tensor& x, Size count) {
  if (varies(x) && x.numel() != count) refuse(role, " ", x, " must have 1 or ", count, " elements");
}

void check_linear_parameter(const Attributes& attributes, const Tensor& parameter,
                            const Tensor& x) {
  if (!varies(parameter) || !x.defined()) return;
  const int axis = linear_axis(attributes, x);
  const int64_t block_size = linear_block_size(attributes);
  Shape wanted = block_size > 0 ? x.shape : Shape{x.shape[axis]};
  if (block_size > 0) wanted[axis] = ceil_div(x.shape[axis], block_size);
  const bool broadcasts = block_size == 0 && parameter.rank() > 1 &&
                          broadcast_shapes("scale", parameter.shape, x.shape) == x.shape;
  if (parameter.shape == wanted || broadcasts) return;
  refuse("a scale or zero point for ", x, " along axis ", axis, " must be ", wanted, ", not ",
         parameter.shape);
}

BlockQuantized linear_parameters(const Attributes& attributes, const Quantized& x) {
  const int rank = x.values.rank();
  const bool has_axis = varies(x.scale) || varies(x.zero_point);
  const int axis = has_axis ? linear_axis(attributes, x.values) : 0;
  const auto in_rank = [&](const Tensor& parameter) -> Tensor {
    if (!parameter.defined()) return {};
    check_linear_parameter(attributes, parameter, x.values);
    const Tensor aligned = aligned_parameter(parameter, axis, rank);
    return view(aligned, Shape::filled(rank - aligned.rank(), 1) + aligned.shape);
  };
  const int64_t block_size = has_axis ? std::max<int64_t>(linear_block_size(attributes), 1) : 1;
  return {{x.values, in_rank(x.scale), in_rank(x.zero_point)}, axis, block_size};
}

Tensor as_unsigned(const Tensor& x, int bits) {
  if (is_unsigned(x.dtype)) return x;
  return map("unsigned", {x}, TENON_UINT8,
             [&](Expressions in) { return in[0] + (1 << (bits - 1)); });
}

}  // namespace tenon::core::onnx
