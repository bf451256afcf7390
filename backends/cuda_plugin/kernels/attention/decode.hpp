// The shapes and parameters of decode attention, which its host and device halves share.
#pragma once

#include <optional>

#include "backends/cuda_plugin/kernels/attention/attention.hpp"
#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

// A row is one query of one head. A block takes up to this many, all of which share a key head.
inline constexpr int kDecodeRows = kQueriesPerWarp;
inline constexpr int kKeysPerSlice = 16;  // What a warp takes at once.
inline constexpr int kDecodeStages = 2;   // Slices that a warp has in flight.
inline constexpr int kMostDecodeWarps = 8;

inline constexpr int kMergeLanes = 8;  // Threads that share an output in merge_splits.
inline constexpr int kSplitsPerMergeLane = 8;

// A partial result of a row is its weighted sums, followed by its largest score and total weight.
inline constexpr int kPartialExtras = 2;

struct DecodeShape {
  int element_bytes;
  int head_dim;  // Heads are padded to a power of two.
  int warps;
  int splits;  // Blocks that share the keys of one head.

  // The bytes between rows in shared memory, padded against bank conflicts.
  TENON_HOST_DEVICE constexpr int pitch() const { return head_dim * element_bytes + kChunkBytes; }
  // Shared memory holds the queries, and then each warp's stages of keys and values.
  TENON_HOST_DEVICE constexpr int warp_bytes() const {
    return kDecodeStages * 2 * kKeysPerSlice * pitch();
  }
  int shared_bytes() const { return kDecodeRows * pitch() + warps * warp_bytes(); }
};

struct DecodeParams {
  Heads q, k, v, mask, y;
  KeyCounts key_counts;
  int keys;
  int heads_per_group;
  FastDivmod<int> queries, key_heads, splits;
  FastDivmod<int> rows, row_tiles;  // Of one key head.
  FastDivmod<int> columns;          // Of y.
  int outputs;                      // The elements of y. Only merge_splits needs it.
  float scale;
  bool causal;
  tenon_zero_rows zero_rows;
  float* partials;  // [batch, key head, row, split, columns + kPartialExtras], if it is split.
};

Kernel decode_attention_kernel(tenon_dtype dtype, int head_dim);
Kernel merge_splits_kernel();

// Empty unless decode attention suits the node's sizes. The prompt kernel must support the node.
std::optional<DecodeShape> choose_decode_shape(const GpuInfo& gpu, const tenon_node& node,
                                               int head_dim);
std::int64_t decode_workspace_bytes(const tenon_node& node, const DecodeShape& shape);

// `prompt` is what the prompt kernel would get. Its q, k and v must be aligned.
void add_decode_attention(const tenon_node& node, const DecodeShape& shape,
                          const AttentionParams& prompt, CommandList& commands);

}  // namespace tenon::cuda
