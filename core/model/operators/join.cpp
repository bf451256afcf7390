// Concatenation, repetition and padding.
#include <algorithm>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Results run_concat(const Call& call) {
  const int64_t axis = call.attributes().integer("axis");
  return call.input_count() == 2 ? join_to_past(call, 0, call[1], axis) : cat(call.all(), axis);
}

Results run_tile(const Call& call) {
  const Tensor x = call[0];
  const Shape repeats = call.shape(1);
  require_length("repeats", repeats.size(), x.rank());
  return tile(x, repeats);
}

Scalar padding_value(const Call& call) {
  if (call.has(2) && call.shape_only(2).numel() > 0) return call.number(2);
  return call.attributes().real("value", 0);
}

Results run_pad(const Call& call) {
  const Tensor x = call[0];
  const std::vector<Size> pads = call.size_list(1, "pads");
  const Dims axes = axes_or_first(call.list(3, "axes"), x.rank(), x.rank());
  require_length("pads", pads.size(), 2 * axes.size());
  Shape before = Shape::filled(x.rank(), 0);
  Shape after = before;
  for (int i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  if (std::ranges::all_of(pads, [](Size amount) { return amount == 0; })) return x;
  const std::string mode = call.attributes().text("mode", "constant");
  if (mode == "constant") return pad(x, before, after, padding_value(call));
  if (mode == "reflect") return pad_from_itself(x, before, after, TENON_PAD_REFLECT);
  return pad_from_itself(x, before, after,
                         mode == "edge" ? TENON_PAD_REPLICATE : TENON_PAD_CIRCULAR);
}

Results run_center_crop_pad(const Call& call) {
  const Tensor x = call[0];
  const Shape sizes = call.shape(1);
  const Dims axes = axes_or_first(call.attributes().integers("axes"), x.rank(), x.rank());
  check_shape("shape", sizes);
  require_length("shape", sizes.size(), axes.size());
  Shape before = Shape::filled(x.rank(), 0);
  Shape after = before;
  for (int i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - x.shape[axes[i]];
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return pad(x, before, after, 0);
}

}  // namespace

Operators join_operators() {
  return {
      {.name = "CenterCropPad", .since = 18, .run = run_center_crop_pad, .steering = {1}},
      {"Concat", 4, run_concat},
      {.name = "Pad",
       .since = 2,
       .run = run_pad,
       .steering = {1, 2, 3},
       .limits = {one_of("mode", {"constant", "reflect", "edge", "wrap"})}},
      {.name = "Tile", .since = 6, .run = run_tile, .steering = {1}},
  };
}

}  // namespace tenon::core::onnx
