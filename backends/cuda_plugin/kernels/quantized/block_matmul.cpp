// Chooses how a block matmul runs: in the kernel that unpacks weights in registers, or as ordinary
// matmuls of weights that are dequantised into the workspace. Both read the same packed form.
#include <algorithm>
#include <array>

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/quantized/blocks.hpp"

namespace tenon::cuda {
namespace {

// Dequantising costs about the same for any number of rows, and the GEMM that follows is faster
// only if it too uses the tensor cores.
bool should_dequantize(const tenon_node& node) {
  constexpr std::int64_t kLeastRows = 129;
  constexpr double kLeastMultiplies = 5e8;
  if (is_present(node.inputs[BlockInput::kLevels])) return true;
  const tenon_operand& a = node.inputs[BlockInput::kA];
  const double multiplies = static_cast<double>(element_count(a)) * node.outputs[0].shape[1];
  return a.dtype != TENON_FLOAT32 && a.shape[0] >= kLeastRows && multiplies >= kLeastMultiplies;
}

// The matmul of some columns, whose weights lie dequantised at the start of the workspace.
class PanelMatmul {
 public:
  PanelMatmul(const tenon_node& node, std::int64_t first, std::int64_t columns, std::int64_t pitch)
      : b_shape_{node.inputs[BlockInput::kA].shape[1], columns},
        b_strides_{1, pitch},
        bias_(node.inputs[BlockInput::kBias]),
        residual_(node.inputs[BlockInput::kResidual]),
        y_(node.outputs[0]),
        params_{node.params.block_matmul->epilogue},
        node_(node) {
    for (View* view : {&bias_, &residual_, &y_}) {
      if (!is_present(*view)) continue;
      const std::int64_t offset = first * stride_of(*view, -1) * size_of(view->dtype);
      if (view->data != nullptr) view->data = static_cast<char*>(view->data) + offset;
      view->resize(view->rank - 1, columns);
    }
    const tenon_operand& a = node.inputs[BlockInput::kA];
    const tenon_operand b{node.workspace, b_shape_.data(), b_strides_.data(), 2, a.dtype};
    inputs_ = {a, b, bias_, residual_};
    node_.kind = TENON_NODE_MATMUL;
    node_.inputs = inputs_.data();
    node_.input_count = inputs_.size();
    node_.outputs = &y_;
    node_.params.matmul = &params_;
  }
  PanelMatmul(const PanelMatmul&) = delete;
  PanelMatmul& operator=(const PanelMatmul&) = delete;

  std::uint64_t workspace_bytes(const GpuInfo& gpu) const {
    std::array<tenon_operand_needs, kInputCount + 1> operands{};
    tenon_needs needs{sizeof needs, operands.data(), &operands.back()};
    query_matmul(gpu, node_, needs);
    return needs.workspace_bytes;
  }

  void add(const GpuInfo& gpu, void* workspace, CommandList& commands) {
    node_.workspace = workspace;
    emit_matmul(gpu, node_, commands);
  }

 private:
  static constexpr int kInputCount = 4;

  std::array<std::int64_t, 2> b_shape_, b_strides_;
  View bias_, residual_, y_;
  std::array<tenon_operand, kInputCount> inputs_{};
  tenon_matmul_params params_;
  tenon_node node_;
};

// Dequantises a panel of columns at a time, which bounds the workspace.
class Dequantization {
 public:
  explicit Dequantization(const tenon_node& node)
      : node_(node),
        a_(node.inputs[BlockInput::kA]),
        columns_(node.outputs[0].shape[1]),
        pitch_(round_up(a_.shape[1], kSlabDepth)) {
    constexpr std::int64_t kPanelBytes = 64 << 20;
    constexpr int kWidestTile = 256;
    const std::int64_t panels = divide_up(columns_ * pitch_ * size_of(a_.dtype), kPanelBytes);
    panel_columns_ = std::min(round_up(divide_up(columns_, panels), kWidestTile),
                              round_up(columns_, kStripColumns));
  }

