#include "core/ops/images/weighted_gather.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr std::size_t kMostSpaceDims = 3;  // Of a node.

void check_indexable(std::string_view op, const Tensor& x) {
  for (const Size size : x.shape.slice(2)) {
    if (size > INT32_MAX) reject(op, "cannot sample ", x, ": its positions need more than 31 bits");
  }
}

void check_tap_count(std::string_view op, const std::vector<Taps>& taps) {
  Size allowed = INT32_MAX;
  for (const Taps& axis : taps)
    allowed /= axis.indices.size(0);
  if (allowed == 0) reject(op, "an output would have 2^31 taps or more");
}

Expression lies_within(Expression index, Expression size) {
  return (index >= 0) & (index < size);
}

// Makes one dimension of the first two of x's space, with a tap for each pair of theirs.
void merge_leading_dims(std::string_view op, Tensor& x, std::vector<Taps>& taps) {
  const Taps& outer = taps[0];
  const Taps& inner = taps[1];
  const Tensor indices = map(op,
                             {unsqueeze(outer.indices, 1), inner.indices,
                              as_tensor(x.size(2), x.device()), as_tensor(x.size(3), x.device())},
                             TENON_INT32, [](Expressions in) {
                               const Expression is_inside =
                                   lies_within(in[0], in[2]) & lies_within(in[1], in[3]);
                               return choose(is_inside, in[0] * in[3] + in[1], in[0].constant(-1));
                             });
  const Tensor weights = unsqueeze(outer.weights, 1) * inner.weights;
  const Shape shape = broadcast_shapes(op, indices.shape, weights.shape);
  taps[1] = {flatten(expand(indices, shape), 0, 1), flatten(expand(weights, shape), 0, 1)};
  taps.erase(taps.begin());
  x = flatten(x, 2, 3);
  check_indexable(op, x);
}

}  // namespace

void weighted_gather(std::string_view op, Tensor x, std::vector<Taps> taps, tenon_combiner combiner,
                     const Tensor& y) {
  if (x.numel() == 0) return fill(y, 0);
  check_indexable(op, x);
  check_tap_count(op, taps);
  while (taps.size() > kMostSpaceDims)
    merge_leading_dims(op, x, taps);

  Node node{std::string(op), tenon_weighted_gather_params{combiner}, {x}, {y}};
  for (const auto& [indices, weights] : taps) {
    const Shape shape = Shape{indices.size(0), y.size(0)} + y.shape.slice(2);
    node.inputs.push_back(broadcast_to(op, indices, shape));
    node.inputs.push_back(broadcast_to(op, weights, shape));
  }
  dispatch(std::move(node));
}

void spell_weighted_gather(const Node& node, const tenon_weighted_gather_params& params) {
  const Tensor& y = node.outputs.front();
  Tensor x = node.inputs[0];
  std::vector<Taps> taps;
  for (std::size_t input = 1; input < node.inputs.size(); input += 2)
    taps.push_back({node.inputs[input], node.inputs[input + 1]});
  while (taps.size() > 1)
    merge_leading_dims(node.label, x, taps);

  // A tap that is left out reads the first pixel, and its term is the combiner's identity.
  const bool sums = params.combiner == TENON_COMBINE_SUM;
  const Tensor is_inside =
      map(node.label, {taps[0].indices, as_tensor(x.size(2), x.device())}, TENON_BOOL,
          [](Expressions in) { return lies_within(in[0], in[1]); });
  const Tensor indices = where(is_inside, taps[0].indices, 0);
  const auto weigh = [&](Expressions in) {
    // A zero weight hides an infinity or a NaN. On a finite pixel it keeps its derivative.
    const Expression counts = not_equal(in[1], 0) | (compute(TENON_OP_ABS, in[0]) < kInfinity);
    const Expression term = choose(counts, in[0] * in[1], in[1].constant(0));
    return choose(in[2], term, term.constant(sums ? 0 : -kInfinity));
  };

  Tensor total;
  for (int64_t tap = 0; tap < indices.size(0).fixed(); ++tap) {
    const auto of_tap = [&](const Tensor& table) {
      return unsqueeze(flatten(select(table, 0, tap), 1), 1);
    };
    const Tensor pixels = gather(x, 2, expand(of_tap(indices), {-1, x.size(1), -1}));
    const Tensor term = map(node.label, {pixels, of_tap(taps[0].weights), of_tap(is_inside)},
                            widened(x.dtype), weigh);
    total = total.defined() ? apply(sums ? TENON_FN_ADD : TENON_FN_MAXIMUM, {total, term}) : term;
  }
  const Tensor has_taps = unsqueeze(reduce(TENON_REDUCE_ANY, is_inside, {0}, /*keepdim=*/false), 1);
  copy(y, where(has_taps, view(total, y.shape), 0));
}

}  // namespace tenon::core
