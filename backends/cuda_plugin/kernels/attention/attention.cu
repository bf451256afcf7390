// FlashAttention: y = softmax(scale q k^T + mask) v in one pass over the keys, so the scores never
// reach memory. It takes 16-bit heads of up to 256 elements and float32 heads of up to 128.
//
// A block takes some queries of one head, and walks over tiles of 32 or 64 keys and values, which
// cp.async double-buffers in shared memory. A warp holds the scores and outputs of 16 queries in
// registers. WorkSplit says how the warps divide the work. The walk ends early where a causal mask
// or a packed one hides the remaining keys.
#include "backends/cuda_plugin/kernels/attention/attention.hpp"
#include "backends/cuda_plugin/kernels/attention/magnitude.cuh"
#include "backends/cuda_plugin/kernels/attention/online_softmax.cuh"
#include "backends/cuda_plugin/kernels/attention/warp_products.cuh"
#include "backends/cuda_plugin/kernels/attention/wgmma_products.cuh"

namespace tenon::cuda {
namespace {

// Copies rows of one head to shared memory with cp.async. A thread takes one chunk of every few
// rows.
template <class Element, int kHeadDim, int kThreads, class Products, bool kIsAligned>
class RowLoader {
 public:
  __device__ RowLoader(const Heads& from, int batch, int head)
      : from_(from),
        source_(reinterpret_cast<const char*>(
                    &element<Element>(from, from.offset(batch, head, own_row()))) +
                own_byte()) {}

  // Starts to copy kRows rows from `first` on. Rows from `end` on, and columns that the operand
  // lacks, become zeros.
  template <int kRows>
  __device__ void load(int first, int end, char* rows, CacheHint hint) const {
    if (kRows < kRowsPerPass && own_row() >= kRows) return;
    const uint32_t target = shared_address(rows) + Products::place(kRows, own_row(), own_byte());
    const int row_bytes = Products::place(kRows, kRowsPerPass, 0) / kRowsPerPass;
    const int64_t pitch = from_.strides[2] * sizeof(Element);
    const char* source = source_ + first * pitch;
    const auto copy = [&](auto bytes_of) {
#pragma unroll
      for (int row = 0; row < kRows; row += kRowsPerPass, source += kRowsPerPass * pitch) {
        cp_async(target + row * row_bytes, source, bytes_of(row), hint);
      }
    };
    // A copy of a known size takes a third of the instructions.
    if (kIsAligned && from_.columns == kHeadDim && first + kRows <= end) {
      return copy([](int /*row*/) { return kChunkBytes; });
    }
    const int bytes = count_before<int>(from_.columns * sizeof(Element), own_byte(), kChunkBytes);
    const auto bytes_of = [&](int row) { return row < end - first - own_row() ? bytes : 0; };
    if (kIsAligned || __builtin_expect(from_.is_aligned, true)) {
      copy(bytes_of);
    } else {
#pragma unroll 1
      for (int row = 0; row < kRows; row += kRowsPerPass, source += kRowsPerPass * pitch) {
        copy_chunk_unaligned(target + row * row_bytes, source, bytes_of(row));
      }
    }
  }

 private:
  static constexpr int kChunks = kHeadDim * sizeof(Element) / kChunkBytes;
  static constexpr int kRowsPerPass = kThreads / kChunks;

  __device__ static int own_row() {
    return threadIdx.x / kChunks;
  }
  __device__ static int own_byte() {
    return threadIdx.x % kChunks * kChunkBytes;
  }

  const Heads& from_;
  const char* source_;
};

// The work of one block: some queries of one head. Unless kIsGeneral, it has no mask, no key counts
// and a score_scale of 1.
template <class Element, int kHeadDim, WorkSplit kSplit, bool kIsGeneral>
class AttentionBlock {
 public:
  __device__ explicit AttentionBlock(const AttentionParams& params) : p_(params) {
    const auto [rest, member] = p_.interleaved_heads.divide(blockIdx.x);
    const auto [group, block] = p_.query_blocks.divide(rest);
    const auto [batch, head] = p_.heads.divide(group * p_.interleaved_heads.value + member);
    batch_ = p_.reverses_batch ? p_.batches - 1 - batch : batch;
    head_ = head;
    // Under a causal mask the last queries take longest, so they go first.
    first_query_ = (p_.query_blocks.value - 1 - block) * kQueries;
  }

