// Sliding windows that keep channels apart: pooling and depthwise convolution. Vectors run along
// the channels, and threads take rows of output pixels.
#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/padding.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class Windows {
 public:
  explicit Windows(const tenon_node& node)
      : image_(node, is_pool(node) ? node.params.pool->window : node.params.convolution->window) {
    if (is_pool(node)) {
      const tenon_pool_mode mode = node.params.pool->mode;
      slide_ =
          mode == TENON_POOL_MAX ? routines<T>().maximize_windows : routines<T>().average_windows;
      counts_padding_ = mode == TENON_POOL_AVERAGE_PADDED;
      destination_ = {data_of<T>(node.outputs[0]), *pixel_pitch(node.outputs[0])};
    } else {
      slide_ = routines<T>().convolve_windows;
      weights_ = data_of<const T>(node.inputs[1]);
      destination_ = convolution_destination<T>(node);
    }
  }

  void run() const {
    const auto& [depth, height, width] = image_.slides;
    parallel_ranges(image_.batch * depth.outputs * height.outputs,
                    width.outputs * image_.channels * ceil_div(image_.taps(), 2),
                    [this](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t row = begin; row < end; ++row) {
                        run_row(row);
                      }
                    });
    if (weights_ != nullptr && !has_moderate_weights()) add_padding();
  }

 private:
  static bool is_pool(const tenon_node& node) { return node.kind == TENON_NODE_POOL; }

  // If the sum of their squares is finite, so is each.
  bool has_moderate_weights() const {
    T squares = 0;
    routines<T>().dot_rows({.vector = weights_,
                            .matrix = weights_,
                            .depth = image_.taps() * image_.channels,
                            .count = 1,
                            .result = &squares});
    return std::isfinite(squares);
  }

  void add_padding() const {
    for (std::int64_t tap = 0; tap < image_.taps(); ++tap) {
      const std::span weights(weights_ + tap * image_.channels, image_.channels);
      spread_nans(image_, tap, weights, destination_);
    }
  }

  // One row of output pixels. Those whose windows lie wholly inside the width form a single run.
  void run_row(std::int64_t row) const {
    const auto& [depth, height, width] = image_.slides;
    const std::int64_t plane = row / height.outputs;
    WindowRun<T> line{.x = image_.data + plane / depth.outputs * image_.batch_stride(),
                      .x_step = width.stride * image_.pitch,
                      .channels = image_.channels,
                      .weights = weights_,
                      .weight_strides = {height.taps * width.taps * image_.channels,
                                         width.taps * image_.channels, image_.channels},
                      .divisor = 1};
    restrict_to(line, kDepth, Reach(depth, plane % depth.outputs));
    restrict_to(line, kHeight, Reach(height, row % height.outputs));

    const std::int64_t last_start = width.inputs - 1 - (width.taps - 1) * width.dilation;
    const std::int64_t inside_end =
        std::min(width.outputs, (last_start + width.pad_before) / width.stride + 1);
    for (std::int64_t pixel = 0; pixel < width.outputs;) {
      const Reach reach(width, pixel);
      WindowRun<T> run = line;
      restrict_to(run, kWidth, reach);
      run.pixels = reach.taps == width.taps ? inside_end - pixel : 1;
      run.destination = destination_.at(row * width.outputs + pixel, 0);
      slide_(run);
      pixel += run.pixels;
    }
  }

  void restrict_to(WindowRun<T>& run, int dimension, const Reach& reach) const {
    run.x += reach.first_input * image_.stride(dimension);
    run.x_strides[dimension] = image_.slides[dimension].dilation * image_.stride(dimension);
    run.taps[dimension] = reach.taps;
    run.divisor *= counts_padding_ ? reach.padded_taps : reach.taps;
    if (run.weights != nullptr) run.weights += reach.first_tap * run.weight_strides[dimension];
  }

  Image<T> image_;
  void (*slide_)(const WindowRun<T>&);
  const T* weights_ = nullptr;
  bool counts_padding_ = false;
  Destination<T> destination_;
};

}  // namespace

const Kernel& depthwise_kernel(const tenon_node& node) {
  return by_float_type<Windows>(node);
}

const Kernel& pixel_pool_kernel(const tenon_node& node) {
  return by_float_type<Windows>(node);
}

}  // namespace tenon::cpu
