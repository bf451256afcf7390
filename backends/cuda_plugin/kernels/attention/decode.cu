// Decode attention (flash-decoding): attention for up to 16 queries of each head and a long cache
// (over 256 keys, or 64 if heads share them), where the time goes on reading the cache. It takes
// the same heads as the prompt kernel.
//
// The query heads that share a key head are rows of one product, so a block reads the cache once
// for all of them. Slices of 16 keys are dealt out in turn to the warps, which keeps them equally
// busy whatever the key count turns out to be. Each warp has a cp.async pipeline and an online
// softmax of its own, and the block merges them at the end. A long cache is also split among
// blocks, whose partial results merge_splits then combines.
#include "backends/cuda_plugin/kernels/attention/decode.hpp"
#include "backends/cuda_plugin/kernels/attention/online_softmax.cuh"
#include "backends/cuda_plugin/kernels/attention/partial.cuh"
#include "backends/cuda_plugin/kernels/attention/warp_products.cuh"

namespace tenon::cuda {
namespace {

// The queries that share one key head of one entry of the batch.
class Group {
 public:
  __device__ Group(const DecodeParams& params, int index) : p_(params), index_(index) {
    const auto [batch, key_head] = p_.key_heads.divide(index);
    batch_ = batch;
    key_head_ = key_head;
  }

  __device__ int batch() const { return batch_; }
  __device__ int query(int row) const { return p_.queries.divide(row).remainder; }

  // The offset of a row in q, the mask or y.
  __device__ int64_t row_offset(const Heads& heads, int row) const {
    const auto [head, query] = p_.queries.divide(row);
    return heads.offset(batch_, key_head_ * p_.heads_per_group + head, query);
  }

  // The offset of the first key or value.
  __device__ int64_t cache_offset(const Heads& heads) const {
    return heads.offset(batch_, key_head_, 0);
  }

  __device__ float* stored_partial(int row, int split) const {
    const int64_t position = (int64_t{index_} * p_.rows.value + row) * p_.splits.value + split;
    return p_.partials + position * (p_.columns.value + kPartialExtras);
  }

  __device__ void write(int row, int column, const Partial& whole) const {
    const bool is_zero = is_zero_row(whole.total, p_.zero_rows);
    store(p_.y, row_offset(p_.y, row) + column * p_.y.strides[3],
          is_zero ? 0 : __fdividef(whole.sum, whole.total));
  }

 private:
  const DecodeParams& p_;
  int index_, batch_, key_head_;
};

template <class Element, int kHeadDim>
class DecodeBlock {
 public:
  __device__ DecodeBlock(const DecodeParams& params, int group, int row_tile, int split)
      : p_(params),
        group_(params, group),
        first_row_(row_tile * kDecodeRows),
        rows_(min(p_.rows.value - first_row_, kDecodeRows)),
        split_(split),
        first_key_((split * warps() + warp_index()) * kKeysPerSlice),
        key_step_(p_.splits.value * warps() * kKeysPerSlice),
        keys_(&element<Element>(p_.k, group_.cache_offset(p_.k))),
        values_(&element<Element>(p_.v, group_.cache_offset(p_.v))) {}

  __device__ void run() {
    prefetch_first_slices();
    prefetch_params(p_);
    grid_dependency_sync();
    load_queries();
    find_visible_keys();
#pragma unroll
    for (int stage = 0; stage < kDecodeStages; ++stage) {
      load_slice(first_key_ + stage * key_step_, stage);
    }
    cp_async_wait<kDecodeStages>();
    __syncthreads();
    attend();
    stage_partials();
    __syncthreads();
    merge_warps();
  }

 private:
  static constexpr DecodeShape kShape{sizeof(Element), kHeadDim};
  static constexpr int kPitch = kShape.pitch();
  static constexpr int kWarpBytes = kShape.warp_bytes();
  static constexpr int kChunkSize = kChunkBytes / sizeof(Element);
  static constexpr int kChunks = kHeadDim / kChunkSize;
  static constexpr int kPartialPitch = kHeadDim + kPartialExtras;
  using Products = WarpProducts<Element, kHeadDim, kPitch>;
  using Scores = Accumulators[kKeysPerSlice / 8];

  __device__ static int warps() {
    return blockDim.x / kWarpSize;
  }
  __device__ static char* stages_of(int warp) {
    return shared_memory<char>() + kDecodeRows * kPitch + warp * kWarpBytes;
  }
  __device__ static char* staged_keys(int stage) {
    return stages_of(warp_index()) + stage * 2 * kKeysPerSlice * kPitch;
  }
  __device__ static char* staged_values(int stage) {
    return staged_keys(stage) + kKeysPerSlice * kPitch;
  }
  // A warp's partial results take the place of its stages.
  __device__ static float* partial_of(int warp, int row) {
    static_assert(kDecodeRows * kPartialPitch * sizeof(float) <= kWarpBytes);
    return reinterpret_cast<float*>(stages_of(warp)) + row * kPartialPitch;
  }

