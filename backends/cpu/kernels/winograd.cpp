#include "backends/cpu/kernels/winograd.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>

#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// The tiles along one dimension. With a dilation, a tile takes every so many outputs, and as many
// tiles interleave.
class TileAxis {
 public:
  TileAxis(const Slide& slide, int tile)
      : outputs_(slide.outputs), dilation_(slide.dilation), tile_(tile) {}

  std::int64_t count() const {
    const std::int64_t span = dilation_ * tile_;
    return outputs_ / span * dilation_ + std::min(outputs_ % span, dilation_);
  }
  std::int64_t first_output(std::int64_t index) const {
    return index / dilation_ * dilation_ * tile_ + index % dilation_;
  }
  // How many outputs the tile that starts at `first` has within the image.
  int size_from(std::int64_t first) const {
    return static_cast<int>(std::min<std::int64_t>(tile_, ceil_div(outputs_ - first, dilation_)));
  }

 private:
  std::int64_t outputs_;
  std::int64_t dilation_;
  int tile_;
};

// Tiles are taken in groups. While the weights are small, each thread takes whole groups, whose
// planes stay in its cache. Otherwise all threads work on one group, and so share out the weights.
template <int kTile>
class Winograd {
 public:
  explicit Winograd(const tenon_node& node)
      : image_(node, node.params.convolution->window),
        weights_(data_of<const float>(node.inputs[1])),
        outputs_(node.outputs[0].shape[1]),
        weight_parts_(kTile, image_.channels, outputs_),
        destination_(convolution_destination<float>(node)),
        down_(image_.slides[kHeight], kTile),
        across_(image_.slides[kWidth], kTile),
        groups_(split_tiles()),
        scratch_(kPlanes * (plane_size(image_.channels) + plane_size(outputs_)),
                 takes_whole_groups() ? groups_.parts() : 1),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    parallel_for(groups_.parts(), scratch_.lanes(), [this](std::int64_t group, int lane) {
      run_group(groups_.begin(group), groups_.size(group), scratch_.of(lane, workspace_));
    });
  }

 private:
  static constexpr int kSide = kTile + 2;
  static constexpr int kPlanes = winograd_planes(kTile);
  static constexpr std::int64_t kOwnGroup = 4 * kStripRows;
  static constexpr std::int64_t kSharedGroup = 32 * kStripRows;
  static_assert(2 * kOwnGroup <= kSharedGroup, "no group is larger than a shared one");
  static constexpr std::int64_t kSmallWeightBytes = 3 << 20;

  // A tile's inputs in row-major order, with null for padding.
  using Pixels = std::array<const float*, kPlanes>;

  // The first output pixel of a tile, and how many it has within the image.
  struct TilePlace {
    std::int64_t image;
    std::int64_t row;
    std::int64_t column;
    int rows;
    int columns;
  };

  // What a tile's inputs allow.
  struct Verdict {
    bool can_interpolate = false;
    // By row and column, the outputs whose windows hold only zeros, and whose sums must be too.
    std::bitset<kTile * kTile> is_empty;
  };

  static const WinogradRoutines& transforms() {
    return kTile == 2 ? instruction_set().winograd2 : instruction_set().winograd4;
  }

  std::int64_t tile_count() const { return image_.batch * down_.count() * across_.count(); }

  bool takes_whole_groups() const {
    const std::int64_t weight_bytes = kPlanes * image_.channels * outputs_ * sizeof(float);
    return weight_bytes <= kSmallWeightBytes && tile_count() >= kOwnGroup * processor_count();
  }

  Split split_tiles() const {
    if (!takes_whole_groups()) return Split::at_most(tile_count(), kSharedGroup);
    const std::int64_t rounds = tile_count() / (kOwnGroup * processor_count());
    return {tile_count(), rounds * processor_count()};
  }

  // An odd number of cache lines, so that planes do not compete for the same sets.
  std::int64_t plane_size(std::int64_t channels) const {
    return whole_lines<float>(groups_.size(0) * channels) | whole_lines<float>(1);
  }

  TilePlace place_of(std::int64_t tile) const {
    const std::int64_t band = tile / across_.count();
    const std::int64_t row = down_.first_output(band % down_.count());
    const std::int64_t column = across_.first_output(tile % across_.count());
    return {band / down_.count(), row, column, down_.size_from(row), across_.size_from(column)};
  }

  // Called within a parallel job, its own jobs find the pool busy and stay on this thread.
  void run_group(std::int64_t first, std::int64_t count, float* inputs) const {
    const std::int64_t channels = image_.channels;
    float* sums = inputs + kPlanes * plane_size(channels);
    Verdict verdicts[kSharedGroup];
    parallel_ranges(count, kPlanes * channels, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t tile = begin; tile < end; ++tile) {
        const TilePlace place = place_of(first + tile);
        const Pixels pixels = pixels_of(place);
        transforms().transform_input(pixels.data(), channels, inputs + tile * channels,
                                     plane_size(channels));
        verdicts[tile] = examine(place, pixels);
      }
    });
    const Offsets<kProductOperands> plane_strides{
        plane_size(channels), Panels<float>::size(channels, outputs_), 0, 0, plane_size(outputs_)};
    const Product<float> product{
        .left = inputs,
        .rows = dimensions_of<1>({{count, {channels}}}),
        .depth = dimensions_of<1>({{channels, {1}}}),
        .right = {weights_},
        .packed = true,
        .columns = outputs_,
        .destination = {sums, outputs_},
        .batch = dimensions_of<kProductOperands>({{kPlanes, plane_strides}})};
    if (std::ranges::any_of(verdicts, verdicts + count, &Verdict::can_interpolate)) {
      product.run(nullptr);
    }
    parallel_ranges(count, kPlanes * outputs_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t tile = begin; tile < end; ++tile) {
        const TilePlace place = place_of(first + tile);
        if (verdicts[tile].can_interpolate) {
          write_tile(place, verdicts[tile], sums + tile * outputs_);
        } else {
          convolve_directly(place, inputs + tile * kPlanes * channels);
        }
      }
    });
  }

  Pixels pixels_of(const TilePlace& place) const {
    const auto& [depth, height, width] = image_.slides;
    const float* image = image_.data + place.image * image_.batch_stride();
    Pixels pixels;
    for (int i = 0; i < kSide; ++i) {
      const std::int64_t row = place.row + i * height.dilation - height.pad_before;
      for (int j = 0; j < kSide; ++j) {
        const std::int64_t column = place.column + j * width.dilation - width.pad_before;
        const bool inside = row >= 0 && row < height.inputs && column >= 0 && column < width.inputs;
        pixels[i * kSide + j] =
            inside ? image + (row * width.inputs + column) * image_.pitch : nullptr;
      }
    }
    return pixels;
  }

  // Interpolation will do if each output's rounding errors are small beside its own window's terms.
  Verdict examine(const TilePlace& place, const Pixels& pixels) const {
    if (weights_[weight_parts_.is_ordinary] == 0) return {};
    std::array<std::uint32_t, kPlanes> magnitudes;
    instruction_set().measure_pixels(pixels.data(), kPlanes, weights_ + weight_parts_.gains,
                                     image_.channels, magnitudes.data());
    const std::uint32_t largest = std::ranges::max(magnitudes);
    if (largest > magnitude_bits(kLargestTerm)) return {};

    const std::uint32_t least = magnitude_bits(std::bit_cast<float>(largest) / kWidestSpread);
    Verdict verdict{.can_interpolate = true};
    for (int row = 0; row < place.rows; ++row) {
      for (int column = 0; column < place.columns; ++column) {
        std::uint32_t own = 0;
        for (int tap = 0; tap < 3 * 3 && own < least; ++tap) {
          own = std::max(own, magnitudes[(row + tap / 3) * kSide + column + tap % 3]);
        }
        if (own >= least) continue;
        if (own > 0) return {};
        verdict.is_empty.set(row * kTile + column);
      }
    }
    return verdict;
  }

  Destination<float> destination_of(const TilePlace& place, int row) const {
    const auto& [depth, height, width] = image_.slides;
    const std::int64_t line = place.image * height.outputs + place.row + row * height.dilation;
    return destination_.at(line * width.outputs + place.column, 0).every(width.dilation);
  }

  void write_tile(const TilePlace& place, const Verdict& verdict, const float* planes) const {
    const auto interpolate = transforms().transform_output;
    Destination<float> lines[kTile];
    for (int row = 0; row < place.rows; ++row) {
      lines[row] = destination_of(place, row);
    }
    interpolate(planes, plane_size(outputs_), outputs_, lines, place.rows, place.columns);
    for (int i = 0; verdict.is_empty.any() && i < kTile * kTile; ++i) {
      if (!verdict.is_empty[i]) continue;
      const Destination<float> pixel = lines[i / kTile].at(i % kTile, 0);
      interpolate(weights_ + weight_parts_.zeros, /*plane_stride=*/0, outputs_, &pixel, 1, 1);
    }
  }

  // `patch` has room for the tile's inputs.
  void convolve_directly(const TilePlace& place, float* patch) const {
    const std::int64_t channels = image_.channels;
    float* to = patch;
    for (const float* pixel : pixels_of(place)) {
      to = pixel != nullptr ? std::copy_n(pixel, channels, to) : std::fill_n(to, channels, 0.0F);
    }
    for (int row = 0; row < place.rows; ++row) {
      const Product<float> product{
          .left = patch + row * kSide * channels,
          .rows = dimensions_of<1>({{place.columns, {channels}}}),
          .depth = dimensions_of<1>({{3, {kSide * channels}}, {3 * channels, {1}}}),
          .right = {weights_ + weight_parts_.filters},
          .packed = true,
          .columns = outputs_,
          .destination = destination_of(place, row),
          .batch = dimensions_of<kProductOperands>({{1, {}}})};
      product.run(nullptr);
    }
  }

  Image<float> image_;
  const float* weights_;
  std::int64_t outputs_;
  WinogradWeights weight_parts_;
  Destination<float> destination_;
  TileAxis down_;
  TileAxis across_;
  Split groups_;
  Scratch<float> scratch_;
  void* workspace_;
};

