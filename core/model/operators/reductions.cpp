// Reductions and running totals.
#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

// Reduces the dimensions, of which there is at least one, to size 1. The result may have any type.
using Reducer = Tensor (*)(const Tensor& x, const Dims& dims);

Size count_in(const Tensor& x, const Dims& dims) {
  Size count = 1;
  for (const int64_t dim : dims) {
    count *= x.shape[dim];
  }
  return count;
}

template <tenon_reduction kReduction>
Tensor plainly(const Tensor& x, const Dims& dims) {
  return reduce(kReduction, x, dims, /*keepdim=*/true);
}

constexpr Reducer total = plainly<TENON_REDUCE_SUM>;

template <tenon_reduction kReduction>
Tensor extreme(const Tensor& x, const Dims& dims) {
  if (count_in(x, dims) > 0) return plainly<kReduction>(x, dims);
  const Scalar identity =
      kReduction == TENON_REDUCE_AMIN ? highest_of(x.dtype) : lowest_of(x.dtype);
  return full(total(x, dims).shape, identity, x.dtype, x.device());
}

Tensor mean(const Tensor& x, const Dims& dims) {
  if (is_floating(x.dtype)) return plainly<TENON_REDUCE_MEAN>(x, dims);
  const Tensor sums = total(x, dims);
  return apply(TENON_FN_TRUNC_DIVIDE,
               {sums, to(as_tensor(count_in(x, dims), x.device()), sums.dtype)});
}

Tensor sum_of_squares(const Tensor& x, const Dims& dims) {
  return total(apply(TENON_FN_SQUARE, {at_least_float32(x)}), dims);
}

Tensor l1(const Tensor& x, const Dims& dims) {
  return total(apply(TENON_FN_ABS, {x}), dims);
}

Tensor l2(const Tensor& x, const Dims& dims) {
  return apply(TENON_FN_SQRT, {sum_of_squares(as_floats(x), dims)});
}

Tensor log_sum(const Tensor& x, const Dims& dims) {
  return apply(TENON_FN_LOG, {total(as_floats(x), dims)});
}

Tensor log_sum_exp(const Tensor& x, const Dims& dims) {
  return extreme<TENON_REDUCE_LOGSUMEXP>(as_floats(x), dims);
}

Operator reduction(std::string_view name, Reducer reducer) {
  const auto run = [reducer](const Call& call) -> Results {
    const Tensor x = call[0];
    const std::vector<int64_t> axes = call.list(1, "axes");
    const bool reduces_nothing =
        axes.empty() && (x.rank() == 0 || call.attributes().flag("noop_with_empty_axes"));
    if (reduces_nothing) return to(squeeze(reducer(unsqueeze(x, 0), {0}), {0}), x.dtype);
    const Dims dims = axes_or_first(axes, x.rank(), x.rank());
    const Tensor result = to(reducer(x, dims), x.dtype);
    return call.attributes().flag("keepdims", true) ? result : squeeze(result, dims);
  };
  return {.name = name, .since = 1, .run = run, .steering = {1}};
}

Implementation best_position(tenon_reduction reduction) {
  return [reduction](const Call& call) -> Results {
    const Tensor x = call[0];
    const int axis = axis_of(call, x.rank(), 0);
    const bool keepdim = call.attributes().flag("keepdims", true);
    if (!call.attributes().flag("select_last_index")) return reduce(reduction, x, {axis}, keepdim);
    const Tensor last = as_tensor(x.shape[axis] - 1, call.device());
    return last - reduce(reduction, flip(x, {axis}), {axis}, keepdim);
  };
}

Implementation running(tenon_combiner combiner, int identity) {
  return [=](const Call& call) -> Results {
    Tensor x = call[0];
    const int axis = wrap_dim("axis", call.integer(1), x.rank());
    const bool is_reversed = call.attributes().flag("reverse");
    if (is_reversed) x = flip(x, {axis});
    if (call.attributes().flag("exclusive") && x.shape[axis] > 0) {
      Shape before = Shape::filled(x.rank(), 0);
      Shape after = before;
      before[axis] = 1;
      after[axis] = -1;
      x = pad(x, before, after, identity);
    }
    const Tensor result = to(scan(combiner, x, axis), x.dtype);
    return is_reversed ? flip(result, {axis}) : result;
  };
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, best_position(TENON_REDUCE_ARGMAX)},
      {"ArgMin", 1, best_position(TENON_REDUCE_ARGMIN)},
      {.name = "CumProd", .since = 26, .run = running(TENON_COMBINE_PRODUCT, 1), .steering = {1}},
      {.name = "CumSum", .since = 11, .run = running(TENON_COMBINE_SUM, 0), .steering = {1}},
      reduction("ReduceL1", l1),
      reduction("ReduceL2", l2),
      reduction("ReduceLogSum", log_sum),
      reduction("ReduceLogSumExp", log_sum_exp),
      reduction("ReduceMax", extreme<TENON_REDUCE_AMAX>),
      reduction("ReduceMean", mean),
      reduction("ReduceMin", extreme<TENON_REDUCE_AMIN>),
      reduction("ReduceProd", plainly<TENON_REDUCE_PROD>),
      reduction("ReduceSum", total),
      reduction("ReduceSumSquare", sum_of_squares),
  };
}

}  // namespace tenon::core::onnx
