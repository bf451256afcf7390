// The derivatives of reductions, scans and softmax, which all work along the last dimensions.
#include "core/autodiff/rules.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

Tensor in_wide_type(const Tensor& x) {
  return to(x, widened(x.dtype));
}

Tensor row_sums(const Tensor& x) {
  return reduce(TENON_REDUCE_SUM, x, {-1}, /*keepdim=*/true);
}

// Moves each row's elements `distance` places towards its end, or back if that is negative.
Tensor shifted(const Tensor& x, Size distance, double filler) {
  Shape before = Shape::filled(x.rank(), 0);
  Shape after = before;
  before.back() = distance;
  after.back() = -distance;
  return pad(x, before, after, filler);
}

Tensor scan_backwards(tenon_combiner combiner, const Tensor& x) {
  return flip(scan(combiner, flip(x, {-1}), -1), {-1});
}

// Whether x is the maximum or minimum `best`, which a NaN always is.
Tensor is_best(const Tensor& x, const Tensor& best) {
  return map("grad", {x, best}, TENON_BOOL,
             [](Expressions in) { return equal(in[0], in[1]) | not_equal(in[0], in[0]); });
}

// For each element, the product of the rest of its row. Dividing would fail at zeros.
Tensor product_of_others(const Tensor& x) {
  return shifted(scan(TENON_COMBINE_PRODUCT, x, -1), 1, 1) *
         shifted(scan_backwards(TENON_COMBINE_PRODUCT, x), -1, 1);
}

// Solves s[i] = terms[i] + x[i + 1] * s[i + 1] along rows, by recursive doubling.
Tensor accumulate_backwards(Tensor terms, const Tensor& x) {
  Tensor factors = shifted(x, -1, 0);
  for (Size distance = 1; distance < x.size(-1); distance *= 2) {
    terms = terms + factors * shifted(terms, -distance, 0);
    factors = factors * shifted(factors, -distance, 0);
  }
  return terms;
}

}  // namespace

void pull_back_reduce(Backward& step) {
  const Tensor& x = step.input();
  const Shape kept = step.output().shape;
  const auto with_reduced_dims = [&](const Tensor& result) {
    return reshape(result, kept + Shape::filled(x.rank() - kept.size(), 1));
  };
  const Tensor cotangent = with_reduced_dims(step.cotangent());
  Tensor& gradient = step.gradients[0];
  switch (step.params<tenon_reduce_params>().combiner) {
    case TENON_COMBINE_SUM: gradient = cotangent; break;
    case TENON_COMBINE_MEAN: gradient = cotangent / (x.numel() / kept.product()).fixed(); break;
    case TENON_COMBINE_PRODUCT: {
      const Tensor rows = in_wide_type(flatten(x, kept.size()));
      gradient = cotangent * reshape(product_of_others(rows), x.shape);
      break;
    }
    default: {  // Equal maxima or minima share it evenly.
      const Tensor is_chosen = is_best(x, with_reduced_dims(step.output()));
      const Dims reduced = Dims::iota(x.rank()).slice(kept.size());
      const Tensor ties = reduce(TENON_REDUCE_SUM, is_chosen, reduced, /*keepdim=*/true);
      gradient = where(is_chosen, cotangent / ties, 0);
    }
  }
}

void pull_back_scan(Backward& step) {
  if (step.params<tenon_scan_params>().combiner == TENON_COMBINE_SUM) {
    step.gradients[0] = scan_backwards(TENON_COMBINE_SUM, step.cotangent());
    return;
  }
  const Tensor terms = in_wide_type(step.cotangent());
  step.gradients[0] =
      shifted(step.output(), 1, 1) * accumulate_backwards(terms, in_wide_type(step.input()));
}

void pull_back_softmax(Backward& step) {
  const Tensor y = in_wide_type(step.output());
  const Tensor cotangent = in_wide_type(step.cotangent());
  step.gradients[0] = step.params<tenon_softmax_params>().logarithm
                          ? cotangent - apply(TENON_FN_EXP, {y}) * row_sums(cotangent)
                          : y * (cotangent - row_sums(cotangent * y));
}

}  // namespace tenon::core::autodiff