  // The lane's row 0 or 1 in the accumulator layout, among the group's. Those that the block lacks
  // repeat its last.
  __device__ int lane_row(int row) const {
    return first_row_ + min(lane_index() / 4 + 8 * row, rows_ - 1);
  }

  // Has L2 fetch the warp's first keys and values while the previous kernel runs. That kernel may
  // still change the count, which here only decides how much is fetched.
  __device__ void prefetch_first_slices() const {
    constexpr int kLineSize = 128 / sizeof(Element);
    const int count = p_.key_counts.guess(group_.batch(), p_.keys);
    const bool takes_values = lane_index() >= kKeysPerSlice;
    const Heads& from = takes_values ? p_.v : p_.k;
    for (int stage = 0; stage < kDecodeStages; ++stage) {
      const int key = first_key_ + stage * key_step_ + lane_index() % kKeysPerSlice;
      for (int column = 0; key < count && column < from.columns; column += kLineSize) {
        prefetch((takes_values ? values_ : keys_) + key * from.strides[2] + column);
      }
    }
  }

  // Starts to copy the chunk of a row that begins at `column`, or zeros if the row does not exist.
  __device__ static void load_chunk(char* target_row, const Element* row, const Heads& from,
                                    int column, bool exists) {
    const int size = exists ? count_before(from.columns, column, kChunkSize) : 0;
    cp_async(shared_address(target_row) + column * sizeof(Element),
             reinterpret_cast<const char*>(row + column), size * sizeof(Element));
  }

  __device__ void load_queries() const {
    for (int i = threadIdx.x; i < kDecodeRows * kChunks; i += blockDim.x) {
      const int row = i / kChunks;
      const int64_t offset = group_.row_offset(p_.q, first_row_ + min(row, rows_ - 1));
      load_chunk(shared_memory<char>() + row * kPitch, &element<Element>(p_.q, offset), p_.q,
                 i % kChunks * kChunkSize, row < rows_);
    }
    cp_async_commit();
  }

  __device__ void find_visible_keys() {
    const int count = p_.key_counts.of(group_.batch(), p_.keys);
    const int diagonal = p_.key_counts.data != nullptr ? count - p_.queries.value : 0;
    end_key_ = p_.causal ? min(count, diagonal + p_.queries.value) : count;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      row_ends_[row] = p_.causal ? min(count, diagonal + group_.query(lane_row(row)) + 1) : count;
    }
  }

  // Starts to copy a slice of keys and values, as a group of its own.
  __device__ void load_slice(int first, int stage) const {
    if (first < end_key_) {
      const int column = lane_index() % kChunks * kChunkSize;
#pragma unroll
      for (int pass = 0; pass < kKeysPerSlice; pass += kWarpSize / kChunks) {
        const int row = pass + lane_index() / kChunks;
        const int key = first + row;
        load_chunk(staged_keys(stage) + row * kPitch, keys_ + key * p_.k.strides[2], p_.k, column,
                   key < end_key_);
        load_chunk(staged_values(stage) + row * kPitch, values_ + key * p_.v.strides[2], p_.v,
                   column, key < end_key_);
      }
    }
    cp_async_commit();
  }

  // Calls visit(value, row, key) for each of the lane's values, where the row is 0 or 1.
  template <class Visit>
  __device__ static void for_each_score(Scores& scores, int first, Visit visit) {
#pragma unroll
    for (int i = 0; i < kKeysPerSlice / 2; ++i) {
      visit(scores[i / 4][i % 4], i % 4 / 2, first + i / 4 * 8 + lane_index() % 4 * 2 + i % 2);
    }
  }

  __device__ void load_mask(Scores& terms, int first) const {
    const int64_t offsets[] = {group_.row_offset(p_.mask, lane_row(0)),
                               group_.row_offset(p_.mask, lane_row(1))};
    const auto read = [&](auto type) {
      for_each_score(terms, first, [&](float& term, int row, int key) {
        const int64_t offset = offsets[row] + min(key, end_key_ - 1) * p_.mask.strides[3];
        term = static_cast<float>(element<decltype(type)>(p_.mask, offset));
      });
    };
    if (p_.mask.dtype == TENON_FLOAT32) {
      read(float{});
    } else {
      read(Element{});
    }
  }

