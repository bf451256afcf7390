// Reading and writing at positions that an input gives.
#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Results run_gather(const Call& call) {
  const Tensor x = call[0];
  const int axis = axis_of(call, x.rank(), 0);
  const Tensor& indices = call.shape_only(1);
  if (call.value(1).is_computed() || indices.numel() != 1) return index_select(x, axis, call[1]);
  // One known position is a view.
  return reshape(select(x, axis, call.size(1)),
                 x.shape.slice(0, axis) + indices.shape + x.shape.slice(axis + 1));
}

Results run_gather_elements(const Call& call) {
  return gather(call[0], call.attributes().integer("axis", 0), call[1]);
}

tenon_combiner combiner_of(const Call& call) {
  const std::string reduction = call.attributes().text("reduction", "none");
  if (reduction == "add") return TENON_COMBINE_SUM;
  if (reduction == "mul") return TENON_COMBINE_PRODUCT;
  if (reduction == "max") return TENON_COMBINE_MAX;
  if (reduction == "min") return TENON_COMBINE_MIN;
  return TENON_COMBINE_ASSIGN;
}

Results run_scatter_elements(const Call& call) {
  const Tensor target = clone(call[0]);
  scatter(target, call.attributes().integer("axis", 0), call[1], call[2], combiner_of(call));
  return target;
}

// A tensor with its indexed dimensions merged into one, and each tuple of indices as one position.
struct Flattened {
  Shape shape;
  Tensor positions;
};

Flattened flatten_indices(const Shape& shape, const Tensor& tuples, int64_t batch_rank) {
  const int64_t depth = tuples.size(-1).fixed();
  if (batch_rank < 0 || batch_rank >= tuples.rank() || depth > shape.size() - batch_rank ||
      shape.slice(0, batch_rank) != tuples.shape.slice(0, batch_rank)) {
    refuse("cannot index ", shape, " by ", tuples, " with ", batch_rank, " batch dimensions");
  }
  if (batch_rank == 0 && depth == 1) return {shape, select(tuples, -1, 0)};

  const int end = batch_rank + depth;
  const Size count = shape.slice(0, end).product();
  const Shape batch = shape.slice(0, batch_rank);
  Tensor positions = reshape(iota(batch.product(), tuples.device()),
                             batch + Shape::filled(tuples.rank() - 1 - batch_rank, 1));
  const Tensor total = as_tensor(count, tuples.device());
  for (int dim = batch_rank; dim < end; ++dim) {
    const Tensor index = to(select(tuples, -1, dim - batch_rank), TENON_INT64);
    const Tensor length = as_tensor(shape[dim], tuples.device());
    positions = map("index", {positions, index, length, total}, TENON_INT64, [](Expressions in) {
      // An index that is out of range must stay so, instead of landing in the next row.
      const Expression size = in[2];
      const Expression wrapped = choose(in[1] < 0, in[1] + size, in[1]);
      const Expression outside = in[3];
      const Expression is_inside = (wrapped >= 0) & (wrapped < size) & (in[0] < outside);
      return choose(is_inside, in[0] * size + wrapped, outside);
    });
  }
  return {Shape{count} + shape.slice(end),
          expand(positions, tuples.shape.slice(0, tuples.rank() - 1))};
}

Results run_gather_nd(const Call& call) {
  const Tensor x = call[0];
  const Flattened flat = flatten_indices(x.shape, with_least_rank(call, 1, 1),
                                         call.attributes().integer("batch_dims", 0));
  return index_select(reshape(x, flat.shape), 0, flat.positions);
}

Results run_scatter_nd(const Call& call) {
  const Tensor target = clone(call[0]);
  const Flattened flat = flatten_indices(target.shape, with_least_rank(call, 1, 1), 0);
  const Shape count{flat.positions.numel()};
  index_scatter(view(target, flat.shape), 0, reshape(flat.positions, count),
                reshape(call[2], count + flat.shape.slice(1)), combiner_of(call));
  return target;
}

Results run_tensor_scatter(const Call& call) {
  const Tensor cache = clone(call[0]);
  const Tensor update = with_rank(call, 1, cache.rank());
  const int axis = axis_of(call, cache.rank(), -2);
  Tensor positions = positions_along(update, axis);
  if (call.has(2)) positions = positions + along(call[2], 0, cache.rank());
  if (call.attributes().text("mode", "linear") == "circular") {
    positions = apply(TENON_FN_REMAINDER, {positions, as_tensor(cache.shape[axis], call.device())});
  }
  scatter(cache, axis, expand(positions, update.shape), update, TENON_COMBINE_ASSIGN);
  return cache;
}

Results run_one_hot(const Call& call) {
  const Size depth = call.size(1);
  const Tensor values = reshape(call[2], {2});
  Tensor indices = to(call[0], TENON_INT64);
  const int axis = axis_of(call, indices.rank() + 1, -1);
  indices = unsqueeze(indices, axis);
  if (call.opset() >= 11)
    indices =
        where(apply(TENON_FN_LT, {indices, 0}), indices + as_tensor(depth, call.device()), indices);
  const Tensor classes = along(iota(depth, call.device()), axis, indices.rank());
  return where(apply(TENON_FN_EQ, {indices, classes}), select(values, 0, 1), select(values, 0, 0));
}

Results run_reverse_sequence(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 2);
  const int time_axis = wrap_dim("time_axis", call.attributes().integer("time_axis", 0), 2);
  const int batch_axis = wrap_dim("batch_axis", call.attributes().integer("batch_axis", 1), 2);
  const Tensor lengths = along(call[1], batch_axis, x.rank());
  const Tensor time = positions_along(x, time_axis);
  const Tensor source = where(apply(TENON_FN_LT, {time, lengths}), lengths - 1 - time, time);
  return gather(x, time_axis, expand(source, x.shape));
}

Results run_trilu(const Call& call) {
  const Size diagonal = call.has(1) ? call.size(1) : 0;
  return call.attributes().flag("upper", true) ? triu(call[0], diagonal) : tril(call[0], diagonal);
}

}  // namespace

Operators indexing_operators() {
  const Limit reductions = one_of("reduction", {"none", "add", "mul", "max", "min", ""});
  return {
      {"Gather", 1, run_gather},
      {"GatherElements", 11, run_gather_elements},
      {"GatherND", 11, run_gather_nd},
      {.name = "OneHot", .since = 9, .run = run_one_hot, .steering = {1}},
      {"ReverseSequence", 10, run_reverse_sequence},
      {"Scatter", 9, run_scatter_elements},
      {.name = "ScatterElements", .since = 11, .run = run_scatter_elements, .limits = {reductions}},
      {.name = "ScatterND", .since = 11, .run = run_scatter_nd, .limits = {reductions}},
      {.name = "TensorScatter",
       .since = 24,
       .run = run_tensor_scatter,
       .limits = {one_of("mode", {"linear", "circular"})}},
      {.name = "Trilu", .since = 14, .run = run_trilu, .steering = {1}},
  };
}

}  // namespace tenon::core::onnx