  std::uint64_t workspace_bytes(const GpuInfo& gpu) const {
    const std::int64_t last = (columns_ - 1) / panel_columns_ * panel_columns_;
    return panel_bytes() +
           std::max(matmul(0).workspace_bytes(gpu), matmul(last).workspace_bytes(gpu));
  }

  void add(const GpuInfo& gpu, CommandList& commands) const {
    DequantizeParams params{.weights = block_weights_of(node_),
                            .levels = quads_of(node_.inputs[BlockInput::kLevels], 0),
                            .steps = static_cast<int>(divide_up(a_.shape[1], kStepDepth)),
                            .slabs = FastDivmod<std::int64_t>(pitch_ / kSlabDepth),
                            .target = node_.workspace,
                            .pitch = pitch_};
    for (std::int64_t first = 0; first < columns_; first += panel_columns_) {
      params.first_strip = static_cast<int>(first / kStripColumns);
      params.strips = static_cast<int>(divide_up(columns_from(first), kStripColumns));
      const std::int64_t threads = params.strips * params.slabs.value * kWarpSize;
      commands.add({dequantize_kernel(a_.dtype), divide_up(threads, kBlockSize), kBlockSize},
                   params);
      matmul(first).add(gpu, static_cast<char*>(node_.workspace) + panel_bytes(), commands);
    }
  }

 private:
  std::int64_t panel_bytes() const { return panel_columns_ * pitch_ * size_of(a_.dtype); }
  std::int64_t columns_from(std::int64_t first) const {
    return std::min(panel_columns_, columns_ - first);
  }
  PanelMatmul matmul(std::int64_t first) const {
    return {node_, first, columns_from(first), pitch_};
  }

