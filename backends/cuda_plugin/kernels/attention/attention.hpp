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
  int head_dim;  // Heads are padded to a power of two, from 32 elements to 512 bytes.
  WorkSplit split;

  TENON_HOST_DEVICE constexpr int warps() const { return split == WorkSplit::kWgmma ? 8 : 4; }
  TENON_HOST_DEVICE constexpr int threads() const { return warps() * kWarpSize; }
  TENON_HOST_DEVICE constexpr int queries() const {
    return split == WorkSplit::kKeys ? kQueriesPerWarp : kQueriesPerWarp * warps();
  }
  // The keys of one stage. Half a tile leaves room for more blocks where rows are long.
  TENON_HOST_DEVICE constexpr int stage_keys() const {
    const bool is_bulky = element_bytes == 4 || head_dim > 128;
    return split == WorkSplit::kQueries && is_bulky ? kKeysPerTile / 2 : kKeysPerTile;
  }
  // The bytes between rows in shared memory. Rows are padded against bank conflicts unless they are
  // swizzled.
  TENON_HOST_DEVICE constexpr int pitch() const {
    return head_dim * element_bytes + (split == WorkSplit::kWgmma ? 0 : kChunkBytes);
  }
  // Shared memory holds the queries, and two stages each of keys and values.
  TENON_HOST_DEVICE constexpr int shared_bytes() const {
    return (queries() + 4 * stage_keys()) * pitch();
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

// The operand's rows count as aligned if they start at multiples of `alignment` elements.
Heads heads_of(const tenon_operand& operand, int alignment);

// What a strip of a mask, its rows for one warp's queries, holds. The ends are whole tiles of keys.
struct MaskSummary {
  int zeros_end;    // Every term before it is zero.
  int visible_end;  // Every term from it on is hidden: far below zero.
  float gap;        // The least by which a row's largest term exceeds any hidden one, or 0.
};

// A mask as float32 strips, in the layout of Accumulators. What the mask repeats is stored once.
struct PackedMask {
  float* terms;  // [strip, key / 8, lane, 4], or null if the mask is not packed.
  MaskSummary* summaries;
  std::int64_t terms_per_strip;
  int batch_stride, head_stride;  // In strips.
  int last_strip;                 // Of a head.

#ifdef __CUDACC__
  __device__ int strip(int batch, int head, int query) const {
    return batch * batch_stride + head * head_stride + min(query / kQueriesPerWarp, last_strip);
  }

  // The lane's terms for eight keys from `first_key` on. Those of the next eight are a warp later.
  __device__ float4* lane_terms(int strip, int first_key) const {
    float* const first =
        terms + strip * terms_per_strip + std::int64_t{first_key} * kQueriesPerWarp;
    return reinterpret_cast<float4*>(first) + threadIdx.x % kWarpSize;
  }
#endif
};

// The largest in some of the keys and values, or NaN if any is.
struct Magnitudes {
  float keys, values;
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
  FastDivmod<int> interleaved_heads;  // How many take their blocks of queries in step.
  int last_mask_column;               // 0 if the mask repeats along its rows.
  // The node's scale is folded into softmax_scale_log2, which saves a multiplication, unless it
  // must be applied before the mask or the maximum. Then it is in score_scale.
  float score_scale, softmax_scale_log2;
  bool causal;
  tenon_zero_rows zero_rows;
  bool reverses_batch;  // See CommandList::reverses_row_order.
  int batches;
  PackedMask packed_mask;        // If there is one, `mask` is absent.
  const Magnitudes* magnitudes;  // Null unless hidden keys are to be skipped.
  int magnitude_parts;
};

// Null if no kernel is compiled for this type and shape. A mask, key counts or a score_scale other
// than 1 need a general one.
Kernel attention_kernel(tenon_dtype dtype, int head_dim, WorkSplit split, bool is_general);

}  // namespace tenon::cuda
