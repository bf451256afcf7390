#include "core/ops/volume_convolution.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

enum VolumeAxis { kDepthAxis, kHeightAxis, kWidthAxis };

bool is_pointwise_along(const tenon_window& window, int axis) {
  return window.size[axis] == 1 && window.stride[axis] == 1 && window.pad_before[axis] == 0 &&
         window.pad_after[axis] == 0;
}

// The window along two of its axes.
tenon_window flat_window(tenon_window window, VolumeAxis down) {
  for (int64_t* entries :
       {window.size, window.stride, window.dilation, window.pad_before, window.pad_after}) {
    const int64_t neutral = entries == window.pad_before || entries == window.pad_after ? 0 : 1;
    std::ranges::copy(std::array{entries[down], entries[kWidthAxis], neutral}, entries);
  }
  return window;
}

// [N, frames, H, W, channels]: each output frame's taps in depth, side by side within each group.
Tensor stack_frames(const Tensor& x, Size frames, const tenon_convolution_params& params) {
  const tenon_window& window = params.window;
  const int64_t taps = window.size[kDepthAxis];
  const int64_t stride = window.stride[kDepthAxis];
  const Size group_channels = x.size(1) / params.groups;
  const Tensor grouped = move_dim(x, 1, -1);
  const Tensor source =
      view(grouped, grouped.shape.slice(0, 4) + Shape{params.groups, group_channels});
  const Tensor stacked =
      empty({x.size(0), frames, x.size(3), x.size(4), params.groups, taps, group_channels}, x.dtype,
            x.device());
  for (int64_t tap = 0; tap < taps; ++tap) {
    // Output frame i takes the input frame i * stride + offset.
    const int64_t offset = tap * window.dilation[kDepthAxis] - window.pad_before[kDepthAxis];
    const auto frames_before = [&](Size input) {
      return std::min(ceil_div(std::max<Size>(input - offset, 0), stride), frames);
    };
    const Size first = frames_before(0);
    const Size end = frames_before(x.size(2));
    const Tensor target = select(stacked, 5, tap);
    fill(slice(target, 1, 0, first), 0);
    fill(slice(target, 1, end, frames), 0);
    if (first == end) continue;
    copy(slice(target, 1, first, end),
         slice(source, 1, first * stride + offset, (end - 1) * stride + offset + 1, stride));
  }
  return flatten(stacked, 4);
}

}  // namespace

void spell_volume_convolution(const Node& node, const tenon_convolution_params& params) {
  const Tensor& x = node.inputs[kLeft];
  const Tensor& weight = node.inputs[kRight];
  const Tensor& residual = node.inputs[kResidual];
  const Tensor& y = node.outputs.front();

  // A window along the depth alone sees each frame as one row. Any other sees it as one image.
  const bool is_temporal = is_pointwise_along(params.window, kHeightAxis) &&
                           is_pointwise_along(params.window, kWidthAxis);
  const auto as_images = [&](const Tensor& pixels) {
    return move_dim(is_temporal ? flatten(pixels, 2, 3) : flatten(pixels, 0, 1), -1, 1);
  };
  const auto pixels_of = [](const Tensor& volume) { return clone(move_dim(volume, 1, -1)); };

  tenon_convolution_params flat = params;
  flat.window = flat_window(params.window, is_temporal ? kDepthAxis : kHeightAxis);
  const Tensor result = empty(move_dim(y, 1, -1).shape, y.dtype, y.device());
  dispatch({node.label,
            flat,
            {as_images(is_temporal ? pixels_of(x) : stack_frames(x, y.size(2), params)),
             is_temporal ? select(weight, 3, 0) : flatten(transpose(weight, 1, 2), 1, 2),
             node.inputs[kBias], residual.defined() ? as_images(pixels_of(residual)) : Tensor()},
            {as_images(result)}});
  copy(y, move_dim(result, -1, 1));
}

}  // namespace tenon::core
