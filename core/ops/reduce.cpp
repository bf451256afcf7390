#include "core/ops/reduce.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// In the order of tenon_reduction.
constexpr std::array kReductionNames = {"sum",    "prod",   "mean", "amax", "amin",
                                        "argmax", "argmin", "all",  "any",  "logsumexp"};

// The dimensions that a reduction runs over.
class Axes {
 public:
  Axes(std::string_view op, const Tensor& x, const Dims& dims) : op_(op) {
    // As in PyTorch, a tensor of rank 0 can be reduced over dimension 0.
    const Dims named = wrap_dims(op, dims, std::max(x.rank(), 1));
    for (int dim = 0; dim < x.rank(); ++dim) {
      const bool is_reduced = named.empty() || named.contains(dim);
      (is_reduced ? reduced_ : kept_).push_back(dim);
      if (is_reduced) count_ *= x.shape[dim];
      if (!is_reduced) kept_shape_.push_back(x.shape[dim]);
      full_rank_shape_.push_back(is_reduced ? 1 : x.shape[dim]);
    }
  }

  // Of the elements that go into each result.
  Size count() const { return count_; }

  // The result keeps the rank of `x`.
  Tensor combine(tenon_combiner combiner, const Tensor& x) const {
    const bool finds_position =
        combiner == TENON_COMBINE_ARGMAX || combiner == TENON_COMBINE_ARGMIN;
    const Tensor result = empty(kept_shape_, finds_position ? TENON_INT64 : x.dtype, x.device());
    if (count_ == 0) {
      fill(result, identity(combiner, x));
    } else {
      Tensor input = permute(x, kept_ + reduced_);
      if (finds_position || reduced_.empty()) input = reshape(input, kept_shape_ + Shape{count_});
      dispatch({std::string(op_), tenon_reduce_params{combiner}, {input}, {result}});
    }
    return view(result, full_rank_shape_);
  }

  Tensor finish(const Tensor& result, bool keepdim) const {
    return keepdim ? result : view(result, kept_shape_);
  }

 private:
  Scalar identity(tenon_combiner combiner, const Tensor& x) const {
    if (combiner == TENON_COMBINE_SUM) return 0;
    if (combiner == TENON_COMBINE_PRODUCT) return 1;
    if (combiner == TENON_COMBINE_MEAN) return std::numeric_limits<double>::quiet_NaN();
    reject(op_, "has no value over the empty dimensions of ", x.shape);
  }

  std::string_view op_;
  Dims kept_;
  Dims reduced_;
  Shape kept_shape_;
  Shape full_rank_shape_;
  Size count_ = 1;
};

Tensor as_summand(const Tensor& x) {
  return is_floating(x.dtype) ? x : to(x, x.dtype == TENON_UINT64 ? TENON_UINT64 : TENON_INT64);
}

DType real_type(const Tensor& x) {
  return is_floating(x.dtype) ? x.dtype : TENON_FLOAT32;
}

// Intermediate results have at least 32 bits, since squares and powers overflow 16-bit floats.
Tensor as_wide_real(const Tensor& x) {
  return to(x, widened(real_type(x)));
}

Tensor all_or_any(const Axes& axes, const Tensor& x, bool all) {
  if (axes.count() == 0)
    return to(axes.combine(all ? TENON_COMBINE_PRODUCT : TENON_COMBINE_SUM, x), TENON_BOOL);
  return axes.combine(all ? TENON_COMBINE_MIN : TENON_COMBINE_MAX, to(x, TENON_BOOL));
}

Tensor logsumexp(const Axes& axes, const Tensor& x) {
  if (axes.count() == 0) return apply(TENON_FN_LOG, {axes.combine(TENON_COMBINE_SUM, x)});
  const Tensor highest = axes.combine(TENON_COMBINE_MAX, x);
  // The result does not depend on the shift.
  const Tensor shift = stop_gradient(where(apply(TENON_FN_ISINF, {highest}), 0, highest));
  const Tensor total = axes.combine(TENON_COMBINE_SUM, apply(TENON_FN_EXP, {x - shift}));
  return apply(TENON_FN_LOG, {total}) + shift;
}

Tensor reduce_over(const Axes& axes, tenon_reduction reduction, const Tensor& x) {
  switch (reduction) {
    case TENON_REDUCE_SUM: return axes.combine(TENON_COMBINE_SUM, as_summand(x));
    case TENON_REDUCE_PROD: return axes.combine(TENON_COMBINE_PRODUCT, as_summand(x));
    case TENON_REDUCE_MEAN: return axes.combine(TENON_COMBINE_MEAN, to(x, real_type(x)));
    case TENON_REDUCE_AMAX: return axes.combine(TENON_COMBINE_MAX, x);
    case TENON_REDUCE_AMIN: return axes.combine(TENON_COMBINE_MIN, x);
    case TENON_REDUCE_ARGMAX: return axes.combine(TENON_COMBINE_ARGMAX, x);
    case TENON_REDUCE_ARGMIN: return axes.combine(TENON_COMBINE_ARGMIN, x);
    case TENON_REDUCE_ALL: return all_or_any(axes, x, true);
    case TENON_REDUCE_ANY: return all_or_any(axes, x, false);
    default: return to(logsumexp(axes, as_wide_real(x)), real_type(x));
  }
}

