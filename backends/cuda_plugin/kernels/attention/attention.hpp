// The shapes and parameters of the attention kernel, which its host and device halves share.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kQueriesPerWarp = 16;
inline constexpr int kKeysPerTile = 64;

// How the warps of a block divide its work.
enum class WorkSplit {
  kQueries,  // Split-Q: each of four warps has 16 queries of its own.
  kKeys,     // For little work: four warps share 16 queries, and split each tile of keys.
  kWgmma     // Hopper, aligned 16-bit rows: each of two warpgroups has 64 queries.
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
  // The bytes between rows in shared memory. Rows are padded against bank conflicts unless they are
  // swizzled.
  TENON_HOST_DEVICE constexpr int pitch() const {
    return head_dim * element_bytes + (split == WorkSplit::kWgmma ? 0 : kChunkBytes);
  }
  // Shared memory holds the queries, and two tiles each of keys and values.
  TENON_HOST_DEVICE constexpr int shared_bytes() const {
    return (queries() + 4 * kKeysPerTile) * pitch();
  }
};

// An operand of attention, with dimensions [batch, head, row, column].
struct Heads : Elements {
  bool is_aligned;  // Whether every row is dense and starts on a chunk boundary.
  int columns;
  std::int64_t strides[4];

  TENON_HOST_DEVICE std::int64_t offset(int batch, int head, int row) const {
    return batch * strides[0] + head * strides[1] + row * strides[2];
  }
};

// How many keys of a cache take part, for each entry of the batch.
struct KeyCounts {
  const std::int64_t* data;  // Null if all do.
  std::int64_t stride;

#ifdef __CUDACC__
  __device__ int of(int batch, int capacity) const {
    return data == nullptr ? capacity : backend::clamp_key_count(data[batch * stride], capacity);
  }

  // The same before grid_dependency_sync, when the count may be stale. It bypasses L1, where a
  // later read must not find it.
  __device__ int guess(int batch, int capacity) const {
    if (data == nullptr) return capacity;
    const volatile std::int64_t& count = data[batch * stride];
    return backend::clamp_key_count(count, capacity);
  }
#endif
};

#ifdef __CUDACC__
// Whether a row whose weights add up to `total` gives zeros.
__device__ inline bool is_zero_row(float total, tenon_zero_rows zero_rows) {
  return (total == 0 && zero_rows != TENON_ZERO_NO_ROWS) ||
         (isnan(total) && zero_rows == TENON_ZERO_NAN_ROWS);
}
#endif

struct AttentionParams {
  Heads q, k, v, mask, y;
  KeyCounts key_counts;
  int queries, keys;
  FastDivmod<int> query_blocks, heads, heads_per_group;
  int last_mask_column;  // 0 if the mask repeats along its rows.
  // The node's scale is folded into softmax_scale_log2, which saves a multiplication, unless it
  // must be applied before the mask or the maximum. Then it is in score_scale.
  float score_scale, softmax_scale_log2;
  bool causal;
  tenon_zero_rows zero_rows;
  bool reverses_batch;  // See CommandList::reverses_row_order.
  int batches;
};

// Null if no kernel is compiled for this type and shape.
Kernel attention_kernel(tenon_dtype dtype, const AttentionShape& shape, bool has_key_counts);

}  // namespace tenon::cuda
