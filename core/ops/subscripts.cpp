// Integers and slices make a view. The dimensions that tensors index are then merged into one, so
// that a single gather or scatter does the rest.
#include "core/ops/subscripts.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/selection.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Integers for one dimension of a view, or a mask for several, from `dim` on.
struct TensorSubscript {
  Tensor tensor;
  int dim;

  bool is_mask() const { return tensor.dtype == TENON_BOOL; }
  int end() const { return dim + (is_mask() ? tensor.rank() : 1); }
};

// What is left to do once the subscripts that make views have been applied.
struct SubscriptedView {
  Tensor view;
  std::vector<TensorSubscript> tensors;
};

int dims_taken_by(const Subscript& subscript) {
  if (subscript.kind == TENON_INDEX_NEW_AXIS || subscript.kind == TENON_INDEX_ELLIPSIS) return 0;
  const bool is_mask = subscript.kind == TENON_INDEX_TENSOR && subscript.tensor.dtype == TENON_BOOL;
  return is_mask ? subscript.tensor.rank() : 1;
}

int dims_left_for_ellipsis(std::string_view op, const Tensor& x,
                           std::span<const Subscript> subscripts) {
  if (std::ranges::count(subscripts, TENON_INDEX_ELLIPSIS, &Subscript::kind) > 1) {
    reject(op, "only one index may be an ellipsis");
  }
  int64_t taken = 0;
  for (const Subscript& subscript : subscripts)
    taken += dims_taken_by(subscript);
  if (taken > x.rank())
    reject(op, "the indices take ", taken, " dimensions, too many for ", x.shape);
  return x.rank() - static_cast<int>(taken);
}

// Gives the dimension that the next subscript applies to.
int add_tensor_subscript(std::string_view op, SubscriptedView& result, Tensor tensor, int dim) {
  if (is_floating(tensor.dtype)) reject(op, "the indices must be integers or bools, not ", tensor);
  if (tensor.dtype == TENON_UINT8) {
    reject(op, "PyTorch would take ", tensor, " for a mask: convert it to bool or to int64");
  }
  if (tensor.dtype == TENON_BOOL && tensor.rank() == 0) {  // It masks a new dimension.
    tensor = unsqueeze(tensor, 0);
    result.view = unsqueeze(result.view, dim);
  }
  const TensorSubscript& added = result.tensors.emplace_back(TensorSubscript{tensor, dim});
  const Shape covered = result.view.shape.slice(dim, added.end());
  if (added.is_mask() && tensor.shape != covered) {
    reject(op, "the mask ", tensor.shape, " does not match the dimensions ", covered,
           " that it indexes");
  }
  return added.end();
}

SubscriptedView apply_view_subscripts(std::string_view op, const Tensor& x,
                                      std::span<const Subscript> subscripts) {
  const int ellipsis_dims = dims_left_for_ellipsis(op, x, subscripts);
  SubscriptedView result{x, {}};
  Tensor& view = result.view;
  int dim = 0;
  for (const auto& [kind, start, end, step, tensor] : subscripts) {
    switch (kind) {
      case TENON_INDEX_INTEGER: view = select(view, dim, start); break;
      case TENON_INDEX_SLICE: view = slice(view, dim++, start, end, step); break;
      case TENON_INDEX_NEW_AXIS: view = unsqueeze(view, dim++); break;
      case TENON_INDEX_ELLIPSIS: dim += ellipsis_dims; break;
      case TENON_INDEX_TENSOR: dim = add_tensor_subscript(op, result, tensor, dim); break;
      default: reject(op, kind, " is not a kind of index");
    }
  }
  return result;
}

// How many of the other dimensions come before the shape of the tensors in the result. An integer
// tensor of rank 0 counts as an integer here, and so neither separates nor places the others.
int axis_of_tensors(const std::vector<TensorSubscript>& tensors) {
  int axis = -1;
  int taken = 0;
  for (const TensorSubscript& subscript : tensors) {
    const int others_before = subscript.dim - taken;
    taken += subscript.end() - subscript.dim;
    if (subscript.tensor.rank() == 0) continue;
    if (axis >= 0 && axis != others_before) return 0;
    axis = others_before;
  }
  return std::max(axis, 0);
}

Tensor positions_of(std::string_view op, const TensorSubscript& subscript) {
  if (!subscript.is_mask()) return subscript.tensor;
  forbid_during_capture(concat(op, " with a mask"));
  return nonzero_positions(subscript.tensor);
}