// A root is infinitely steep at zero. Choosing the zero there gives a norm the subgradient 0.
Tensor root(const Tensor& total, double p) {
  return map("norm", {total}, total.dtype, [&](Expressions in) {
    const Expression value = p == 2 ? compute(TENON_OP_SQRT, in[0])
                                    : compute(TENON_OP_POW, in[0], in[0].constant(1 / p));
    return choose(equal(in[0], 0), in[0].constant(0), value);
  });
}

Tensor norm_over(const Axes& axes, const Tensor& x, double p) {
  if (p == 2) return root(axes.combine(TENON_COMBINE_SUM, x * x), p);
  const Tensor sizes = apply(TENON_FN_ABS, {x});
  if (p == 1 || axes.count() == 0) return axes.combine(TENON_COMBINE_SUM, sizes);
  if (p == kInfinity) return axes.combine(TENON_COMBINE_MAX, sizes);
  const Tensor powers = p < 1 ? root(sizes, 1 / p) : apply(TENON_FN_POW, {sizes, p});
  return root(axes.combine(TENON_COMBINE_SUM, powers), p);
}

// Of rank 0, with the type and device of `like`.
Tensor degrees_of_freedom(Size count, double correction, const Tensor& like) {
  if (!count.is_symbolic()) {
    const double freedom = std::max(static_cast<double>(count.fixed()) - correction, 0.0);
    return full({}, freedom, like.dtype, like.device());
  }
  return map("var", {as_tensor(count, like.device())}, like.dtype,
             [&](Expressions in) { return max(cast(in[0], TENON_FLOAT64) - correction, 0); });
}

}  // namespace

Tensor reduce(tenon_reduction reduction, const Tensor& x, const Dims& dims, bool keepdim) {
  if (reduction < 0 || reduction >= std::ssize(kReductionNames)) {
    reject("reduce", reduction, " is not a reduction");
  }
  const Axes axes(kReductionNames[reduction], x, dims);
  return axes.finish(reduce_over(axes, reduction, x), keepdim);
}

Tensor var(const Tensor& x, const Dims& dims, double correction, bool keepdim) {
  const Axes axes("var", x, dims);
  const Tensor values = as_wide_real(x);
  const Tensor centred = values - axes.combine(TENON_COMBINE_MEAN, values);
  const Tensor result = axes.combine(TENON_COMBINE_SUM, centred * centred) /
                        degrees_of_freedom(axes.count(), correction, values);
  return axes.finish(to(result, real_type(x)), keepdim);
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  if (!(p > 0)) reject("norm", "the order must be positive, not ", p);
  const Axes axes("norm", x, dims);
  return axes.finish(to(norm_over(axes, as_wide_real(x), p), real_type(x)), keepdim);
}

Tensor scan(tenon_combiner combiner, const Tensor& x, int64_t dim) {
  constexpr std::array kNames = {"cumsum", "cumprod", "cummax", "cummin"};
  const char* op = kNames.at(combiner);
  const bool accumulates = combiner == TENON_COMBINE_SUM || combiner == TENON_COMBINE_PRODUCT;
  const Tensor input = accumulates ? as_summand(x) : x;
  Tensor result = empty_like(input);
  dispatch(
      {op, tenon_scan_params{combiner}, {as_rows(op, input, dim)}, {as_rows(op, result, dim)}});
  return result;
}

Sorted sort(const Tensor& x, int64_t dim, bool descending) {
  Sorted result{empty_like(x), empty(x.shape, TENON_INT64, x.device())};
  dispatch({"sort",
            tenon_sort_params{descending},
            {as_rows("sort", x, dim)},
            {as_rows("sort", result.values, dim), as_rows("sort", result.indices, dim)}});
  return result;
}

Sorted topk(const Tensor& x, Size k, int64_t dim, bool largest) {
  if (x.rank() == 0 && k == 1) return sort(x, dim, largest);
  const int axis = wrap_dim("topk", dim, x.rank());
  const Size size = x.size(axis);
  if (k < 0 || k > size) {
    reject("topk", "cannot take ", k, " of the ", size, " elements along dimension ", dim, " of ",
           x.shape);
  }
  Shape shape = x.shape;
  shape[axis] = k;
  Sorted result{empty(shape, x.dtype, x.device()), empty(shape, TENON_INT64, x.device())};
  dispatch({"topk",
            tenon_top_k_params{largest},
            {as_rows("topk", x, dim)},
            {as_rows("topk", result.values, dim), as_rows("topk", result.indices, dim)}});
  return result;
}

}  // namespace tenon::core
