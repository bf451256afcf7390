// Operators that rearrange a tensor, mostly without moving an element.
#include <algorithm>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Results run_reshape(const Call& call) {
  const Tensor x = call[0];
  Shape shape = call.shape(1);
  if (!call.attributes().flag("allowzero")) {
    for (int dim = 0; dim < std::min(shape.size(), x.rank()); ++dim) {
      if (shape[dim] == 0) shape[dim] = x.shape[dim];
    }
  }
  return reshape(x, shape);
}

Results run_flatten(const Call& call) {
  const Tensor x = call[0];
  const bool is_at_end = call.attributes().integer("axis", 1) == x.rank();
  return as_matrix(x, is_at_end ? x.rank() : axis_of(call, x.rank(), 1));
}

Results run_squeeze(const Call& call) {
  const Tensor x = call[0];
  const Dims axes = wrap_dims("axes", Dims(call.list(1, "axes")), x.rank());
  for (const int64_t axis : axes) {
    if (x.shape[axis] != 1) refuse("dimension ", axis, " of ", x.shape, " is not 1");
  }
  return squeeze(x, axes);
}

Results run_unsqueeze(const Call& call) {
  Tensor x = call[0];
  Dims axes(call.list(1, "axes"));
  axes = wrap_dims("axes", axes, x.rank() + axes.size());
  std::ranges::sort(axes);
  for (const int64_t axis : axes) {
    x = unsqueeze(x, axis);
  }
  return x;
}

Results run_transpose(const Call& call) {
  const Tensor x = call[0];
  if (call.attributes().has("perm")) return permute(x, call.attributes().dims("perm"));
  Dims reversed = Dims::iota(x.rank());
  std::ranges::reverse(reversed);
  return permute(x, reversed);
}

Results run_expand(const Call& call) {
  const Tensor x = call[0];
  const Shape shape = call.shape(1);
  check_shape("expand", shape);
  return expand(x, broadcast_shapes("expand", x.shape, shape));
}

Tensor slice_backwards(const Tensor& x, int64_t axis, Size start, Size end, int64_t step) {
  const Size size = x.shape[axis];
  if (size == 0) return x;
  const Size high = std::clamp<Size>(start < 0 ? start + size : start, 0, size - 1);
  const Size below = std::clamp<Size>(end < 0 ? end + size : end, -1, size - 1);
  const Tensor reversed = flip(slice(x, axis, below + 1, high + 1), {axis});
  return slice(reversed, axis, 0, size, -std::max<Size>(step, -size));
}

Results run_slice(const Call& call) {
  Tensor x = call[0];
  const std::vector<Size> starts = call.size_list(1, "starts");
  const std::vector<Size> ends = call.size_list(2, "ends");
  const Dims axes = axes_or_first(call.list(3, "axes"), std::ssize(starts), x.rank());
  const Dims steps = call.has(4) ? call.dims(4) : Dims::filled(axes.size(), 1);
  require_length("starts", starts.size(), axes.size());
  require_length("ends", ends.size(), axes.size());
  require_length("steps", steps.size(), axes.size());
  for (int i = 0; i < axes.size(); ++i) {
    x = steps[i] < 0 ? slice_backwards(x, axes[i], starts[i], ends[i], steps[i])
                     : slice(x, axes[i], starts[i], ends[i], steps[i]);
  }
  return x;
}

// As equal as they can be, with the last one smaller.
std::vector<Size> equal_parts(Size size, int64_t count) {
  std::vector<Size> sizes;
  for (Size left = size; std::ssize(sizes) < count; left -= sizes.back()) {
    sizes.push_back(std::min(ceil_div(size, count), left));
  }
  return sizes;
}

Results run_split(const Call& call) {
  const Tensor x = call[0];
  const int axis = axis_of(call, x.rank(), 0);
  std::vector<Size> sizes = call.size_list(1, "split");
  if (sizes.empty()) {
    const int64_t count = call.attributes().integer("num_outputs", call.output_count());
    require_length("outputs", call.output_count(), count);
    sizes = equal_parts(x.shape[axis], count);
  }
  return split(x, axis, sizes);
}

Results run_depth_to_space(const Call& call) {
  const Tensor x = with_rank(call, 0, 4);
  const int64_t block = positive(call, "blocksize");
  const Size batch = x.shape[0];
  const Size depth = x.shape[1] / (block * block);
  const Shape space = x.shape.slice(2);
  const Tensor blocks =
      call.attributes().text("mode", "DCR") == "DCR"
          ? permute(reshape(x, Shape{batch, block, block, depth} + space), {0, 3, 4, 1, 5, 2})
          : permute(reshape(x, Shape{batch, depth, block, block} + space), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {batch, depth, space[0] * block, space[1] * block});
}

Results run_space_to_depth(const Call& call) {
  const Tensor x = with_rank(call, 0, 4);
  const int64_t block = positive(call, "blocksize");
  const Size height = x.shape[2] / block;
  const Size width = x.shape[3] / block;
  const Tensor blocks = reshape(x, {x.shape[0], x.shape[1], height, block, width, block});
  return reshape(permute(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.shape[0], x.shape[1] * block * block, height, width});
}

}  // namespace

Operators view_operators() {
  return {
      {.name = "DepthToSpace",
       .since = 1,
       .run = run_depth_to_space,
       .limits = {one_of("mode", {"DCR", "CRD"})}},
      {.name = "DynamicSlice", .since = 1, .run = run_slice, .steering = {1, 2, 3}},
      {.name = "Expand", .since = 8, .run = run_expand, .steering = {1}},
      {"Flatten", 1, run_flatten},
      {.name = "Identity", .since = 1, .route = pass_on},
      {.name = "Reshape", .since = 5, .run = run_reshape, .steering = {1}},
      {.name = "Slice", .since = 1, .run = run_slice, .steering = {1, 2, 3, 4}},
      {"SpaceToDepth", 1, run_space_to_depth},
      {.name = "Split", .since = 2, .run = run_split, .steering = {1}},
      {.name = "Squeeze", .since = 1, .run = run_squeeze, .steering = {1}},
      {"Transpose", 1, run_transpose},
      {.name = "Unsqueeze", .since = 1, .run = run_unsqueeze, .steering = {1}},
  };
}

}  // namespace tenon::core::onnx