  __device__ void run() {
    const int group = p_.heads_per_group.divide(head_).quotient;
    const Loader q(p_.q, batch_, head_), k(p_.k, batch_, group), v(p_.v, batch_, group);
    const auto load_tile = [&](int tile, CacheHint hint) {
      const int first = tile * kTileKeys;
      if (first < end_key_) {
        k.template load<kTileKeys>(first, end_key_, keys(tile), hint);
        v.template load<kTileKeys>(first, end_key_, values(tile), hint);
      }
      cp_async_commit();
    };
    // Loads the queries and the first two tiles of keys and values, which is all of a short
    // sequence.
    const auto load_first_tiles = [&](CacheHint hint) {
      q.template load<kQueries>(first_query_, p_.queries, queries(), hint);
#pragma unroll 1
      for (int tile = 0; tile < 2; ++tile) {
        load_tile(tile, hint);
      }
    };
    prefetch_params(p_);
    grid_dependency_sync();
    find_visible_keys();
    // Each branch passes a constant hint, so that no copy has to test it.
    if (kHintsCache && is_only_reader_of_keys()) {
      load_first_tiles(CacheHint::kEvictFirst);
    } else {
      load_first_tiles(CacheHint::kNormal);
    }
    const int unmasked_tiles = count_unmasked_tiles();
    const Horizon horizon = find_horizon();
    wait_for_tile<1>();
    if (horizon.end < end_key_ && has_small_queries(horizon)) end_key_ = horizon.end;
    if constexpr (kIsGeneral) end_key_ = uniform(end_key_);
    const Products products(queries(), warp_query(), {p_.k.columns, p_.v.columns});
#pragma unroll 1
    for (int tile = 0;; ++tile) {
      Accumulators scores[kWarpKeys / 8] = {};
      const auto load_next = [&] {
        if (tile > 0) load_tile(tile + 1, CacheHint::kNormal);
      };
      if constexpr (kSplit == WorkSplit::kWgmma) {
        products.add_scores(scores, keys(tile), load_next);
      } else {
        load_next();
        products.add_scores(scores, keys(tile) + warp_key() * kPitch);
      }
      if (tile >= unmasked_tiles) apply_masks(scores, tile * kTileKeys + warp_key());
      const float factor = kIsGeneral && tile < unmasked_tiles ? p_.score_scale : 1;
      softmax_.exponentiate(scores, p_.softmax_scale_log2, factor);
      products.add_values(softmax_.outputs, scores, values(tile) + warp_key() * kPitch);
      if ((tile + 1) * kTileKeys >= end_key_) break;
      wait_for_tile<0>();
    }
    if (kIsGeneral) cp_async_wait<0>();  // The second tile may have turned out to be hidden.
    if constexpr (kSplitsKeys) merge_warps();
    if (kSplitsKeys && warp_index() > 0) return;
    stage_results();
    write();
  }

 private:
  static constexpr AttentionShape kShape{sizeof(Element), kHeadDim, kSplit};
  static constexpr bool kSplitsKeys = kSplit == WorkSplit::kKeys;
  // Only the wgmma kernel gives cache hints. The others are for little work, or for GPUs on which
  // the hint is unmeasured.
  static constexpr bool kHintsCache = kSplit == WorkSplit::kWgmma && kCanHintCpAsync;
  static constexpr int kWarps = kShape.warps();
  static constexpr int kThreads = kShape.threads();
  static constexpr int kQueries = kShape.queries();
  static constexpr int kPitch = kShape.pitch();
  static constexpr int kTileKeys = kShape.stage_keys();
  static constexpr int kWarpKeys = kSplitsKeys ? kTileKeys / kWarps : kTileKeys;
  using Products =
      std::conditional_t<kSplit == WorkSplit::kWgmma, WgmmaProducts<Element, kHeadDim, kQueries>,
                         WarpProducts<Element, kHeadDim, kPitch>>;
  using Loader = RowLoader<Element, kHeadDim, kThreads, Products, kSplit == WorkSplit::kWgmma>;
  using Softmax = OnlineSoftmax<kHeadDim, sizeof(Element) == 2 && !kSplitsKeys>;