bool is_suitable(const tenon_node& node) {
  const tenon_operand& weight = node.inputs[1];
  const auto& [window, groups, epilogue] = *node.params.convolution;
  const auto is_plain = [&window = window](int d) {
    return window.size[d] == 3 && window.stride[d] == 1;
  };
  return backend::is_constant(weight) && weight.dtype == TENON_FLOAT32 && weight.rank == 4 &&
         groups == 1 && is_plain(0) && is_plain(1);
}

// An estimate in multiplications, for each pair of an input and an output channel. A tile of 1
// stands for the direct method.
double cost_with_tile(const tenon_node& node, int tile) {
  constexpr double kWeightCost = 8;      // Of fetching a weight from memory.
  constexpr double kTransformCost = 32;  // Of taking a value to or from a plane.
  const std::int64_t* y = node.outputs[0].shape;
  const auto [depth, height, width] = slides_of(node, node.params.convolution->window);
  const double tiles = y[0] * TileAxis(height, tile).count() * TileAxis(width, tile).count();
  const double per_channel = 1.0 / node.inputs[0].shape[1] + 1.0 / y[1];
  const double transforms = tile > 1 ? tiles * kTransformCost * per_channel : 0;
  return winograd_planes(tile) * (tiles + kWeightCost + transforms);
}

}  // namespace

std::optional<Packing> choose_winograd_packing(const tenon_node& node) {
  if (!is_suitable(node)) return std::nullopt;
  const Packing best =
      cost_with_tile(node, 4) < cost_with_tile(node, 2) ? Packing::kWinograd4 : Packing::kWinograd2;
  if (cost_with_tile(node, 1) <= cost_with_tile(node, winograd_tile(best))) return std::nullopt;
  return best;
}

const Kernel& winograd_kernel(const tenon_node& node, Packing packing) {
  return packing == Packing::kWinograd2 ? always<Winograd<2>>(node) : always<Winograd<4>>(node);
}

}  // namespace tenon::cpu
