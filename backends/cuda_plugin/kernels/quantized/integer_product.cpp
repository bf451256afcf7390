// Quantised matmuls and convolutions: what they need, and the launches that compute them.
#include <limits>

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"
#include "backends/cuda_plugin/kernels/quantized/activations.hpp"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"

namespace tenon::cuda {
namespace {

struct IntegerInput {
  enum { kA, kB, kBias, kResidual, kBScale, kBZero, kOffset, kAScale, kAZero, kYScale, kYZero };
};

constexpr int kImageRank = 4;

constexpr Cost kIntegerCosts[kIntegerTileCount] = {
    {10.0, 5.5, 0.9}, {4.6, 2.6, 0.57}, {3.2, 1.4, 0.37}, {2.3, 0.5, 0.21}};
// A block that has its multiprocessor to itself waits this much longer for each k-tile.
constexpr double kLoneBlockShare = 0.45;

tenon_quantized_convolution_params as_convolution(const tenon_node& node) {
  if (node.kind == TENON_NODE_QUANTIZED_CONVOLUTION) return *node.params.quantized_convolution;
  return {{{1, 1}, {1, 1}, {1, 1}}, 1, node.params.quantized_matmul->epilogue};
}

Quantization quantization_of(const tenon_operand& values, const tenon_operand& scale,
                             const tenon_operand& zero) {
  return {static_cast<const float*>(elements_of(scale).data),
          static_cast<const std::uint8_t*>(elements_of(zero).data),
          values.dtype == TENON_INT8 || zero.dtype == TENON_INT8};
}

int shared_bytes(const IntegerTile& tile, int k_tiles) {
  return kIntegerHeaderBytes +
         std::max(std::min(tile.stages, k_tiles) * tile.stage_bytes(), tile.sum_bytes());
}

void add_integer_gemm(const GpuInfo& gpu, const IntegerParams& product, std::int64_t groups,
                      CommandList& commands) {
  const int k_tiles = divide_up(product.b_pitch, kKTileBytes);
  const auto blocks_of = [&](const IntegerTile& tile) {
    return groups * divide_up(product.m, tile.rows) * divide_up(product.n, tile.columns);
  };
  int best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (int index = 0; index < kIntegerTileCount; ++index) {
    const std::int64_t waves = divide_up(blocks_of(kIntegerTiles[index]), gpu.multiprocessors);
    const Cost& cost = kIntegerCosts[index];
    const double waiting = waves == 1 ? kLoneBlockShare * cost.per_k_tile * k_tiles : 0;
    const double time = cost.of(waves, k_tiles) + waiting;
    if (time < least) {
      least = time;
      best = index;
    }
  }
  const IntegerTile& tile = kIntegerTiles[best];
  commands.add(
      {integer_gemm_kernel(best), blocks_of(tile), kBlockSize, shared_bytes(tile, k_tiles)},
      IntegerGemmParams{product, FastDivmod<int>(divide_up(product.m, tile.rows)),
                        FastDivmod<int>(divide_up(product.n, tile.columns)), k_tiles});
}

void add_depthwise(const IntegerParams& product, CommandList& commands) {
  const std::int64_t quads = divide_up(product.n, kQuad);
  const std::int64_t threads = divide_up(product.m, kDepthwisePixels) * quads;
  commands.add({integer_depthwise_kernel(), divide_up(threads, kBlockSize), kBlockSize},
               QuantizedDepthwiseParams{product, FastDivmod<std::int64_t>(quads)});
}

class IntegerProduct {
 public:
  // The node is a matmul, or a convolution with two dimensions of space.
  explicit IntegerProduct(const tenon_node& node)
      : node_(node),
        params_(as_convolution(node)),
        a_(node.inputs[IntegerInput::kA]),
        b_(node.inputs[IntegerInput::kB]),
        y_(node.outputs[0]),
        is_depthwise_(params_.groups > 1 && params_.groups == a_.shape[1] &&
                      params_.groups == y_.shape[1]),
        groups_(is_depthwise_ ? 1 : params_.groups),
        layout_(b_, format()),
        activations_(
            a_, groups_,
            quantization_of(a_, input(IntegerInput::kAScale), input(IntegerInput::kAZero))) {}