  __device__ static char* queries() {
    return shared_memory<char>();
  }
  __device__ static char* keys(int tile) {
    return queries() + (kQueries + tile % 2 * 2 * kTileKeys) * kPitch;
  }
  __device__ static char* values(int tile) {
    return keys(tile) + kTileKeys * kPitch;
  }
  // The address at which a result is staged. A warp's results overwrite its queries.
  __device__ static Element* result(int row, int column) {
    return reinterpret_cast<Element*>(
        queries() + Products::place(kQueries, warp_query() + row, column * sizeof(Element)));
  }
  __device__ static int warp_query() {
    return kSplitsKeys ? 0 : warp_index() * kQueriesPerWarp;
  }
  __device__ static int warp_key() {
    return kSplitsKeys ? warp_index() * kWarpKeys : 0;
  }
  __device__ static int lane_column() {
    return lane_index() % 4 * 2;
  }

  __device__ bool is_counted() const {
    return kIsGeneral && p_.key_counts.data != nullptr;
  }

  // Reads the key count, and so must follow grid_dependency_sync.
  __device__ void find_visible_keys() {
    const int keys = is_counted() ? p_.key_counts.of(batch_, p_.keys) : p_.keys;
    const int shift = is_counted() ? keys - p_.queries : 0;
    end_key_ = p_.causal ? min(keys, first_query_ + kQueries + shift) : keys;
  }

  // The last key that the block's first query sees under a causal mask. With key counts, its last
  // query sees up to end_key_. Working this out at each use saves a register.
  __device__ int diagonal() const {
    if (!is_counted()) return first_query_;
    return end_key_ - min(p_.queries - first_query_, kQueries);
  }

  __device__ bool is_only_reader_of_keys() const {
    return p_.query_blocks.value == 1 && p_.heads_per_group.value == 1;
  }

  // Counts the leading key tiles whose scores apply_masks would at most scale.
  __device__ int count_unmasked_tiles() const {
    if (kIsGeneral && (p_.mask.data != nullptr || !(p_.score_scale > 0))) return 0;
    int end = p_.causal ? min(end_key_, diagonal()) : end_key_;
    if (has_packed_mask()) end = min(end, p_.packed_mask.summaries[strip(warp_query())].zeros_end);
    return kIsGeneral ? uniform(end / kTileKeys) : end / kTileKeys;
  }

  // Tells the compiler that all lanes agree on a value.
  __device__ static int uniform(int value) {
    return __shfl_sync(kFullMask, value, 0);
  }

  __device__ bool has_packed_mask() const {
    return kIsGeneral && p_.packed_mask.terms != nullptr;
  }

  // The packed mask's strip for one of the block's queries.
  __device__ int strip(int own_query) const {
    return p_.packed_mask.strip(batch_, head_, first_query_ + own_query);
  }

  // The mask hides the keys from `end` on from all the block's queries. They have no effect if the
  // gap leaves their weights zero whatever the scores, and their values are finite.
  struct Horizon {
    int end;
    float gap;
    float largest_key;  // NaN if any value is not finite.
  };

  __device__ Horizon find_horizon() const {
    if (!kIsGeneral || p_.magnitudes == nullptr) return {end_key_};
    const MaskSummary own =
        p_.packed_mask.summaries[strip(lane_index() * kQueriesPerWarp % kQueries)];
    float largest_key = 0;
    for (int part = lane_index(); part < p_.magnitude_parts; part += kWarpSize) {
      const Magnitudes largest = p_.magnitudes[part];
      largest_key = max_nan(largest_key, isfinite(largest.values) ? largest.keys : NAN);
    }
    return {warp_reduce(own.visible_end, kWarps, [](int a, int b) { return max(a, b); }),
            warp_reduce(own.gap, kWarps, [](float a, float b) { return fminf(a, b); }),
            warp_max_nan(largest_key)};
  }

  // Whether the block's queries keep all scores within the gap. Every thread must call it.
  __device__ bool has_small_queries(const Horizon& horizon) const {
    constexpr float kUnderflow = 128;  // exp(-128) is zero in float32.
    constexpr int kChunks = kHeadDim * sizeof(Element) / kChunkBytes;
    LargestMagnitude<Element> largest;
    for (int i = threadIdx.x; i < kQueries * kChunks; i += kThreads) {
      const int place = Products::place(kQueries, i / kChunks, i % kChunks * kChunkBytes);
      largest.add(*reinterpret_cast<const uint4*>(queries() + place));
    }
    const float score =
        largest.value() * horizon.largest_key * p_.k.columns * fabsf(p_.score_scale);
    return __syncthreads_and(2 * score + kUnderflow < horizon.gap);
  }