  __device__ void attend() {
    const Products products(shared_memory<char>(), 0, {p_.k.columns, p_.v.columns});
    int stage = 0;
#pragma unroll 1
    for (int first = first_key_; first < end_key_; first += key_step_) {
      Scores terms = {};
      if (p_.mask.data != nullptr) load_mask(terms, first);
      cp_async_wait<kDecodeStages - 1>();
      __syncwarp();
      Scores scores = {};
      products.add_scores(scores, staged_keys(stage));
      const float* term = terms[0];
      for_each_score(scores, first, [&](float& score, int row, int key) {
        const float masked = score * p_.scale + *term++;
        score = key < row_ends_[row] ? masked : -INFINITY;
      });
      softmax_.exponentiate(scores, kLog2E);
      products.add_values(softmax_.outputs, scores, staged_values(stage));
      __syncwarp();
      load_slice(first + kDecodeStages * key_step_, stage);
      stage = (stage + 1) % kDecodeStages;
    }
  }

  __device__ void stage_partials() const {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float total = softmax_.total(row);
      if (lane_index() / 4 + 8 * row >= rows_) continue;
      float* const partial = partial_of(warp_index(), lane_index() / 4 + 8 * row);
#pragma unroll
      for (int d = 0; d < kHeadDim / 8; ++d) {
        store_pair(partial + 8 * d + lane_index() % 4 * 2, softmax_.outputs[d][2 * row],
                   softmax_.outputs[d][2 * row + 1]);
      }
      if (lane_index() % 4 == 0) store_pair(partial + kHeadDim, softmax_.row_max[row], total);
    }
  }

  __device__ void merge_warps() const {
    for (int i = threadIdx.x; i < rows_ * kHeadDim; i += blockDim.x) {
      const int row = i / kHeadDim;
      const int column = i % kHeadDim;
      if (column >= p_.columns.value) continue;
      const Partial merged = merge_parts<kMostDecodeWarps>(
          warps(), [&](int warp) { return Partial::at(partial_of(warp, row), kHeadDim, column); });
      if (p_.splits.value == 1) {
        group_.write(first_row_ + row, column, merged);
        continue;
      }
      float* const stored = group_.stored_partial(first_row_ + row, split_);
      stored[column] = merged.sum;
      if (column > 0) continue;
      stored[p_.columns.value] = merged.peak;
      stored[p_.columns.value + 1] = merged.total;
    }
  }

  const DecodeParams& p_;
  Group group_;
  int first_row_, rows_, split_;
  int first_key_, key_step_;  // Of the warp's slices.
  const Element* keys_;
  const Element* values_;
  int end_key_;
  int row_ends_[2];  // The first key that each of the lane's rows does not see.
  OnlineSoftmax<kHeadDim, false> softmax_;
};

template <class Element, int kHeadDim>
__global__ void __launch_bounds__(kMostDecodeWarps* kWarpSize,
                                  kHeadDim * sizeof(Element) > 128 ? 1 : 2)
    decode_attention(const __grid_constant__ DecodeParams p) {
  const auto [tile, split] = p.splits.divide(blockIdx.x);
  const auto [group, row_tile] = p.row_tiles.divide(tile);
  DecodeBlock<Element, kHeadDim>(p, group, row_tile, split).run();
}

// Eight neighbouring lanes share an element of y, and take its splits in turn.
__global__ void merge_splits(const __grid_constant__ DecodeParams p) {
  const int output = thread_index() / kMergeLanes;
  const int lane = threadIdx.x % kMergeLanes;
  const auto [all_rows, column] = p.columns.divide(min(output, p.outputs - 1));
  const auto [index, row] = p.rows.divide(all_rows);
  const Group group(p, index);
  const float* const first = group.stored_partial(row, min(lane, p.splits.value - 1));
  const int columns = p.columns.value;
  const int own_column = column;
  grid_dependency_sync();

  const Partial own =
      merge_parts<kSplitsPerMergeLane>(divide_up(p.splits.value - lane, kMergeLanes), [&](int i) {
        return Partial::at(first + i * kMergeLanes * (columns + kPartialExtras), columns,
                           own_column);
      });
  Partial whole = own.rescaled(
      warp_reduce(own.peak, kMergeLanes, [](float a, float b) { return fmaxf(a, b); }));
  whole.sum = warp_sum(kMergeLanes, whole.sum);
  whole.total = warp_sum(kMergeLanes, whole.total);
  if (lane == 0 && output < p.outputs) group.write(row, column, whole);
}

template <class Element, int... kHeadDims>
Kernel find_decode_kernel(int head_dim) {
  return for_least_size<kHeadDims...>(head_dim, [](auto size) {
    return address_of(decode_attention<Element, decltype(size)::value>);
  });
}

}  // namespace

Kernel decode_attention_kernel(tenon_dtype dtype, int head_dim) {
  if (dtype == TENON_FLOAT16) return find_decode_kernel<__half, 32, 64, 128, 256>(head_dim);
  if (dtype == TENON_BFLOAT16) return find_decode_kernel<__nv_bfloat16, 32, 64, 128, 256>(head_dim);
  return find_decode_kernel<float, 32, 64, 128>(head_dim);
}

Kernel merge_splits_kernel() {
  return address_of(merge_splits);
}

}  // namespace tenon::cuda