  bool is_supported() const {
    const tenon_window& window = params_.window;
    for (int s = 0; s < 2; ++s) {
      const std::int64_t side = window.pad_before[s] + input_side(s) + window.pad_after[s];
      if (std::max({side, window.stride[s], window.dilation[s]}) > kLongestQuantizedSide)
        return false;
    }
    return std::max({rows(), layout_.columns, layout_.taps * layout_.padded_channels}) <=
               kLongestQuantizedSide &&
           backend::is_known_activation(params_.epilogue.activation);
  }

  void state(tenon_needs& needs) const {
    // A few colours are gathered as they are padded, from any layout.
    if (a_.shape[1] > kQuad && !backend::has_unit_stride(a_, 1)) {
      backend::want_channels_last(a_, needs.inputs[IntegerInput::kA]);
    }
    want_quantized_format(b_, needs.inputs[IntegerInput::kB], format());
    want_pixel_rows(input(IntegerInput::kResidual), needs.inputs[IntegerInput::kResidual]);
    want_pixel_rows(y_, needs.outputs[0]);
    needs.workspace_bytes = activations_.workspace_bytes();
  }

  void add(const GpuInfo& gpu, CommandList& commands) const {
    if (suits_gemv(gpu)) return add_gemv(gpu, commands);
    const Activations::Bytes a = activations_.prepare(gpu, node_.workspace, commands);
    const tenon_window& window = params_.window;
    const IntegerParams product{
        .m = static_cast<int>(rows()),
        .n = static_cast<int>(layout_.columns / groups_),
        .a = a.data,
        .image = image(a),
        .group_bytes = a.strides[Activations::kGroup],
        .has_padding = std::max({window.pad_before[0], window.pad_before[1], window.pad_after[0],
                                 window.pad_after[1]}) > 0,
        .b = static_cast<const char*>(b_.data),
        .b_pitch = static_cast<int>(is_depthwise_ ? layout_.tap_pitch : layout_.column_pitch),
        .has_constant_b = backend::is_constant(b_),
        .output = output(a.quantization)};
    if (is_depthwise_) return add_depthwise(product, commands);
    add_integer_gemm(gpu, product, groups_, commands);
  }

 private:
  const tenon_operand& input(int index) const { return node_.inputs[index]; }
  QuantizedFormat format() const { return is_depthwise_ ? kIntegerTaps : kIntegerColumns; }
  std::int64_t rows() const { return element_count(y_) / y_.shape[1]; }
  std::int64_t input_side(int s) const { return activations_.shape()[Activations::kDown + s]; }

  std::int64_t gemv_blocks() const {
    return divide_up(rows(), kIntegerGemvRows) * divide_up(layout_.columns, kIntegerGemvColumns);
  }

  // The GEMV's small tiles read the factors many times over, which pays only up to a point.
  bool suits_gemv(const GpuInfo& gpu) const {
    constexpr std::int64_t kMostBytesPerSm = 160 << 10;
    constexpr std::int64_t kLongestKForAnyWidth = 2048;  // If one tile holds all the rows.
    if (a_.rank == kImageRank || !activations_.has_whole_rows()) return false;
    const double block_bytes = static_cast<double>(layout_.channels) *
                               (kIntegerGemvColumns + kIntegerGemvRows * size_of(a_.dtype));
    return (rows() <= kIntegerGemvRows && layout_.channels <= kLongestKForAnyWidth) ||
           block_bytes * gemv_blocks() <= kMostBytesPerSm * gpu.multiprocessors;
  }

