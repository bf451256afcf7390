// The derivatives of the nodes that move elements to or from positions that are data.
#include "core/ops/indexing.hpp"

#include "core/autodiff/rules.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"

namespace tenon::core::autodiff {
namespace {

enum UpdateInput { kUpdates, kIndices, kOldValues };

// Sums of the values at their indices, in zeros of the shape of `like`.
Tensor sums_at(const Tensor& like, int axis, const Tensor& indices, const Tensor& values) {
  Tensor sums = full(like.shape, 0, values.dtype, like.device());
  scatter(sums, axis, indices, values, TENON_COMBINE_SUM);
  return sums;
}

class ScatterRule {
 public:
  explicit ScatterRule(Backward& step)
      : step_(step),
        axis_(step.params<tenon_scatter_params>().axis),
        indices_(step.input(kIndices)),
        updates_(step.input(kUpdates)),
        old_(step.input(kOldValues)),
        cotangent_(step.cotangent()) {}

  void sum() const {
    if (step_.wanted[kUpdates]) step_.gradients[kUpdates] = at_indices(cotangent_);
    step_.gradients[kOldValues] = cotangent_;
  }

  // Of several assignments to one element, only the last counts.
  void assign() const {
    if (step_.wanted[kOldValues]) {
      step_.gradients[kOldValues] = combined(cotangent_, 0, TENON_COMBINE_ASSIGN);
    }
    if (!step_.wanted[kUpdates]) return;
    Device& device = indices_.device();
    const Tensor order = along(iota(indices_.size(axis_), device), axis_, indices_.rank());
    const Tensor last = full(old_.shape, 0, TENON_INT64, device);
    scatter(last, axis_, indices_, order, TENON_COMBINE_ASSIGN);
    const Tensor is_last = apply(TENON_FN_EQ, {at_indices(last), order});
    step_.gradients[kUpdates] = where(is_last, at_indices(cotangent_), 0);
  }

  // Equal maxima or minima share it evenly.
  void choose_best() const {
    const Tensor old_wins = apply(TENON_FN_EQ, {old_, step_.output()});
    const Tensor update_wins = apply(TENON_FN_EQ, {updates_, at_indices(step_.output())});
    const Tensor ties = combined(to(old_wins, TENON_INT64), update_wins, TENON_COMBINE_SUM);
    const Tensor share = cotangent_ / apply(TENON_FN_MAXIMUM, {ties, 1});
    step_.gradients[kOldValues] = where(old_wins, share, 0);
    step_.gradients[kUpdates] = where(update_wins, at_indices(share), 0);
  }

  // Each factor needs the product of the others, and only those that are not zero can be divided
  // out. A lone zero among the others stays a factor, for the sake of the second derivative.
  void multiply() const {
    const Tensor ones = full(old_.shape, 1, old_.dtype, old_.device());
    step_.gradients[kOldValues] = cotangent_ * combined(ones, updates_, TENON_COMBINE_PRODUCT);

    const Tensor is_zero = apply(TENON_FN_EQ, {updates_, 0});
    const auto sum_of_others = [&](const Tensor& terms) {
      return at_indices(sums_at(old_, axis_, indices_, terms)) - terms;
    };
    const Tensor other_zeros = sum_of_others(to(is_zero, TENON_INT64));
    const Tensor lone_zero =
        where(apply(TENON_FN_EQ, {other_zeros, 1}), sum_of_others(where(is_zero, updates_, 0)), 0);
    const Tensor nonzero = where(is_zero, 1, updates_);
    const Tensor others = at_indices(combined(old_, nonzero, TENON_COMBINE_PRODUCT)) / nonzero *
                          where(apply(TENON_FN_EQ, {other_zeros, 0}), 1, lone_zero);
    step_.gradients[kUpdates] = at_indices(cotangent_) * others;
  }

 private:
  Tensor at_indices(const Tensor& x) const { return gather(x, axis_, indices_); }

  Tensor combined(const Tensor& start, const Argument& updates, tenon_combiner combiner) const {
    Tensor result = clone(start);
    scatter(result, axis_, indices_, updates, combiner);
    return result;
  }

  Backward& step_;
  int axis_;
  const Tensor& indices_;
  const Tensor& updates_;
  const Tensor& old_;
  const Tensor& cotangent_;
};

}  // namespace

void pull_back_gather(Backward& step) {
  const int axis = step.params<tenon_gather_params>().axis;
  step.gradients[0] = sums_at(step.input(), axis, step.input(kIndices), step.cotangent());
}

void pull_back_scatter(Backward& step) {
  const ScatterRule rule(step);
  switch (step.params<tenon_scatter_params>().combiner) {
    case TENON_COMBINE_SUM: return rule.sum();
    case TENON_COMBINE_ASSIGN: return rule.assign();
    case TENON_COMBINE_PRODUCT: return rule.multiply();
    default: return rule.choose_best();
  }
}

void pull_back_append(Backward& step) {
  const int axis = step.params<tenon_append_params>().axis;
  const Tensor positions = step.input(kIndices) + iota(step.input().size(axis), step.node.device());
  step.gradients[kUpdates] = index_select(step.cotangent(), axis, positions);
  if (!step.wanted[kOldValues]) return;
  step.gradients[kOldValues] = clone(step.cotangent());
  index_scatter(step.gradients[kOldValues], axis, positions, 0, TENON_COMBINE_ASSIGN);
}

void pull_back_sort(Backward& step) {
  step.gradients[0] = sums_at(step.input(), -1, step.output(1), step.cotangent());
}

}  // namespace tenon::core::autodiff
