// Attention in one pass over the keys, with a running softmax, so the scores never reach memory.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kQueriesPerWarp = 16;
inline constexpr int kKeysPerTile = 64;

// How a block's work is divided.
enum class WorkSplit {
  kQueries,  // Each of four warps has queries of its own.
  kKeys,     // Where that would leave the GPU idle: they share the queries and divide the keys.
  kWgmma     // On Hopper, for aligned rows: each of two warpgroups has its own queries.
};

struct AttentionShape {
  int element_bytes;
  int head_dim;  // Heads are padded to 32, 64 or 128 elements.
  WorkSplit split;

  TENON_HOST_DEVICE constexpr int warps() const { return split == WorkSplit::kWgmma ? 8 : 4; }
  TENON_HOST_DEVICE constexpr int threads() const { return warps() * kWarpSize; }
  TENON_HOST_DEVICE constexpr int queries() const {
    return split == WorkSplit::kKeys ? kQueriesPerWarp : kQueriesPerWarp * warps();
  }
  // Of rows in shared memory, which are padded against bank conflicts unless they are swizzled.
  TENON_HOST_DEVICE constexpr int pitch() const {
    return head_dim * element_bytes + (split == WorkSplit::kWgmma ? 0 : kChunkBytes);
  }
  // The queries, and two steps of keys and values.
  TENON_HOST_DEVICE constexpr int shared_bytes() const {
    return (queries() + 4 * kKeysPerTile) * pitch();
  }
};

// [batch, head, row, column]
struct Heads : Elements {
  bool is_aligned;  // To chunks.
  int columns;
  std::int64_t strides[4];
};

struct AttentionParams {
  Heads q, k, v, mask, y;
  int queries, keys;
  FastDivmod<int> query_blocks, heads, heads_per_group;
  int last_mask_column;  // 0 if the mask repeats along its rows.
  // The node's scale is in the first only if it must come before the mask or the maximum.
  float score_scale, softmax_scale_log2;
  bool causal;
  tenon_zero_rows zero_rows;
  bool reverses_batch;  // Through the batch.
  int batches;
};

// Null where there is none.
Kernel attention_kernel(tenon_dtype dtype, const AttentionShape& shape);

}  // namespace tenon::cuda