  void add_gemv(const GpuInfo& gpu, CommandList& commands) const {
    std::span<const Range> ranges;
    if (activations_.is_dynamic() && rows() > kIntegerGemvRows) {
      ranges = activations_.find_ranges(gpu, node_.workspace, commands);
    }
    // As many warps as can all run at once, and then as few as take the same number of turns.
    const std::int64_t slabs = divide_up(layout_.channels, kIntegerGemvSlab);
    const std::int64_t room = kMostIntegerGemvWarps / divide_up(gemv_blocks(), gpu.multiprocessors);
    const std::int64_t turns = divide_up(slabs, std::max<std::int64_t>(room, 1));
    const int warps = std::max<int>(divide_up(slabs, turns), kLeastIntegerGemvWarps);
    commands.add(
        {integer_gemv_kernel(a_.dtype == TENON_FLOAT32), gemv_blocks(), warps * kWarpSize},
        IntegerGemvParams{.m = static_cast<int>(rows()),
                          .n = static_cast<int>(layout_.columns),
                          .k = static_cast<int>(layout_.channels),
                          .a = a_.data,
                          .a_pitch = stride_of(a_, 0),
                          .ranges = ranges.data(),
                          .range_count = static_cast<int>(ranges.size()),
                          .b = static_cast<const char*>(b_.data),
                          .has_constant_b = backend::is_constant(b_),
                          .row_tiles = FastDivmod<int>(divide_up(rows(), kIntegerGemvRows)),
                          .output = output(activations_.given())});
  }

  Im2colImage image(const Activations::Bytes& a) const {
    const tenon_window& window = params_.window;
    const auto axis = [&](int s) {
      return Im2colImage::Axis{
          static_cast<int>(input_side(s)),
          static_cast<int>(window.stride[s]),
          static_cast<int>(window.dilation[s]),
          static_cast<int>(window.pad_before[s]),
          FastDivmod<int>(y_.rank == kImageRank ? y_.shape[2 + s] : input_side(s)),
          a.strides[Activations::kDown + s]};
    };
    return {axis(0),
            axis(1),
            a.strides[Activations::kImage],
            static_cast<int>(layout_.channels),
            static_cast<int>(window.size[0]),
            FastDivmod<int>(window.size[1]),
            FastDivmod<int>(divide_up(layout_.channels, kChunkBytes))};
  }

  Quads channel_quads(const tenon_operand& operand) const {
    Quads quads = quads_of(operand, 1);
    if (groups_ > 1 && layout_.columns / groups_ % kQuad != 0) quads.is_vector = false;
    return quads;
  }

  IntegerOutput output(const Quantization& of_a) const {
    const tenon_operand& residual = input(IntegerInput::kResidual);
    const char* const sums = static_cast<const char*>(b_.data) + layout_.sums_offset;
    return {.y = channel_quads(y_),
            .residual = channel_quads(residual),
            .y_pitch = pixel_pitch(y_).value_or(0),
            .residual_pitch = pixel_pitch(residual).value_or(0),
            .bias = quads_of(input(IntegerInput::kBias), 0),
            .b_scale = quads_of(input(IntegerInput::kBScale), 0),
            .b_zero = quads_of(input(IntegerInput::kBZero), 0),
            .offset = quads_of(input(IntegerInput::kOffset), 0),
            .column_sums = reinterpret_cast<const std::uint32_t*>(sums),
            .has_signed_b = b_.dtype == TENON_INT8,
            .depth = static_cast<int>(layout_.taps * layout_.channels),
            .of_a = of_a,
            .of_y = quantization_of(y_, input(IntegerInput::kYScale), input(IntegerInput::kYZero)),
            .epilogue = params_.epilogue};
  }

  const tenon_node& node_;
  tenon_quantized_convolution_params params_;
  const tenon_operand& a_;
  const tenon_operand& b_;
  const tenon_operand& y_;
  bool is_depthwise_;
  std::int64_t groups_;  // The depthwise kernel takes all channels as one group.
  IntegerLayout layout_;
  Activations activations_;
};

}  // namespace

bool query_integer_product(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  if (gpu.architecture < kAmpere || node.outputs[0].rank > kImageRank) return false;
  const IntegerProduct product(node);
  if (!product.is_supported()) return false;
  product.state(needs);
  return true;
}

void emit_integer_product(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  IntegerProduct(node).add(gpu, commands);
}

}  // namespace tenon::cuda
