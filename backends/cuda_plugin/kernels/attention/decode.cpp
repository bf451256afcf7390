// Decides whether decode attention suits a node, and how widely to split its keys.
#include "backends/cuda_plugin/kernels/attention/decode.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// A multiprocessor reads this many bytes of keys and values in about the time of a second kernel.
constexpr std::int64_t kMostUnsplitBytes = 128 << 10;

// The rows that share a key head.
std::int64_t rows_per_key_head(const tenon_node& node) {
  const tenon_operand& q = node.inputs[backend::kQuery];
  return q.shape[1] / node.inputs[backend::kKey].shape[1] * q.shape[2];
}

std::int64_t blocks_per_split(const tenon_node& node) {
  const tenon_operand& k = node.inputs[backend::kKey];
  return k.shape[0] * k.shape[1] * divide_up(rows_per_key_head(node), kDecodeRows);
}

// It depends on the capacity and not on the counts, so that a graph stays as it is between tokens.
int choose_splits(const GpuInfo& gpu, const tenon_node& node, const DecodeShape& shape) {
  const std::int64_t keys = node.inputs[backend::kKey].shape[2];
  if (keys * 2 * shape.head_dim * shape.element_bytes <= kMostUnsplitBytes) return 1;
  const std::int64_t to_fill_gpu = gpu.multiprocessors / blocks_per_split(node);
  const std::int64_t to_fill_warps = divide_up(keys, shape.warps * kKeysPerSlice);
  return std::clamp<int>(std::min(to_fill_gpu, to_fill_warps), 1,
                         kMergeLanes * kSplitsPerMergeLane);
}

}  // namespace

std::optional<DecodeShape> choose_decode_shape(const GpuInfo& gpu, const tenon_node& node,
                                               int head_dim) {
  const tenon_operand& q = node.inputs[backend::kQuery];
  const tenon_operand& k = node.inputs[backend::kKey];
  // The prompt kernel is faster for a few tiles of keys, unless several heads would each read them.
  const bool is_long = k.shape[2] > (q.shape[1] > k.shape[1] ? 1 : 4) * kKeysPerTile;
  if (q.shape[2] > kDecodeRows || !is_long || element_count(q, 0, 3) > INT32_MAX) return {};
  DecodeShape shape{size_of(q.dtype), head_dim, kMostDecodeWarps};
  while (shape.shared_bytes() > gpu.shared_bytes) {
    shape.warps /= 2;
  }
  shape.splits = choose_splits(gpu, node, shape);
  return shape;
}

std::int64_t decode_workspace_bytes(const tenon_node& node, const DecodeShape& shape) {
  if (shape.splits == 1) return 0;
  const tenon_operand& y = node.outputs[0];
  return element_count(y, 0, 3) * shape.splits * (y.shape[3] + kPartialExtras) * sizeof(float);
}

void add_decode_attention(const tenon_node& node, const DecodeShape& shape,
                          const AttentionParams& prompt, CommandList& commands) {
  const std::int64_t rows = rows_per_key_head(node);
  const std::int64_t outputs = element_count(node.outputs[0]);
  const DecodeParams params{.q = prompt.q,
                            .k = prompt.k,
                            .v = prompt.v,
                            .mask = prompt.mask,
                            .y = prompt.y,
                            .key_counts = prompt.key_counts,
                            .keys = prompt.keys,
                            .heads_per_group = prompt.heads_per_group.value,
                            .queries = FastDivmod<int>(prompt.queries),
                            .key_heads = FastDivmod<int>(node.inputs[backend::kKey].shape[1]),
                            .splits = FastDivmod<int>(shape.splits),
                            .rows = FastDivmod<int>(rows),
                            .row_tiles = FastDivmod<int>(divide_up(rows, kDecodeRows)),
                            .columns = FastDivmod<int>(prompt.y.columns),
                            .outputs = static_cast<int>(outputs),
                            .scale = static_cast<float>(node.params.attention->scale),
                            .causal = prompt.causal,
                            .zero_rows = prompt.zero_rows,
                            .partials = static_cast<float*>(node.workspace)};
  commands.add(
      {decode_attention_kernel(prompt.q.dtype, shape.head_dim),
       blocks_per_split(node) * shape.splits, shape.warps * kWarpSize, shape.shared_bytes()},
      params);
  if (shape.splits == 1) return;
  commands.add({merge_splits_kernel(), divide_up(outputs * kMergeLanes, kBlockSize), kBlockSize},
               params);
}

}  // namespace tenon::cuda