// Row-major positions in the merged dimension. An index that is out of range for its own dimension
// is reported as such, and gives a position that is out of range too.
Tensor merged_positions(std::string_view op, const SubscriptedView& subscripted) {
  if (subscripted.tensors.size() == 1) return positions_of(op, subscripted.tensors.front());
  Device& device = subscripted.view.device();
  Tensor merged = full({}, 0, TENON_INT64, device);
  for (const TensorSubscript& subscript : subscripted.tensors) {
    const int64_t size =
        subscripted.view.shape.slice(subscript.dim, subscript.end()).product().fixed();
    const Tensor given = positions_of(op, subscript);
    const Tensor wrapped = index_select(iota(size, device), 0, given);
    merged = map(op, {merged, given, wrapped}, TENON_INT64, [&](Expressions in) {
      const Expression index = cast(in[1], TENON_INT64);
      const Expression limit = index.constant(size);
      const Expression fits = (in[0] >= 0) & (index >= -limit) & (index < limit);
      return choose(fits, in[0] * limit + in[2], index.constant(INT64_MIN));
    });
  }
  return merged;
}

// The view with the dimensions that tensors index brought together at `axis`.
struct GatheredDims {
  explicit GatheredDims(const SubscriptedView& subscripted)
      : axis(axis_of_tensors(subscripted.tensors)) {
    Dims indexed;
    for (const TensorSubscript& subscript : subscripted.tensors)
      indexed = indexed + Dims::iota(subscript.end()).slice(subscript.dim);
    Dims others;
    for (int dim = 0; dim < subscripted.view.rank(); ++dim) {
      if (!indexed.contains(dim)) others.push_back(dim);
    }
    view = permute(subscripted.view, others.slice(0, axis) + indexed + others.slice(axis));
    merged = flatten(view, axis, axis + indexed.size() - 1);
  }

  int axis;
  Tensor view;
  Tensor merged;  // With those dimensions as one. A copy, if no view can have that shape.
};

// In the type of the target. Leading dimensions of size 1 are dropped, so there may be extra ones.
Tensor values_for(std::string_view op, const Argument& values, const Tensor& target,
                  bool accumulate) {
  const Tensor* const tensor = values.tensor();
  if (accumulate &&
      (tensor ? kind_of(tensor->dtype) : values.number().kind()) > kind_of(target.dtype)) {
    reject(op, "cannot add values of a higher kind to ", target);
  }
  if (!tensor)
    return full({}, values.number().converted(op, target.dtype), target.dtype, target.device());
  Tensor result = to(*tensor, target.dtype);
  while (result.rank() > 0 && result.size(0) == 1)
    result = select(result, 0, 0);
  return result;
}

// Writes through a lone mask without counting its elements, if the values are the same for all.
bool try_masked_write(std::string_view op, const SubscriptedView& subscripted, Tensor values,
                      bool accumulate) {
  const TensorSubscript& subscript = subscripted.tensors.front();
  if (subscripted.tensors.size() > 1 || !subscript.is_mask()) return false;
  const Tensor& view = subscripted.view;
  const int dims_after = view.rank() - subscript.end();
  if (values.rank() > dims_after) {
    if (values.size(-1 - dims_after) != 1) return false;
    for (int dim = 1; dim < subscript.tensor.rank(); ++dim)
      values = unsqueeze(values, -1 - dims_after);
  }
  values = broadcast_to(op, values, view.shape);
  Tensor mask = subscript.tensor;
  for (int dim = 0; dim < dims_after; ++dim)
    mask = unsqueeze(mask, -1);
  copy(view, where(mask, accumulate ? view + values : values, view));
  return true;
}

}  // namespace

Tensor read_subscripted(const Tensor& x, std::span<const Subscript> subscripts) {
  constexpr std::string_view op = "index";
  const OriginScope origin([&] { return std::string(op); });
  const SubscriptedView subscripted = apply_view_subscripts(op, x, subscripts);
  if (subscripted.tensors.empty()) return subscripted.view;
  const GatheredDims dims(subscripted);
  return index_select(dims.merged, dims.axis, merged_positions(op, subscripted));
}

void write_subscripted(const Tensor& target, std::span<const Subscript> subscripts,
                       const Argument& values, bool accumulate) {
  constexpr std::string_view op = "index_put";
  const OriginScope origin([&] { return std::string(op); });
  const SubscriptedView subscripted = apply_view_subscripts(op, target, subscripts);
  const Tensor& part = subscripted.view;
  check_target(op, part);
  const Tensor updates = values_for(op, values, part, accumulate);
  if (subscripted.tensors.empty()) {
    const Tensor spread = broadcast_to(op, updates, part.shape);
    return copy(part, accumulate ? part + spread : spread);
  }
  if (try_masked_write(op, subscripted, updates, accumulate)) return;

  const GatheredDims dims(subscripted);
  index_scatter(dims.merged, dims.axis, merged_positions(op, subscripted), updates,
                accumulate ? TENON_COMBINE_SUM : TENON_COMBINE_ASSIGN);
  if (dims.merged.storage != part.storage) copy(dims.view, view(dims.merged, dims.view.shape));
}

}  // namespace tenon::core
