// Operators that choose elements by their values. Mostly the host must learn how many there are.
#include "core/model/operators/support.hpp"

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

Tensor true_coordinates(const Call& call, const Tensor& x) {
  call.wait_for_data();
  return nonzero_coordinates(x);
}

Results run_non_zero(const Call& call) {
  return true_coordinates(call, call[0]);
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

  Tensor firsts = index_select(order, 0, true_positions(call, is_start));
  Tensor groups = index_select(scan(TENON_COMBINE_SUM, is_start, 0) - 1, 0, argsort(order));
  if (!call.attributes().flag("sorted", true)) {
    const Sorted by_appearance = sort(firsts, 0, /*descending=*/false);
    firsts = by_appearance.values;
    groups = index_select(argsort(by_appearance.indices), 0, groups);
  }
  const Tensor counts = zeros_like(firsts);
  index_scatter(counts, 0, groups, 1, TENON_COMBINE_SUM);
  return {index_select(x, axis, firsts), firsts, groups, counts};
}

// The corners of boxes, with the two coordinates in the last dimension.
struct Boxes {
  Tensor low;
  Tensor high;
};

Boxes corners_of(const Tensor& boxes, bool has_centres) {
  if (boxes.size(-1) != 4) refuse("a box has 4 numbers, unlike those of ", boxes);
  const Tensor a = narrow(boxes, -1, 0, 2);
  const Tensor b = narrow(boxes, -1, 2, 2);
  if (has_centres) return {a - b / 2, a + b / 2};
  return {apply(TENON_FN_MINIMUM, {a, b}), apply(TENON_FN_MAXIMUM, {a, b})};
}

Tensor area_of(const Boxes& boxes) {
  const Tensor sides = apply(TENON_FN_RELU, {boxes.high - boxes.low});
  return select(sides, -1, 0) * select(sides, -1, 1);
}

Tensor intersection_over_union(const Boxes& a, const Boxes& b) {
  const Tensor shared =
      area_of({apply(TENON_FN_MAXIMUM, {a.low, b.low}), apply(TENON_FN_MINIMUM, {a.high, b.high})});
  return shared / (area_of(a) + area_of(b) - shared);
}

// Each round picks the best box that is left in every class of every image.
Results run_non_max_suppression(const Call& call) {
  enum { kBoxes, kScores, kMaxPerClass, kMaxOverlap, kMinScore };
  call.wait_for_data();
  const Tensor scores = with_rank(call, kScores, 3);
  const Tensor raw_boxes =
      expand(unsqueeze(with_rank(call, kBoxes, 3), 1), scores.shape + Shape{-1});
  const bool has_centres = call.attributes().flag("center_point_box");
  const Boxes boxes = corners_of(unsqueeze(call[kBoxes], 1), has_centres);
  const int64_t max_rounds = call.has(kMaxPerClass) ? call.integer(kMaxPerClass) : 0;
  const double max_overlap = call.has(kMaxOverlap) ? call.number(kMaxOverlap).real() : 0;
  const double min_score = call.has(kMinScore) ? call.number(kMinScore).real() : -kInfinity;

  // The box that each round picked, or -1.
  const Shape classes = scores.shape.slice(0, 2);
  std::vector<Tensor> picks{empty(classes + Shape{0}, TENON_INT64, call.device())};
  Tensor is_left = apply(TENON_FN_GT, {scores, min_score});
  for (int64_t round = 0; round < max_rounds; ++round) {
    const Tensor has_any = reduce(TENON_REDUCE_ANY, is_left, {2}, /*keepdim=*/true);
    if (item("count", sum(has_any, {})).integer() == 0) break;
    const Tensor best = reduce(TENON_REDUCE_ARGMAX, where(is_left, scores, -kInfinity), {2}, true);
    picks.push_back(where(has_any, best, -1));

    const Tensor box = gather(raw_boxes, 2, expand(unsqueeze(best, 3), classes + Shape{1, 4}));
    const Tensor overlap = intersection_over_union(boxes, corners_of(box, has_centres));
    is_left = map(
        "suppress", {is_left, overlap, positions_along(scores, 2), best}, TENON_BOOL,
        [&](Expressions in) { return in[0] & not_equal(in[2], in[3]) & !(in[1] > max_overlap); });
  }
  const Tensor table = cat(picks, 2);
  const Tensor is_pick = apply(TENON_FN_GE, {table, 0});
  const Tensor picked = index_select(flatten(table), 0, true_positions(call, is_pick));
  const Tensor places = narrow(true_coordinates(call, is_pick), 0, 0, 2);
  return transpose(cat(std::array{places, unsqueeze(picked, 0)}, 0), 0, 1);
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
