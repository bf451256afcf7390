// Winograd convolution along the width alone, for the long float32 layers of audio models, with
// any number of taps and any dilation.
//
// A tile is 4 outputs. The window is cut into pieces of 4 taps, of which the last has 3 to 5, so
// that each piece reads the transformed inputs of the next tile along. Each plane is then one
// product, whose rows overlap: 1.7 to 2.5 times fewer multiplications. Threads take groups of
// tiles. The weights are transformed at every run, so they need no second packed form.
//
// As in winograd.hpp, a tile whose inputs differ too much in size is computed directly.
#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kMostLineTaps = 33;
constexpr std::int64_t kMostPieces = kMostLineTaps / kLineTile;
constexpr std::int64_t kTilesInGroup = 8 * kStripRows;

// How a window is cut, and how tiles cover the lines of the images.
//
// With a dilation, a line is that many interleaved sequences. Each sequence ends with spare tiles,
// which have inputs for the later pieces of the window, but no outputs.
struct LineTiling {
  explicit LineTiling(const tenon_node& node)
      : slide(slides_of(node, node.params.convolution->window)[kWidth]),
        pieces(std::max<std::int64_t>(ceil_div(slide.taps - 1, kLineTile), 1)),
        points(points_for(slide.taps - (pieces - 1) * kLineTile)),
        sequences(std::min(slide.dilation, slide.outputs)),
        tiles_in_sequence(ceil_div(slide.outputs, slide.dilation * kLineTile) + pieces - 1),
        tiles(node.outputs[0].shape[0] * node.outputs[0].shape[2] * sequences * tiles_in_sequence) {
  }

  int points_for(std::int64_t last_taps) const {
    const std::int64_t longest = std::max<std::int64_t>(last_taps, pieces > 1 ? kLineTile : 3);
    return static_cast<int>(longest) + kLineTile - 1;
  }

  Slide slide;
  std::int64_t pieces;
  int points;
  std::int64_t sequences;
  std::int64_t tiles_in_sequence;
  std::int64_t tiles;
};

class Winograd1d {
 public:
  explicit Winograd1d(const tenon_node& node)
      : image_(node, node.params.convolution->window),
        tiling_(node),
        outputs_(node.outputs[0].shape[1]),
        weights_(data_of<const float>(node.inputs[1])),
        destination_(convolution_destination<float>(node)),
        groups_(Split::at_most(tiling_.tiles, kTilesInGroup)),
        scratch_(tiling_.points * (input_plane_size() + sum_plane_size()), groups_.parts()),
        workspace_(static_cast<float*>(node.workspace)) {}

  std::uint64_t workspace_bytes() const { return shared_size() * sizeof(float) + scratch_.bytes(); }

  void run() const {
    const Panels<const float> filters(weights_, tiling_.slide.taps * image_.channels, outputs_);
    const bool is_ordinary = measure_filters(filters, tiling_.slide.taps, image_.channels, gains());
    transform_filters(filters);
    parallel_for(groups_.parts(), scratch_.lanes(), [&](std::int64_t group, int lane) {
      float* const planes = scratch_.of(lane, workspace_ + shared_size());
      run_group(groups_.begin(group), groups_.size(group), is_ordinary, planes);
    });
  }

 private:
  // The largest term of each of a tile's input pixels, as magnitude_bits.
  using Magnitudes = std::array<std::uint32_t, kMostLinePoints>;

  struct TilePlace {
    std::int64_t line;
    std::int64_t column;  // Of its first output.
    int outputs;
  };

  const LineRoutines& transforms() const {
    return instruction_set().winograd_1d[tiling_.points - kFewestLinePoints];
  }

  // Planes take an odd number of cache lines, so that they do not compete for the same sets.
  static std::int64_t plane_size(std::int64_t count) {
    return whole_lines<float>(count) | whole_lines<float>(1);
  }
  std::int64_t input_plane_size() const {
    return plane_size((groups_.size(0) + tiling_.pieces - 1) * image_.channels);
  }
  std::int64_t sum_plane_size() const { return plane_size(groups_.size(0) * outputs_); }
  std::int64_t depth() const { return tiling_.pieces * image_.channels; }
  std::int64_t filter_plane_size() const {
    return plane_size(Panels<float>::size(depth(), outputs_));
  }

