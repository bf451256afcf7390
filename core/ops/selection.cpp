#include "core/ops/selection.hpp"

#include <cstdint>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

struct Compacted {
  Tensor positions;  // Of the first true elements.
  Tensor count;      // Of them all.
};

Compacted compact(const Tensor& mask, Size room) {
  Compacted result{empty({room}, TENON_INT64, mask.device()),
                   empty({}, TENON_INT64, mask.device())};
  dispatch({"nonzero", tenon_compact_params{-1}, {mask}, {result.positions, result.count}});
  return result;
}

// Of boxes[count, 4], pair by pair.
Tensor intersection_over_union(const Tensor& a, const Tensor& b) {
  const auto low = [](const Tensor& boxes) { return narrow(boxes, 1, 0, 2); };
  const auto high = [](const Tensor& boxes) { return narrow(boxes, 1, 2, 2); };
  const auto area = [](const Tensor& from, const Tensor& until) {
    const Tensor sides = apply(TENON_FN_RELU, {until - from});
    return select(sides, 1, 0) * select(sides, 1, 1);
  };
  const Tensor shared =
      area(apply(TENON_FN_MAXIMUM, {low(a), low(b)}), apply(TENON_FN_MINIMUM, {high(a), high(b)}));
  return shared / (area(low(a), high(a)) + area(low(b), high(b)) - shared);
}

}  // namespace

Tensor nonzero_positions(const Tensor& x) {
  if (x.numel() == 0) return empty({0}, TENON_INT64, x.device());
  const Tensor mask = reshape(to(x, TENON_BOOL), {x.numel()});
  const int64_t count = item("nonzero", compact(mask, 1).count).integer();
  return compact(mask, count).positions;
}

Tensor nonzero_coordinates(const Tensor& x) {
  return unravel(nonzero_positions(x), x.shape);
}

Tensor unravel(const Tensor& positions, const Shape& shape) {
  if (shape.size() == 1) return unsqueeze(positions, 0);
  const auto column = [&](const Shape& values) {
    return unsqueeze(as_vector(fixed(values), positions.device()), 1);
  };
  return map("unravel", {positions, column(row_major_strides(shape)), column(shape)}, TENON_INT64,
             [](Expressions in) { return compute(TENON_OP_FMOD, in[0] / in[1], in[2]); });
}

Tensor first_above(const Tensor& sorted, const Tensor& wanted) {
  const Size length = sorted.size(1);
  const Tensor last = as_tensor(length - 1, sorted.device());
  // One number is found sooner by a pass over its row than by many small steps.
  if (wanted.size(1) == 1) {
    const Tensor is_passed = apply(TENON_FN_LE, {narrow(sorted, 1, 0, length - 1), wanted});
    return reduce(TENON_REDUCE_SUM, is_passed, {1}, /*keepdim=*/true);
  }
  // A binary search, whose steps are the same for all lengths up to the next power of two.
  int64_t step = 1;
  while (2 * step < length) {
    step *= 2;
  }
  Tensor passed = full(wanted.shape, 0, TENON_INT64, wanted.device());
  for (; step > 0; step /= 2) {
    const Tensor probe = apply(TENON_FN_MINIMUM, {passed + (step - 1), last});
    passed = map("search", {gather(sorted, 1, probe), wanted, probe, passed}, TENON_INT64,
                 [](Expressions in) { return choose(in[0] <= in[1], in[2] + 1, in[3]); });
  }
  return apply(TENON_FN_MINIMUM, {passed, last});
}

Tensor suppress(const Tensor& boxes, const Tensor& groups, Size group_count, Size most_kept,
                double max_overlap) {
  Tensor picks = empty({group_count, most_kept}, TENON_INT64, boxes.device());
  dispatch({"suppress", tenon_suppress_params{max_overlap}, {boxes, groups}, {picks}});
  return picks;
}

void spell_top_k(const Node& node, const tenon_top_k_params& params) {
  const Sorted all = sort(node.inputs.front(), -1, params.descending != 0);
  const Size k = node.outputs.front().size(-1);
  copy(node.outputs[0], narrow(all.values, -1, 0, k));
  copy(node.outputs[1], narrow(all.indices, -1, 0, k));
}

// The elements that are not wanted all go to one spare place at the end.
void spell_compact(const Node& node, const tenon_compact_params& params) {
  const Tensor& mask = node.inputs.front();
  const Size room = node.outputs.front().size(0);
  Device& device = mask.device();
  const Tensor counts = scan(TENON_COMBINE_SUM, mask, 0);
  const Tensor places =
      map(node.label, {mask, counts, as_tensor(room, device)}, TENON_INT64,
          [](Expressions in) { return choose(in[0], min(in[1] - 1, in[2]), in[2]); });
  const Tensor positions = full({room + 1}, params.filler, TENON_INT64, device);
  scatter(positions, 0, places, iota(mask.size(0), device), TENON_COMBINE_ASSIGN);
  copy(node.outputs[0], narrow(positions, 0, 0, room));
  copy(node.outputs[1], select(counts, 0, -1));
}

// Each round picks the first box that is left in every group.
void spell_suppress(const Node& node, const tenon_suppress_params& params) {
  const Tensor& boxes = node.inputs[0];
  const Tensor& groups = node.inputs[1];
  const Tensor& picks = node.outputs.front();
  Device& device = boxes.device();
  const int64_t none = boxes.size(0).fixed();
  Tensor left = iota(none, device);  // Each box's position, until it is picked or dropped.
  for (int64_t round = 0; round < picks.size(1).fixed(); ++round) {
    const Tensor firsts = full({picks.size(0)}, none, TENON_INT64, device);
    scatter(firsts, 0, groups, left, TENON_COMBINE_MIN);
    const Tensor picked = where(apply(TENON_FN_LT, {firsts, none}), firsts, -1);
    copy(select(picks, 1, round), picked);

    const Tensor rivals = index_select(picked, 0, groups);
    const Tensor overlap = intersection_over_union(boxes, index_select(boxes, 0, rivals));
    left = map(node.label, {left, rivals, overlap}, TENON_INT64, [&](Expressions in) {
      const Expression leaves = equal(in[0], in[1]) | (in[2] > params.max_overlap);
      return choose(leaves, in[0].constant(none), in[0]);
    });
  }
}

}  // namespace tenon::core
