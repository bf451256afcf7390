// The shapes of convolutions and pools, whose operands keep the channels of a pixel together.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/arithmetic.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

// Two dimensions of space are treated as three, the first of which has size 1.
inline constexpr int kSpace = 3;
enum { kDepth, kHeight, kWidth };

// One dimension of space, and the window that slides along it.
struct Slide {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;
  std::int64_t pad_after = 0;

  // The positions that the windows cover, padding included.
  std::int64_t span() const { return (outputs - 1) * stride + (taps - 1) * dilation + 1; }
  bool leaves_input() const { return pad_before > 0 || span() > inputs; }

  // Outside the input where the tap lies in the padding.
  std::int64_t input_of(std::int64_t output, std::int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }

  // The outputs for which a tap falls inside the input.
  struct Outputs {
    std::int64_t first;
    std::int64_t count;
  };
  Outputs outputs_reached_by(std::int64_t tap) const {
    const std::int64_t start = tap * dilation - pad_before;
    const auto outputs_below = [&](std::int64_t limit) {
      return std::clamp<std::int64_t>(ceil_div(limit - start, stride), 0, outputs);
    };
    return {outputs_below(0), outputs_below(inputs) - outputs_below(0)};
  }
};

// The taps of one window, along one dimension, that fall inside the input.
struct Reach {
  Reach(const Slide& slide, std::int64_t output) {
    const std::int64_t start = output * slide.stride - slide.pad_before;
    const auto taps_below = [&](std::int64_t limit) {
      return std::clamp<std::int64_t>(ceil_div(limit - start, slide.dilation), 0, slide.taps);
    };
    first_tap = taps_below(0);
    taps = taps_below(slide.inputs) - first_tap;
    padded_taps = taps_below(slide.inputs + slide.pad_after);
    first_input = taps > 0 ? start + first_tap * slide.dilation : 0;
  }

  std::int64_t first_tap;
  std::int64_t taps;
  std::int64_t padded_taps;  // Counting the padding too.
  std::int64_t first_input;
};

inline std::array<Slide, kSpace> slides_of(const tenon_node& node, const tenon_window& window) {
  std::array<Slide, kSpace> slides;
  const int rank = node.inputs[0].rank - 2;
  for (int d = 0; d < rank; ++d) {
    slides[kSpace - rank + d] = {node.inputs[0].shape[2 + d],
                                 node.outputs[0].shape[2 + d],
                                 window.size[d],
                                 window.stride[d],
                                 window.dilation[d],
                                 window.pad_before[d],
                                 window.pad_after[d]};
  }
  return slides;
}

// The distance between pixels, if the channels are dense and all pixels are evenly spaced.
inline std::optional<std::int64_t> pixel_pitch(const tenon_operand& image) {
  if (!backend::has_unit_stride(image, 1)) return std::nullopt;
  std::int64_t shape[TENON_MAX_RANK];
  std::copy_n(image.shape, image.rank, shape);
  shape[1] = 1;
  const tenon_operand pixels{nullptr, shape, image.strides, image.rank, image.dtype};
  const auto merged = backend::merge_dimensions({&pixels}, 0, image.rank);
  if (merged.rank > 1) return std::nullopt;
  return merged.strides[0][0];
}

inline void want_pixels(const tenon_operand& image, tenon_operand_needs& needs) {
  if (backend::is_present(image) && !pixel_pitch(image)) backend::want_channels_last(image, needs);
}

// The input of a convolution or pool, and how the window moves over it.
template <class T>
struct Image {
  Image(const tenon_node& node, const tenon_window& window)
      : data(data_of<const T>(node.inputs[0])),
        batch(node.inputs[0].shape[0]),
        channels(node.inputs[0].shape[1]),
        pitch(*pixel_pitch(node.inputs[0])),
        slides(slides_of(node, window)) {}

  // A matrix, as one row of pixels under a window of one tap.
  explicit Image(const tenon_operand& matrix)
      : data(data_of<const T>(matrix)),
        batch(1),
        channels(matrix.shape[1]),
        pitch(matrix.strides[0]) {
    slides[kWidth] = {matrix.shape[0], matrix.shape[0]};
  }

  // Along a dimension of space, or along the batch for -1.
  std::int64_t stride(int dimension) const {
    std::int64_t result = pitch;
    for (int d = dimension + 1; d < kSpace; ++d) {
      result *= slides[d].inputs;
    }
    return result;
  }
  std::int64_t batch_stride() const { return stride(-1); }

  std::int64_t output_pixels() const {
    return batch * slides[kDepth].outputs * slides[kHeight].outputs * slides[kWidth].outputs;
  }
  std::int64_t taps() const {
    return slides[kDepth].taps * slides[kHeight].taps * slides[kWidth].taps;
  }

  const T* data;
  std::int64_t batch;
  std::int64_t channels;
  std::int64_t pitch;
  std::array<Slide, kSpace> slides;
};

// For a convolution node. Its rows are pixels.
template <class T>
Destination<T> convolution_destination(const tenon_node& node) {
  const tenon_operand& residual = node.inputs[3];
  return {data_of<T>(node.outputs[0]),
          *pixel_pitch(node.outputs[0]),
          data_of<const T>(node.inputs[2]),
          data_of<const T>(residual),
          backend::is_present(residual) ? *pixel_pitch(residual) : 0,
          node.params.convolution->epilogue};
}

}  // namespace tenon::cpu