  // The workspace starts with the filters' planes and the gains, which all threads share.
  float* gains() const { return workspace_ + tiling_.points * filter_plane_size(); }
  std::int64_t shared_size() const {
    return tiling_.points * filter_plane_size() + whole_lines<float>(image_.channels);
  }

  void transform_filters(const Panels<const float>& filters) const {
    const std::int64_t channels = image_.channels;
    const Panels<float> first_plane(workspace_, depth(), outputs_);
    const auto transform_piece = [&](std::int64_t panel, std::int64_t piece) {
      const std::int64_t first = piece * kLineTile;
      const std::int64_t end = piece + 1 < tiling_.pieces ? first + kLineTile : tiling_.slide.taps;
      std::array<const float*, kMostLinePoints> taps{};
      for (std::int64_t tap = first; tap < end; ++tap) {
        taps[tap - first] = filters[panel].row(tap * channels);
      }
      transforms().transform_filters(taps.data(), channels * filters[panel].width,
                                     first_plane[panel].row(piece * channels), filter_plane_size());
    };
    parallel_ranges(filters.count() * tiling_.pieces, tiling_.points * channels * filters[0].width,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t task = begin; task < end; ++task) {
                        transform_piece(task / tiling_.pieces, task % tiling_.pieces);
                      }
                    });
  }

  TilePlace place_of(std::int64_t tile) const {
    const Slide& slide = tiling_.slide;
    const std::int64_t sequence = tile / tiling_.tiles_in_sequence;
    const std::int64_t column = sequence % tiling_.sequences +
                                tile % tiling_.tiles_in_sequence * kLineTile * slide.dilation;
    const std::int64_t left = ceil_div(slide.outputs - column, slide.dilation);
    return {sequence / tiling_.sequences, column,
            static_cast<int>(std::clamp<std::int64_t>(left, 0, kLineTile))};
  }

  // Null for padding.
  const float* input_of(const TilePlace& place, std::int64_t index) const {
    const Slide& slide = tiling_.slide;
    const std::int64_t column = place.column + index * slide.dilation - slide.pad_before;
    if (column < 0 || column >= slide.inputs) return nullptr;
    return image_.data + (place.line * slide.inputs + column) * image_.pitch;
  }

  Destination<float> destination_of(const TilePlace& place) const {
    const Slide& slide = tiling_.slide;
    return destination_.at(place.line * slide.outputs + place.column, 0).every(slide.dilation);
  }

  void run_group(std::int64_t first, std::int64_t count, bool is_ordinary, float* inputs) const {
    float* const sums = inputs + tiling_.points * input_plane_size();
    std::array<Magnitudes, kTilesInGroup + kMostPieces> magnitudes{};
    const std::int64_t read = std::min(count + tiling_.pieces - 1, tiling_.tiles - first);
    transform_inputs(first, std::span(magnitudes).first(read), inputs);
    const std::int64_t rows = read - tiling_.pieces + 1;  // Any others are spare tiles.
    if (rows > 0) multiply_planes(inputs, rows, sums);

    for (std::int64_t tile = 0; tile < rows; ++tile) {
      const TilePlace place = place_of(first + tile);
      if (place.outputs == 0) continue;
      if (is_ordinary && can_interpolate(place, &magnitudes[tile])) {
        transforms().transform_output(sums + tile * outputs_, sum_plane_size(), outputs_,
                                      destination_of(place), place.outputs);
      } else {
        convolve_directly(place, inputs);
      }
    }
  }

  void transform_inputs(std::int64_t first, std::span<Magnitudes> magnitudes, float* planes) const {
    const int points = tiling_.points;
    for (std::int64_t tile = 0; tile < std::ssize(magnitudes); ++tile) {
      const TilePlace place = place_of(first + tile);
      std::array<const float*, kMostLinePoints> pixels{};
      for (int i = 0; i < points; ++i) {
        pixels[i] = input_of(place, i);
      }
      transforms().transform_input(pixels.data(), image_.channels, planes + tile * image_.channels,
                                   input_plane_size());
      // Neighbours in a sequence share some pixels.
      const int known = tile > 0 && place.column >= tiling_.slide.dilation ? points - kLineTile : 0;
      for (int i = 0; i < known; ++i) {
        magnitudes[tile][i] = magnitudes[tile - 1][kLineTile + i];
      }
      instruction_set().measure_pixels(&pixels[known], points - known, gains(), image_.channels,
                                       &magnitudes[tile][known]);
    }
  }

  void multiply_planes(const float* inputs, std::int64_t rows, float* sums) const {
    const Offsets<kProductOperands> strides{input_plane_size(), filter_plane_size(), 0, 0,
                                            sum_plane_size()};
    const Product<float> product{
        .left = inputs,
        .rows = dimensions_of<1>({{rows, {image_.channels}}}),
        .depth = dimensions_of<1>({{depth(), {1}}}),
        .right = {workspace_},
        .packed = true,
        .columns = outputs_,
        .destination = {sums, outputs_},
        .batch = dimensions_of<kProductOperands>({{tiling_.points, strides}})};
    product.run(nullptr);
  }

  // Interpolation will do if each output's rounding errors are small beside its own window's terms.
  // `pieces` are those of the tile and of the ones after it.
  bool can_interpolate(const TilePlace& place, const Magnitudes* pieces) const {
    std::array<std::uint32_t, kMostPieces * kLineTile + kMostLinePoints> inputs;
    for (std::int64_t piece = 0; piece < tiling_.pieces; ++piece) {
      std::ranges::copy(pieces[piece], &inputs[piece * kLineTile]);
    }
    const std::span<const std::uint32_t> reach(inputs.data(),
                                               (tiling_.pieces - 1) * kLineTile + tiling_.points);
    const std::uint32_t largest = std::ranges::max(reach);
    if (largest > magnitude_bits(kLargestTerm)) return false;
    const std::uint32_t least = magnitude_bits(std::bit_cast<float>(largest) / kWidestSpread);
    const auto is_small = [&](std::uint32_t magnitude) { return magnitude < least; };
    for (int output = 0; output < place.outputs; ++output) {
      if (std::ranges::all_of(reach.subspan(output, tiling_.slide.taps), is_small)) return false;
    }
    return true;
  }

  // `patch` has room for the tile's inputs.
  void convolve_directly(const TilePlace& place, float* patch) const {
    const std::int64_t channels = image_.channels;
    float* to = patch;
    for (std::int64_t i = 0; i < place.outputs + tiling_.slide.taps - 1; ++i) {
      const float* pixel = input_of(place, i);
      to = pixel != nullptr ? std::copy_n(pixel, channels, to) : std::fill_n(to, channels, 0.0F);
    }
    const Product<float> product{.left = patch,
                                 .rows = dimensions_of<1>({{place.outputs, {channels}}}),
                                 .depth = dimensions_of<1>({{tiling_.slide.taps * channels, {1}}}),
                                 .right = {weights_},
                                 .packed = true,
                                 .columns = outputs_,
                                 .destination = destination_of(place),
                                 .batch = dimensions_of<kProductOperands>({{1, {}}})};
    product.run(nullptr);
  }

  Image<float> image_;
  LineTiling tiling_;
  std::int64_t outputs_;
  const float* weights_;
  Destination<float> destination_;
  Split groups_;
  Scratch<float> scratch_;
  float* workspace_;
};