  // The query of the lane's row 0 or 1 in the accumulator layout.
  __device__ int query(int row) const {
    return first_query_ + warp_query() + lane_index() / 4 + 8 * row;
  }

  // Waits until at most kLaterTiles tiles are still loading, and until every warp is done with the
  // previous tile, whose buffer can then be refilled.
  template <int kLaterTiles>
  __device__ static void wait_for_tile() {
    cp_async_wait<kLaterTiles>();
    Products::fence_loads();
    __syncthreads();
  }

  template <int kCount>
  __device__ void add_packed_mask(Accumulators (&scores)[kCount], int first_key) const {
    const float4* const terms = p_.packed_mask.lane_terms(strip(warp_query()), first_key);
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      const float4 own = terms[j * kWarpSize];
      scores[j][0] += own.x;
      scores[j][1] += own.y;
      scores[j][2] += own.z;
      scores[j][3] += own.w;
    }
  }

  template <int kCount>
  __device__ void apply_masks(Accumulators (&scores)[kCount], int first_key) const {
    const auto for_each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < 4 * kCount; ++i) {
        visit(scores[i / 4][i % 4], i % 4 / 2, first_key + i / 4 * 8 + lane_column() + i % 2);
      }
    };
    const auto add_mask = [&](auto type) {
      const auto mask_row = [&](int row) {
        const int own = min(query(row), p_.queries - 1);
        return &element<decltype(type)>(p_.mask, p_.mask.offset(batch_, head_, own));
      };
      const decltype(type)* const rows[] = {mask_row(0), mask_row(1)};
      for_each([&](float& score, int row, int key) {
        score += static_cast<float>(rows[row][min(key, p_.last_mask_column)]);
      });
    };

    if (kIsGeneral)
      for_each([&](float& score, int, int) { score = __fmul_rn(score, p_.score_scale); });
    if (has_packed_mask()) {
      add_packed_mask(scores, first_key);
    } else if (kIsGeneral && p_.mask.dtype == TENON_FLOAT32) {
      add_mask(float{});
    } else if (kIsGeneral && sizeof(Element) == 2 && p_.mask.data != nullptr) {
      add_mask(Element{});
    }
    const int end = first_key + kWarpKeys;
    if (end > end_key_ || (p_.causal && end > diagonal())) {
      const auto last_key = [&](int row) {
        return min(end_key_ - 1, p_.causal ? diagonal() + query(row) - first_query_ : end);
      };
      const int last_keys[] = {last_key(0), last_key(1)};
      for_each([&](float& score, int row, int key) {
        if (key > last_keys[row]) score = -INFINITY;
      });
    }
  }

  // Merges the softmax state of all warps into warp 0, through the buffers of the keys and values.
  __device__ void merge_warps() {
    static_assert((kThreads - kWarpSize) * sizeof(Softmax) <= 4 * kTileKeys * kPitch);
    Softmax* const others = reinterpret_cast<Softmax*>(keys(0)) + lane_index();
    __syncthreads();
    if (warp_index() > 0) others[(warp_index() - 1) * kWarpSize] = softmax_;
    __syncthreads();
    if (warp_index() > 0) return;
#pragma unroll
    for (int other = 0; other < kWarps - 1; ++other) {
      softmax_.merge(others[other * kWarpSize], p_.softmax_scale_log2);
    }
  }

  // Divides the outputs by their row sums and puts them in shared memory, from where write() can
  // store whole chunks.
  __device__ void stage_results() const {
    __syncwarp();
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float total = softmax_.total(row);
      const bool is_zero = is_zero_row(total, p_.zero_rows);
      const float factor = __fdividef(1, total);
#pragma unroll
      for (int d = 0; d < kHeadDim / 8; ++d) {
        const float left = is_zero ? 0 : softmax_.outputs[d][2 * row] * factor;
        const float right = is_zero ? 0 : softmax_.outputs[d][2 * row + 1] * factor;
        store_pair(result(lane_index() / 4 + 8 * row, 8 * d + lane_column()), left, right);
      }
    }
    __syncwarp();
  }

  __device__ void write() const {
    constexpr int kChunkSize = kChunkBytes / sizeof(Element);
    constexpr int kChunks = kHeadDim / kChunkSize;
    const int first = first_query_ + warp_query();
    const int rows = min(p_.queries - first, kQueriesPerWarp);
    Element* const y = &element<Element>(p_.y, p_.y.offset(batch_, head_, first));
    if (__builtin_expect(p_.y.is_aligned && p_.y.columns % kChunkSize == 0, true)) {
      const int column = lane_index() % kChunks * kChunkSize;
#pragma unroll
      for (int pass = 0; pass < kQueriesPerWarp; pass += kWarpSize / kChunks) {
        const int row = pass + lane_index() / kChunks;
        if (row >= rows || column >= p_.y.columns) continue;
        *reinterpret_cast<uint4*>(y + row * p_.y.strides[2] + column) =
            *reinterpret_cast<const uint4*>(result(row, column));
      }
      return;
    }
#pragma unroll 1
    for (int i = lane_index(); i < rows * kHeadDim; i += kWarpSize) {
      const int row = i / kHeadDim;
      const int column = i % kHeadDim;
      if (column >= p_.y.columns) continue;
      y[row * p_.y.strides[2] + column * p_.y.strides[3]] = *result(row, column);
    }
  }

  const AttentionParams& p_;
  int batch_, head_;
  int first_query_, end_key_;
  Softmax softmax_;
};