  const tenon_node& node_;
  const tenon_operand& a_;
  std::int64_t columns_, pitch_, panel_columns_;
};

BlockGemmParams describe_block_gemm(const tenon_node& node) {
  const tenon_operand& a = node.inputs[BlockInput::kA];
  const tenon_operand& residual = node.inputs[BlockInput::kResidual];
  const tenon_operand& y = node.outputs[0];
  const auto is_fixed = [&](int index) {
    return !is_present(node.inputs[index]) || backend::is_constant(node.inputs[index]);
  };
  return {
      .m = static_cast<int>(y.shape[0]),
      .n = static_cast<int>(y.shape[1]),
      .k = static_cast<int>(a.shape[1]),
      .a = static_cast<const char*>(a.data),
      .a_pitch = stride_of(a, 0) * size_of(a.dtype),
      .is_a_aligned = is_aligned(a.data, kChunkBytes),
      // bfloat16 is nearer to every element than 8 bits with a shared scale need be.
      .may_round_a = node.params.block_matmul->allows_int8 != 0,
      .weights = block_weights_of(node),
      .has_constant_weights = is_fixed(BlockInput::kCodes) && is_fixed(BlockInput::kScales) &&
                              is_fixed(BlockInput::kZeros),
      .output = {quads_of(y, 1), quads_of(node.inputs[BlockInput::kBias], 0), quads_of(residual, 1),
                 stride_of(y, 0), stride_of(residual, 0), node.params.block_matmul->epilogue}};
}

// The large tile unpacks each weight less often, but needs enough tiles to occupy the GPU.
int choose_tile(const GpuInfo& gpu, const BlockGemmParams& params) {
  const BlockTile& large = kBlockTiles[1];
  const std::int64_t tiles =
      std::int64_t{divide_up(params.m, large.rows)} * divide_up(params.n, large.columns);
  return params.m > kBlockTiles[0].rows && 2 * tiles >= gpu.multiprocessors ? 1 : 0;
}

void add_block_gemm(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  constexpr int kLeastWarps = 2;
  const tenon_dtype dtype = node.inputs[BlockInput::kA].dtype;
  BlockGemmParams params = describe_block_gemm(node);
  const int index = choose_tile(gpu, params);
  const BlockTile& tile = kBlockTiles[index];
  params.row_tiles = FastDivmod<int>(divide_up(params.m, tile.rows));
  params.column_tiles = FastDivmod<int>(divide_up(params.n, tile.columns));
  const std::int64_t blocks = std::int64_t{params.row_tiles.value} * params.column_tiles.value;

  const int rows = std::min(params.m, tile.rows);
  const int value_kinds = params.weights.zeros.data != nullptr ? 2 : 1;
  params.rows_offset = tile.code_bytes(params.weights.bits) + value_kinds * tile.value_bytes();
  params.stage_bytes = params.rows_offset + rows * kSlabRowPitch * size_of(dtype);

  // As many warps as can all run at once, and then as few as take the same number of turns.
  const int slabs = divide_up(params.k, kSlabDepth);
  const auto warp_bytes = [&](int warps) {
    const int stages = std::min(tile.stages, divide_up(slabs, warps));
    return std::max(stages * params.stage_bytes, rows * tile.sum_pitch() * size_of(TENON_FLOAT32));
  };
  const std::int64_t blocks_per_sm = divide_up(blocks, gpu.multiprocessors);
  int warps =
      std::clamp<std::int64_t>(tile.warps_per_sm / blocks_per_sm, kLeastWarps, tile.most_warps);
  while (warps > kLeastWarps && blocks_per_sm * warps * warp_bytes(warps) > gpu.shared_bytes) {
    --warps;
  }
  warps = divide_up(slabs, divide_up(slabs, warps));
  params.warp_bytes = warp_bytes(warps);
  commands.add({block_gemm_kernel(dtype, params.weights.bits, index), blocks, warps * kWarpSize,
                warps * params.warp_bytes},
               params);
}

}  // namespace

BlockWeights block_weights_of(const tenon_node& node) {
  const tenon_block_matmul_params& params = *node.params.block_matmul;
  const tenon_operand& codes = node.inputs[BlockInput::kCodes];
  return {static_cast<const char*>(codes.data),
          elements_of(node.inputs[BlockInput::kScales]),
          elements_of(node.inputs[BlockInput::kZeros]),
          params.bits,
          kStripColumns * element_count(codes, 1, codes.rank),
          static_cast<int>(codes.shape[1]),
          FastDivmod<int>(params.block_size / kStepDepth)};
}

bool query_block_matmul(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_block_matmul_params& params = *node.params.block_matmul;
  const tenon_operand& a = node.inputs[BlockInput::kA];
  const tenon_operand& codes = node.inputs[BlockInput::kCodes];
  const bool fits = std::max({a.shape[0], codes.shape[0], codes.shape[1] * params.block_size}) <=
                    kLongestQuantizedSide;
  if (gpu.architecture < kAmpere || !fits || (params.bits != 4 && params.bits != 8) ||
      !backend::is_known_activation(params.epilogue.activation)) {
    return false;
  }
  want_quantized_format(codes, needs.inputs[BlockInput::kCodes],
                        params.bits == 4 ? kCodesOf4Bits : kCodesOf8Bits);
  for (const int index : {BlockInput::kScales, BlockInput::kZeros}) {
    want_quantized_format(node.inputs[index], needs.inputs[index], kBlockValues);
  }
  if (!has_aligned_runs(a, 1, elements_per_chunk(a))) {
    AlignedLayout(a, 1, 1).wish(needs.inputs[BlockInput::kA]);
  } else if (should_dequantize(node)) {
    needs.workspace_bytes = Dequantization(node).workspace_bytes(gpu);
  }
  return true;
}

void emit_block_matmul(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  if (should_dequantize(node)) return Dequantization(node).add(gpu, commands);
  add_block_gemm(gpu, node, commands);
}

}  // namespace tenon::cuda
