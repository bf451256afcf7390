#include "backends/cpu/kernels/tapwise.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/padding.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// Each tap's product goes to the workspace, and is then added to the outputs that it belongs to.
template <class T>
class Tapwise {
 public:
  explicit Tapwise(const tenon_node& node)
      : image_(node, node.params.convolution->window),
        weights_(data_of<const T>(node.inputs[1])),
        outputs_(node.outputs[0].shape[1]),
        destination_(convolution_destination<T>(node)),
        workspace_(static_cast<T*>(node.workspace)) {}

  // It also has room for one pixel of padding.
  std::uint64_t workspace_bytes() const {
    return (image_.output_pixels() * outputs_ + image_.channels) * sizeof(T);
  }

  void run() const {
    for_each_pixel(image_.output_pixels(), [&](std::int64_t pixel) {
      std::fill_n(destination_.at(pixel, 0).y, outputs_, 0);
    });
    for (std::int64_t row = 0; row < image_.slides[kHeight].taps; ++row) {
      for (std::int64_t column = 0; column < image_.slides[kWidth].taps; ++column) {
        if (!add_tap(row, column)) add_padding(row * image_.slides[kWidth].taps + column);
      }
    }
    for_each_pixel(image_.output_pixels(),
                   [&](std::int64_t pixel) { finish(destination_.at(pixel, 0)); });
  }

 private:
  template <class Body>
  void for_each_pixel(std::int64_t count, const Body& body) const {
    parallel_ranges(count, outputs_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t pixel = begin; pixel < end; ++pixel) {
        body(pixel);
      }
    });
  }

  void add_row(const T* terms, T* y) const {
    std::transform(y, y + outputs_, terms, y, std::plus());
  }

  // The offset of the input that a tap reads for an output, along one dimension.
  std::int64_t input_offset(int dimension, std::int64_t output, std::int64_t tap) const {
    return image_.slides[dimension].input_of(output, tap) * image_.stride(dimension);
  }

  // Multiplies some pixels by a tap's weights, into the workspace.
  void multiply(const T* first_pixel, const Dimensions<1>& pixels, std::int64_t tap) const {
    const Product<T> product{.left = first_pixel,
                             .rows = pixels,
                             .depth = dimensions_of<1>({{image_.channels, {1}}}),
                             .right = {weights_},
                             .packed = true,
                             .columns = outputs_,
                             .destination = {workspace_, outputs_},
                             .batch = dimensions_of<kProductOperands>({{1, {}}}),
                             .depth_before = tap * image_.channels,
                             .depth_after = (image_.taps() - 1 - tap) * image_.channels};
    product.run(nullptr);
  }

  std::span<const T> first_products() const { return {workspace_, workspace_ + outputs_}; }

  void add_padding(std::int64_t tap) const {
    T* const zeros = workspace_ + outputs_;
    std::fill_n(zeros, image_.channels, 0);
    multiply(zeros, dimensions_of<1>({{1, {}}}), tap);
    spread_nans(image_, tap, first_products(), destination_);
  }

  // Adds a tap wherever it lies inside the image. Says whether that showed its weights to be
  // finite.
  bool add_tap(std::int64_t row, std::int64_t column) const {
    const Slide& height = image_.slides[kHeight];
    const Slide& width = image_.slides[kWidth];
    const Slide::Outputs down = height.outputs_reached_by(row);
    const Slide::Outputs across = width.outputs_reached_by(column);
    if (down.count == 0 || across.count == 0) return false;

    multiply(image_.data + input_offset(kHeight, down.first, row) +
                 input_offset(kWidth, across.first, column),
             dimensions_of<1>({{image_.batch, {image_.batch_stride()}},
                               {down.count, {height.stride * image_.stride(kHeight)}},
                               {across.count, {width.stride * image_.stride(kWidth)}}}),
             row * width.taps + column);

    const Dimensions<1> pixels = dimensions_of<1>({{image_.batch, {height.outputs * width.outputs}},
                                                   {down.count, {width.outputs}},
                                                   {across.count, {1}}});
    const std::int64_t corner = down.first * width.outputs + across.first;
    for_each_pixel(pixels.count, [&](std::int64_t i) {
      add_row(workspace_ + i * outputs_, destination_.at(corner + Cursor<1>(pixels, i)[0], 0).y);
    });
    return std::ranges::all_of(first_products(), [](T product) { return std::isfinite(product); });
  }

  void finish(const Destination<T>& pixel) const {
    if (pixel.bias != nullptr) add_row(pixel.bias, pixel.y);
    if (pixel.addend != nullptr) add_row(pixel.addend, pixel.y);
    routines<T>().activate(pixel.epilogue, pixel.y, outputs_);
  }

  Image<T> image_;
  const T* weights_;
  std::int64_t outputs_;
  Destination<T> destination_;
  T* workspace_;
};

// Of all the taps of all the windows along one dimension.
double share_inside(const Slide& slide) {
  double inside = 0;
  for (std::int64_t tap = 0; tap < slide.taps; ++tap) {
    inside += slide.outputs_reached_by(tap).count;
  }
  return inside / slide.taps / slide.outputs;
}

}  // namespace

bool is_mostly_padding(const tenon_node& node) {
  constexpr std::int64_t kLeastChannels = 64;  // With fewer, adding the products up costs too much.
  constexpr double kLargestShareInside = 0.6;
  const tenon_operand& x = node.inputs[0];
  if (x.rank != 4 || x.shape[1] < kLeastChannels || node.params.convolution->groups != 1)
    return false;
  const auto [depth, height, width] = slides_of(node, node.params.convolution->window);
  return share_inside(height) * share_inside(width) <= kLargestShareInside;
}

const Kernel& tapwise_kernel(const tenon_node& node) {
  return by_float_type<Tapwise>(node);
}

}  // namespace tenon::cpu
