// The vocabulary that operators are written in. An error is about one node, whose description the
// interpreter puts in front of it.
#pragma once

#include <optional>
#include <string_view>

#include "core/model/operator.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::onnx {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(TENON_ERROR_INVALID_ARGUMENT, parts...);
}

// Inputs, checked.
Tensor with_rank(const Call& call, std::size_t input, int rank);
Tensor with_least_rank(const Call& call, std::size_t input, int rank);
const Tensor& require_floats(const Tensor& x);
void require_length(std::string_view list, std::size_t length, std::size_t wanted);

// Attributes, checked. With no fallback, the attribute is required.
int axis_of(const Call& call, int rank, std::optional<int64_t> fallback);
int64_t positive(const Attributes& attributes, std::string_view name,
                 std::optional<int64_t> fallback = {});
inline int64_t positive(const Call& call, std::string_view name,
                        std::optional<int64_t> fallback = {}) {
  return positive(call.attributes(), name, fallback);
}
DType type_of(const Call& call, std::string_view name, DType fallback);

// The dimensions that a list names; if it is empty, the first `count`.
Dims axes_or_first(const std::vector<int64_t>& axes, int count, int rank);

// The operator that applies a function to its inputs.
Implementation elementwise(tenon_function function);
// The operator that gives its input as it is.
Values pass_on(const Call& call);

// One kernel for a formula of a floating tensor, with a result of the same type.
Tensor map_floats(const Tensor& x, const std::function<Expression(Expression)>& formula);

// Each element's index along `dim`, in a shape that broadcasts to that of `x`.
Tensor positions_along(const Tensor& x, int dim);
// The dimensions before `axis` become the rows, and the others the columns.
Tensor as_matrix(const Tensor& x, int axis);
// The last dimension becomes two, of which the first has this size.
Tensor split_last(const Tensor& x, Size parts);
// An input with `tail` after it along `axis`. A carried cache grows in place.
Tensor join_to_past(const Call& call, std::size_t past, const Tensor& tail, int64_t axis);
// Views with these sizes along `axis`, which they must add up to.
Results split(const Tensor& x, int axis, std::span<const Size> sizes);

// 16-bit floats become float32, so that a formula of several ops rounds only once.
Tensor at_least_float32(const Tensor& x);
// The same, and integers become float64.
Tensor as_floats(const Tensor& x);
Tensor zeros_like(const Tensor& x);

// Infinite for floats.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

// A rank-0 value that the host can read, even while ops are being recorded.
Value known_number(const Scalar& number);

inline Tensor sum(const Tensor& x, const Dims& dims, bool keepdim = false) {
  return reduce(TENON_REDUCE_SUM, x, dims, keepdim);
}

}  // namespace tenon::core::onnx