bool slides_along_lines(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const auto& [window, groups, epilogue] = *node.params.convolution;
  if (x.dtype != TENON_FLOAT32 || x.rank != 4 || groups != 1) return false;
  const bool keeps_lines = window.size[0] == 1 && window.stride[0] == 1 &&
                           window.pad_before[0] == 0 && window.pad_after[0] == 0;
  return keeps_lines && window.stride[1] == 1 && window.size[1] >= 3 &&
         window.size[1] <= kMostLineTaps && backend::is_constant(node.inputs[1]);
}

// By estimates in multiplications, for each pair of an input and an output channel.
bool is_faster_by_lines(const tenon_node& node) {
  constexpr double kFilterCost = 20;     // Of transforming a weight and fetching it again.
  constexpr double kTransformCost = 12;  // Of taking a value to or from a plane.
  const LineTiling tiling(node);
  const std::int64_t* y = node.outputs[0].shape;
  const double per_channel = 1.0 / node.inputs[0].shape[1] + 1.0 / y[1];
  const double per_plane =
      tiling.pieces * (tiling.tiles + kFilterCost) + tiling.tiles * kTransformCost * per_channel;
  return tiling.points * per_plane < static_cast<double>(y[0] * y[2] * y[3]) * tiling.slide.taps;
}

}  // namespace

const Kernel* winograd_1d_kernel(const tenon_node& node) {
  return slides_along_lines(node) && is_faster_by_lines(node) ? &always<Winograd1d>(node) : nullptr;
}

}  // namespace tenon::cpu
