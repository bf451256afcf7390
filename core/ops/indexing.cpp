#include "core/ops/indexing.hpp"

#include <algorithm>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The indices as int32 or int64, the types that backends take.
Tensor as_indices(std::string_view op, const Tensor& indices) {
  if (!is_integer(indices.dtype)) reject(op, "the indices must be integers, not ", indices);
  if (indices.dtype == TENON_INT32) return indices;
  if (indices.dtype != TENON_UINT64) return to(indices, TENON_INT64);
  // Saturates, or an index too large for an int64 would turn negative and count from the end.
  return to(apply(TENON_FN_MINIMUM, {indices, INT64_MAX}), TENON_INT64);
}

// `x` cut down to the shape of `indices` in every dimension but `axis`.
Tensor reachable_part(std::string_view op, Tensor x, int axis, const Tensor& indices) {
  if (indices.rank() != x.rank()) {
    reject(op, "the indices ", indices.shape, " must have the rank of ", x.shape);
  }
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim != axis && indices.shape[dim] > x.shape[dim]) {
      reject(op, "the indices ", indices.shape, " are larger than ", x.shape, " in dimension ",
             dim);
    }
  }
  if (x.shape[axis] == 0 && indices.numel() > 0) {
    fail(TENON_ERROR_OUT_OF_RANGE, op, ": every index is out of range for dimension ", axis, " of ",
         x.shape);
  }
  const Size length = x.shape[axis];
  x.shape = indices.shape;
  x.shape[axis] = length;
  return x;
}

// The indices as a list along `axis`, repeated across the other dimensions of `x`.
Tensor spread(const Tensor& indices, const Tensor& x, int axis) {
  Tensor list = reshape(indices, {indices.numel()});
  Tensor result{list.storage, list.dtype, x.shape, Shape::filled(x.rank(), 0), list.offset};
  result.shape[axis] = list.shape[0];
  result.strides[axis] = list.strides[0];
  return result;
}

Shape selected_shape(const Tensor& x, int axis, const Tensor& indices) {
  return x.shape.slice(0, axis) + indices.shape + x.shape.slice(axis + 1);
}

Tensor run_gather(std::string_view op, const Tensor& x, int axis, const Tensor& indices) {
  const Tensor source = reachable_part(op, x, axis, indices);
  Tensor result = empty(indices.shape, x.dtype, x.device());
  dispatch({OriginScope::label_for(op), tenon_gather_params{axis}, {source, indices}, {result}});
  return result;
}

Tensor as_updates(std::string_view op, const Argument& updates, const Tensor& target) {
  if (!updates.tensor()) {
    return full({}, updates.number().converted(op, target.dtype), target.dtype, target.device());
  }
  if (kind_of(updates.tensor()->dtype) > kind_of(target.dtype)) {
    reject(op, "cannot write ", *updates.tensor(), " to ", target);
  }
  return to(*updates.tensor(), target.dtype);
}

void run_scatter(std::string_view op, const Tensor& target, int axis, const Tensor& indices,
                 const Tensor& updates, tenon_combiner combiner) {
  check_target(op, target);
  if (target.dtype == TENON_BOOL && combiner == TENON_COMBINE_SUM) combiner = TENON_COMBINE_MAX;
  if (target.dtype == TENON_BOOL && combiner == TENON_COMBINE_PRODUCT) combiner = TENON_COMBINE_MIN;
  const Tensor part = reachable_part(op, target, axis, indices);
  dispatch({OriginScope::label_for(op),
            tenon_scatter_params{axis, combiner},
            {apart_from(target, updates), apart_from(target, indices)},
            {part}});
}

// bool[rows, columns]: whether column - row <= diagonal.
Tensor triangle_of(std::string_view op, const Tensor& x, Size diagonal) {
  if (x.rank() < 2) reject(op, "needs at least two dimensions, not ", x.shape);
  Device& device = x.device();
  const Tensor rows = unsqueeze(iota(x.size(-2), device), 1);
  return map("tril", {rows, iota(x.size(-1), device), as_tensor(diagonal, device)}, TENON_BOOL,
             [](Expressions in) { return in[1] - in[0] <= in[2]; });
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& indices) {
  if (x.rank() == 0 && indices.rank() <= 1) return index_select(unsqueeze(x, 0), dim, indices);
  return run_gather("gather", x, wrap_dim("gather", dim, x.rank()), as_indices("gather", indices));
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& indices) {
  constexpr std::string_view op = "index_select";
  if (x.rank() == 0) return index_select(unsqueeze(x, 0), dim, indices);
  const int axis = wrap_dim(op, dim, x.rank());
  const Shape shape = selected_shape(x, axis, indices);
  return view(run_gather(op, x, axis, spread(as_indices(op, indices), x, axis)), shape);
}

void scatter(const Tensor& target, int64_t dim, const Tensor& indices, const Argument& updates,
             tenon_combiner combiner) {
  constexpr std::string_view op = "scatter";
  const int axis = wrap_dim(op, dim, target.rank());
  Tensor values = as_updates(op, updates, target);
  // As in PyTorch, updates that no index asks for are passed over.
  if (values.rank() == indices.rank()) {
    for (int i = 0; i < values.rank(); ++i)
      values.shape[i] = std::min(values.shape[i], indices.shape[i]);
  }
  run_scatter(op, target, axis, as_indices(op, indices), broadcast_to(op, values, indices.shape),
              combiner);
}

void index_scatter(const Tensor& target, int64_t dim, const Tensor& indices,
                   const Argument& updates, tenon_combiner combiner) {
  constexpr std::string_view op = "index_scatter";
  const int axis = wrap_dim(op, dim, target.rank());
  const Tensor positions = spread(as_indices(op, indices), target, axis);
  const Tensor values =
      broadcast_to(op, as_updates(op, updates, target), selected_shape(target, axis, indices));
  run_scatter(op, target, axis, positions, reshape(values, positions.shape), combiner);
}

void append_at(const Tensor& target, int axis, const Tensor& start, const Tensor& x) {
  constexpr std::string_view op = "append";
  axis = wrap_dim(op, axis, target.rank());
  check_target(op, target);
  require_same_type(op, target, x);
  if (start.rank() != 0 || start.dtype != TENON_INT64) {
    reject(op, "the start must be an int64 scalar, not ", start);
  }
  bool fits = x.rank() == target.rank();
  for (int dim = 0; fits && dim < x.rank(); ++dim) {
    fits = dim == axis ? x.shape[dim] <= target.shape[dim] : x.shape[dim] == target.shape[dim];
  }
  if (!fits) reject(op, "cannot put ", x.shape, " into ", target.shape, " along dimension ", axis);
  dispatch({OriginScope::label_for(op),
            tenon_append_params{axis},
            {apart_from(target, x), apart_from(target, start)},
            {target}});
}

Tensor tril(const Tensor& x, Size diagonal) {
  return where(triangle_of("tril", x, diagonal), x, false);
}

Tensor triu(const Tensor& x, Size diagonal) {
  return where(triangle_of("triu", x, std::max<Size>(diagonal, -INT64_MAX) - 1), false, x);
}

}  // namespace tenon::core
