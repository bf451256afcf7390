// Reading an image between its pixels, at points that are data.
#include "core/ops/images/sampling.hpp"

#include <string>
#include <vector>

#include "core/model/operators/support.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

Results run_grid_sample(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 3);
  const Attributes& given = call.attributes();
  const GridSampleOptions options{.mode = given.text("mode", "linear"),
                                  .padding = given.text("padding_mode", "zeros"),
                                  .aligns_corners = given.flag("align_corners")};
  const Tensor floats = is_floating(x.dtype) ? x : as_floats(x);
  return to(grid_sample(floats, with_rank(call, 1, x.rank()), options), x.dtype);
}

Results run_affine_grid(const Call& call) {
  const Tensor theta = require_floats(with_rank(call, 0, 3));
  const Dims shape = call.dims(1);
  check_shape("size", shape);
  require_length("size", shape.size(), theta.shape[1].fixed() + 2);
  const Dims space = shape.slice(2);
  const bool aligns_corners = call.attributes().flag("align_corners");
  std::vector<Tensor> coordinates;
  for (int dim = space.size() - 1; dim >= 0; --dim) {
    const double reach = aligns_corners ? 1 : 1 - 1.0 / space[dim];
    const Tensor line = linspace(-reach, reach, space[dim], theta.dtype, call.device());
    coordinates.push_back(expand(along(line, dim, space.size()), space));
  }
  coordinates.push_back(full(space, 1, theta.dtype, call.device()));
  const Tensor points = as_matrix(stack(coordinates, -1), space.size());
  return reshape(matmul(points, transpose(theta, 1, 2)),
                 Shape{theta.shape[0]} + space + Shape{space.size()});
}

Results run_roi_align(const Call& call) {
  const Attributes& given = call.attributes();
  const std::string coordinates = given.text(
      "coordinate_transformation_mode", call.opset() < 16 ? "output_half_pixel" : "half_pixel");
  const bool adapts = given.integer("sampling_ratio", 0) <= 0;
  const RoiAlignOptions options{.height = positive(call, "output_height", 1),
                                .width = positive(call, "output_width", 1),
                                .samples = adapts ? 0 : positive(call, "sampling_ratio"),
                                .scale = given.real("spatial_scale", 1),
                                .half_pixel = coordinates == "half_pixel",
                                .takes_maximum = given.text("mode", "avg") == "max"};
  if (adapts) call.wait_for_data();
  return roi_align(require_floats(with_rank(call, 0, 4)), with_rank(call, 1, 2), call[2], options);
}

Results run_deform_conv(const Call& call) {
  enum { kX, kWeight, kOffsets, kBias, kMask };
  const Tensor x = with_least_rank(call, kX, 3);
  const Tensor weight = with_rank(call, kWeight, x.rank());
  const Window window = window_of(call, x.shape.slice(2), fixed(weight.shape.slice(2)));
  return deform_conv(x, {.weight = weight,
                         .bias = call.optional(kBias),
                         .offsets = call[kOffsets],
                         .mask = call.optional(kMask),
                         .window = options_of(window),
                         .groups = positive(call, "group", 1),
                         .offset_groups = positive(call, "offset_group", 1)});
}

}  // namespace

Operators sampling_operators() {
  return {
      {.name = "AffineGrid", .since = 20, .run = run_affine_grid, .steering = {1}},
      {"DeformConv", 19, run_deform_conv},
      {.name = "GridSample",
       .since = 16,
       .run = run_grid_sample,
       .limits = {one_of("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"}),
                  one_of("padding_mode", {"zeros", "border", "reflection"})}},
      {.name = "RoiAlign",
       .since = 10,
       .run = run_roi_align,
       .limits = {one_of("mode", {"avg", "max"}), one_of("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel", ""})}},
  };
}

}  // namespace tenon::core::onnx
