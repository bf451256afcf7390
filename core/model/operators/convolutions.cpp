// Convolutions, and the operator that sums columns back into an image.
#include <algorithm>

#include "core/model/operators/support.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/convolution.hpp"
#include "core/ops/images/pool.hpp"

namespace tenon::core::onnx {
namespace {

Results run_conv(const Call& call) {
  return convolve(call, call[0], call[1], call.optional(2));
}

// The sizes of the output's space, if the node gives them in place of padding.
std::optional<Shape> wanted_space(const Call& call, const Shape& space, const Dims& stride) {
  const Dims shape = call.attributes().dims("output_shape");
  if (shape.size() == space.size() + 2) return shape.slice(2);
  if (!shape.empty()) {
    require_length("output_shape", shape.size(), space.size());
    return shape;
  }
  if (!call.attributes().text("auto_pad", "").starts_with("SAME")) return std::nullopt;
  Shape stretched = space;
  std::ranges::transform(space, stride, stretched.begin(), std::multiplies());
  return stretched;
}

Results run_conv_transpose(const Call& call) {
  const Tensor x = call[0];
  const int space_rank = space_rank_of("conv_transpose", x);
  const Tensor weight = with_rank(call, 1, x.rank());
  const Shape space = x.shape.slice(2);
  Window window = window_of(call, space, fixed(weight.shape.slice(2)));
  Dims extra = per_space_dim("conv_transpose", "output_padding",
                             call.attributes().dims("output_padding"), space_rank, 0, 0);
  if (const std::optional<Shape> wanted = wanted_space(call, space, window.stride)) {
    check_shape("output_shape", *wanted);
    const bool is_upper = call.attributes().text("auto_pad", "") == "SAME_UPPER";
    for (int dim = 0; dim < space_rank; ++dim) {
      const Size whole = (space[dim] - 1) * window.stride[dim] + window.reach(dim) + extra[dim];
      const int64_t excess = (whole - (*wanted)[dim]).fixed();
      const int64_t total = std::max<int64_t>(excess, 0);
      extra[dim] += std::max<int64_t>(-excess, 0);
      window.pad_before[dim] = is_upper ? total / 2 : total - total / 2;
      window.pad_after[dim] = total - window.pad_before[dim];
    }
  }
  return conv_transpose(x, weight, call.optional(2), options_of(window), extra,
                        positive(call, "group", 1));
}

Results run_causal_conv_with_state(const Call& call) {
  const Tensor x = with_rank(call, 0, 3);
  const Tensor weight = with_rank(call, 1, 3);
  const Size memory = weight.shape[2] - 1;
  const Tensor history =
      call.has(3) ? cat(std::array{call[3], x}, 2) : pad(x, {0, 0, memory}, {0, 0, 0}, 0);
  Tensor y = conv(history, weight, call.optional(2), {}, x.shape[1].fixed());
  if (call.attributes().text("activation", "none") != "none") y = apply(TENON_FN_SILU, {y});
  return {y, narrow(history, 2, x.shape[2], memory)};
}

Results run_col2im(const Call& call) {
  const Tensor columns = with_rank(call, 0, 3);
  const Dims space = call.dims(1);
  check_shape("image_shape", space);
  const int64_t area = space.product().fixed();
  const Tensor pixels = reshape(iota(area, call.device()), Dims{1, 1} + space);
  space_rank_of("col2im", to(pixels, TENON_FLOAT32));
  const Window window = window_of(call, space, call.dims(2));

  // What falls on the padding goes to one spare pixel at the end.
  const Shape positions = window.slide_over("col2im", pixels, /*ceil_mode=*/false);
  const Tensor taps = unfold(pixels, window, positions, area);
  const Tensor targets = flatten(move_dim(taps, -1, 0));
  const Shape planes{columns.shape[0], columns.shape[1] / window.size.product()};
  const Tensor image = full(planes + Shape{area + 1}, 0, columns.dtype, call.device());
  index_scatter(image, 2, targets, reshape(columns, planes + targets.shape), TENON_COMBINE_SUM);
  return reshape(narrow(image, 2, 0, area), planes + Shape(space));
}

}  // namespace

Operators convolution_operators() {
  return {
      {.name = "CausalConvWithState",
       .since = 27,
       .run = run_causal_conv_with_state,
       .limits = {one_of("activation", {"none", "silu", "swish"})}},
      {.name = "Col2Im", .since = 18, .run = run_col2im, .steering = {1, 2}},
      {.name = "Conv", .since = 1, .run = run_conv, .limits = {known_auto_pad()}},
      {.name = "ConvTranspose",
       .since = 1,
       .run = run_conv_transpose,
       .limits = {known_auto_pad()}},
  };
}

}  // namespace tenon::core::onnx
