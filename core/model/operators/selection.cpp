// Operators that choose elements by their values. Mostly the host must learn how many there are.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/model/operators/support.hpp"
#include "core/ops/selection.hpp"

namespace tenon::core::onnx {
namespace {

Results run_top_k(const Call& call) {
  const Size k = call.has(1) ? call.size(1) : Size(call.attributes().integer("k"));
  const Sorted best = topk(call[0], k, call.attributes().integer("axis", -1),
                           call.attributes().flag("largest", true));
  return {best.values, best.indices};
}

Tensor true_positions(const Call& call, const Tensor& x) {
  call.wait_for_data();
  return nonzero_positions(x);
}

Results run_non_zero(const Call& call) {
  call.wait_for_data();
  return nonzero_coordinates(call[0]);
}

Results run_compress(const Call& call) {
  const Tensor positions = true_positions(call, call[1]);
  if (!call.attributes().has("axis")) return index_select(flatten(call[0]), 0, positions);
  return index_select(call[0], call.attributes().integer("axis"), positions);
}

Tensor argsort(const Tensor& vector) {
  return sort(vector, 0, /*descending=*/false).indices;
}

// The order that sorts the rows of a matrix as words are sorted, keeping equal ones as they are.
Tensor order_of_rows(const Tensor& rows) {
  Tensor order = iota(rows.shape[0], rows.device());
  for (int64_t column = rows.shape[1].fixed() - 1; column >= 0; --column) {
    order = index_select(order, 0, argsort(index_select(select(rows, 1, column), 0, order)));
  }
  return order;
}

// Whether each row differs from the one before.
Tensor starts_of_runs(const Tensor& rows) {
  const Size count = rows.shape[0];
  if (count == 0) return empty({0}, TENON_BOOL, rows.device());
  const Tensor differs = apply(TENON_FN_NE, {slice(rows, 0, 1, count), slice(rows, 0, 0, -1)});
  return pad(reduce(TENON_REDUCE_ANY, differs, {1}, /*keepdim=*/false), {1}, {0}, true);
}

Results run_unique(const Call& call) {
  const Tensor x = call.attributes().has("axis") ? call[0] : flatten(call[0]);
  const int axis = axis_of(call, x.rank(), 0);
  const Tensor rows = as_matrix(move_dim(x, axis, 0), 1);
  const Tensor order = order_of_rows(rows);
  const Tensor is_start = starts_of_runs(index_select(rows, 0, order));

  const Tensor starts = true_positions(call, is_start);
  const Tensor ends = slice(pad(starts, {0}, {1}, rows.shape[0].fixed()), 0, 1, INT64_MAX);
  Tensor firsts = index_select(order, 0, starts);
  Tensor counts = ends - starts;
  Tensor groups = empty_like(order);
  index_scatter(groups, 0, order, scan(TENON_COMBINE_SUM, is_start, 0) - 1, TENON_COMBINE_ASSIGN);
  if (!call.attributes().flag("sorted", true)) {
    const Sorted by_appearance = sort(firsts, 0, /*descending=*/false);
    firsts = by_appearance.values;
    counts = index_select(counts, 0, by_appearance.indices);
    groups = index_select(argsort(by_appearance.indices), 0, groups);
  }
  return {index_select(x, axis, firsts), firsts, groups, counts};
}

// Boxes as [count, 4], with the low corner and then the high one.
Tensor corners_of(const Tensor& boxes, bool has_centres) {
  const Tensor a = narrow(boxes, 1, 0, 2);
  const Tensor b = narrow(boxes, 1, 2, 2);
  if (has_centres) return cat(std::array{a - b / 2, a + b / 2}, 1);
  return cat(std::array{apply(TENON_FN_MINIMUM, {a, b}), apply(TENON_FN_MAXIMUM, {a, b})}, 1);
}

// The row-major positions of the scores[images, classes, boxes] that pass the threshold, with the
// best first in each class of each image.
Tensor ranked_candidates(const Tensor& scores, double min_score) {
  const Tensor passed = nonzero_positions(apply(TENON_FN_GT, {scores, min_score}));
  const Tensor by_score = sort(index_select(flatten(scores), 0, passed), 0, true).indices;
  Tensor ranked = index_select(passed, 0, by_score);
  if (scores.numel() == scores.size(2)) return ranked;
  const Tensor groups = apply(TENON_FN_TRUNC_DIVIDE, {ranked, scores.size(2).fixed()});
  return index_select(ranked, 0, argsort(groups));
}

Results run_non_max_suppression(const Call& call) {
  enum { kBoxes, kScores, kMaxPerClass, kMaxOverlap, kMinScore };
  call.wait_for_data();
  const Tensor scores = with_rank(call, kScores, 3);
  const Tensor boxes = with_rank(call, kBoxes, 3);
  if (boxes.size(2) != 4) refuse("a box has 4 numbers, unlike those of ", boxes);
  if (boxes.size(0) != scores.size(0) || boxes.size(1) != scores.size(2)) {
    refuse("the scores ", scores, " are not those of the boxes ", boxes);
  }
  const int64_t max_per_class = call.has(kMaxPerClass) ? call.integer(kMaxPerClass) : 0;
  const double max_overlap = call.has(kMaxOverlap) ? call.number(kMaxOverlap).real() : 0;
  if (!(max_overlap >= 0)) refuse("'iou_threshold' must be at least 0, not ", max_overlap);
  const double min_score = call.has(kMinScore) ? call.number(kMinScore).real() : -kInfinity;

  const Tensor candidates = ranked_candidates(scores, min_score);
  const Size most_kept = std::min<Size>({max_per_class, scores.size(2), candidates.size(0)});
  if (most_kept <= 0) return empty({0, scores.rank()}, TENON_INT64, call.device());

  const int64_t box_count = scores.size(2).fixed();
  const int64_t class_count = scores.size(1).fixed();
  const Tensor groups = apply(TENON_FN_TRUNC_DIVIDE, {candidates, box_count});
  const Tensor rows = map("boxes", {candidates, groups}, TENON_INT64, [&](Expressions in) {
    const Expression image = in[1] / in[1].constant(class_count);
    return in[0] + (image - in[1]) * in[1].constant(box_count);
  });
  const Tensor corners = corners_of(to(index_select(flatten(boxes, 0, 1), 0, rows), TENON_FLOAT32),
                                    call.attributes().flag("center_point_box"));
  const Tensor picks =
      flatten(suppress(corners, groups, scores.size(0) * class_count, most_kept, max_overlap));
  const Tensor kept = index_select(picks, 0, nonzero_positions(apply(TENON_FN_GE, {picks, 0})));
  return transpose(unravel(index_select(candidates, 0, kept), scores.shape), 0, 1);
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", 9, run_compress},
      {"NonMaxSuppression", 10, run_non_max_suppression},
      {"NonZero", 9, run_non_zero},
      {.name = "TopK", .since = 1, .run = run_top_k, .steering = {1}},
      {"Unique", 11, run_unique},
  };
}

}  // namespace tenon::core::onnx