// The blocks that a multiprocessor's registers are to hold.
constexpr int resident_blocks(int head_dim, WorkSplit split) {
  if (split == WorkSplit::kWgmma) return head_dim > 128 ? 1 : 2;
  return head_dim > 64 ? 2 : 4;
}

template <class Element, int kHeadDim, WorkSplit kSplit, bool kIsGeneral = true>
__global__ void __launch_bounds__(AttentionShape{0, kHeadDim, kSplit}.threads(),
                                  resident_blocks(kHeadDim, kSplit))
    flash_attention(const __grid_constant__ AttentionParams p) {
  if constexpr (kSplit != WorkSplit::kWgmma || kHasWgmma) {
    AttentionBlock<Element, kHeadDim, kSplit, kIsGeneral>(p).run();
  }
}

template <class Element, int kHeadDim>
Kernel find_for_split(WorkSplit split, bool is_general) {
  if (split == WorkSplit::kQueries)
    return address_of(flash_attention<Element, kHeadDim, WorkSplit::kQueries>);
  if constexpr (kHeadDim > 128) {
    if (split == WorkSplit::kKeys) return nullptr;
    return address_of(flash_attention<Element, kHeadDim, WorkSplit::kWgmma>);
  } else if (split == WorkSplit::kKeys) {
    return address_of(flash_attention<Element, kHeadDim, WorkSplit::kKeys>);
  } else if constexpr (sizeof(Element) == 2 && kHeadDim * sizeof(Element) % kKTileBytes == 0) {
    // These have no register to spare for a count or a mask, so they also come without.
    return address_of(is_general ? flash_attention<Element, kHeadDim, WorkSplit::kWgmma, true>
                                 : flash_attention<Element, kHeadDim, WorkSplit::kWgmma, false>);
  } else {
    return nullptr;
  }
}

template <class Element, int... kHeadDims>
Kernel find_kernel(int head_dim, WorkSplit split, bool is_general) {
  return for_exact_size<kHeadDims...>(head_dim, [&](auto size) {
    return find_for_split<Element, decltype(size)::value>(split, is_general);
  });
}

}  // namespace

Kernel attention_kernel(tenon_dtype dtype, int head_dim, WorkSplit split, bool is_general) {
  switch (dtype) {
    case TENON_FLOAT16: return find_kernel<__half, 32, 64, 128, 256>(head_dim, split, is_general);
    case TENON_BFLOAT16:
      return find_kernel<__nv_bfloat16, 32, 64, 128, 256>(head_dim, split, is_general);
    case TENON_FLOAT32: return find_kernel<float, 32, 64, 128>(head_dim, split, is_general);
    default: return nullptr;
  }
}

}  // namespace tenon::cuda
