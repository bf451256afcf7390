// The megakernel's attention phase. A block takes one query head, and tiles of its keys and values,
// which the producer has loaded before the query is known. Eight neighbouring lanes share a key and
// keep an online softmax, and the block merges these at the end. A long cache is split among
// blocks, the first of which merges the others' partial results.
#pragma once

#include "backends/cuda_plugin/kernels/attention/attention.hpp"
#include "backends/cuda_plugin/kernels/attention/partial.cuh"
#include "backends/cuda_plugin/kernels/megakernel/block.cuh"
#include "backends/cuda_plugin/kernels/megakernel/mailbox.cuh"

namespace tenon::cuda::mega {

inline constexpr int kLanesPerKey = 8;
inline constexpr int kKeysPerPass = kWorkers / kLanesPerKey;

// A block's share of a phase. It takes every `splits`-th tile of keys.
struct HeadTask {
  __device__ explicit HeadTask(const Phase& phase) {
    constexpr int kTilesWorthASplit = 3;  // They take about as long as merging the splits.
    const Attention& p = phase.attention;
    head = first_task(phase) % p.head_count;
    split = first_task(phase) / p.head_count;
    key_head = head / p.heads_per_group;
    count = p.count;
    const int element_bytes = p.heads[kQueries].element_bytes();
    row_bytes = p.head_dim * element_bytes;
    is_wide = p.head_dim > kMostHeadDim / 2;
    tile_keys = kKeyTileBytes / (element_bytes * (is_wide ? kMostHeadDim : kMostHeadDim / 2));
    splits = min(max(divide_up(count, kTilesWorthASplit * tile_keys), 1), int{p.splits});
    cache_offset = int64_t{key_head} * p.cache_pitch;
  }

  __device__ bool is_active() const { return split < splits; }
  __device__ int first_key() const { return split * tile_keys; }
  __device__ int key_step() const { return splits * tile_keys; }

  int head, key_head;
  int split, splits;
  int count, tile_keys;
  int row_bytes;
  bool is_wide;  // Whether heads are padded to kMostHeadDim, and not to half of that.
  int64_t cache_offset;
};

// The producer's part. What it loads for the position that is being appended is never used.
__device__ inline void load_caches(const Phase& phase, Ring& ring) {
  const HeadTask task(phase);
  if (!task.is_active()) return;
  const Attention& p = phase.attention;
  for (int first = task.first_key(); first < task.count; first += task.key_step()) {
    const int bytes = min(task.tile_keys, task.count - first) * task.row_bytes;
    const int64_t offset = task.cache_offset + int64_t{first} * task.row_bytes;
    ring.produce(2 * bytes, [&](uint32_t stage, Mbarrier& barrier) {
      bulk_load<CacheHint::kNormal>(stage, p.keys + offset, bytes, barrier);
      bulk_load<CacheHint::kNormal>(stage + kKeyTileBytes, p.values + offset, bytes, barrier);
    });
  }
}

// One warp's work on the new query, key or value, whose elements are of type Cached. It leaves the
// head in shared memory, and appends it. A lane has a few elements of the first half, and then
// their partners in the second.
template <class Element, class Cached, int kHeadDim>
class HeadPreparer {
 public:
  __device__ HeadPreparer(const Attention& attention, const HeadTask& task, int kind)
      : p_(attention), task_(task), kind_(kind), half_(attention.head_dim / 2) {}

  __device__ void run(Scratch& scratch) {
    if (!p_.heads[kind_].exists()) return;
    const bool normalizes = p_.normalizes && kind_ != kValues;
    const bool rotates = p_.rotation.cosines.exists() && kind_ != kValues;
    const Vector weight = p_.norm_weights[kind_ == kKeys ? kKeys : kQueries];
    const Rotation rotation = p_.rotation;
    const int first = (kind_ == kQueries ? task_.head : task_.key_head) * 2 * half_;
    const Head weights = fetch(weight, 0, half_);
    const Head cosines = fetch(rotation.cosines, 0, rotation.second_half);
    const Head sines = fetch(rotation.sines, 0, rotation.second_half);
    Head source = fetch(p_.heads[kind_], first, half_);
    const Vector appended = append_target();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      settle(cosines_[i] = cosines[i]);
      settle(sines_[i] = sines[i]);
    }

    source.await();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      x_[i] = source[i];
    }
    if (normalizes) normalize(weights, weight.exists());
    if (rotates) rotate(rotation.rounds_products);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (exists(i)) reinterpret_cast<Cached*>(scratch.heads[kind_])[column(i, half_)] = x_[i];
      Cursor(appended, column(i, half_), exists(i)).post<Element>(x_[i]);
    }
  }

 private:
  static constexpr int kCount = kHeadDim / kWarpSize;
  static constexpr int kPairs = kCount / 2;
  using Head = Fetch<Element, ElementLoad, kCount>;

  __device__ static float rounded(float value) {
    return static_cast<Cached>(value);
  }
  __device__ static int pair_of(int i) {
    return i % kPairs * kWarpSize + lane_index();
  }
  __device__ static int column(int i, int second_half) {
    return pair_of(i) + (i < kPairs ? 0 : second_half);
  }
  __device__ bool exists(int i) const {
    return pair_of(i) < half_;
  }

  __device__ Head fetch(const Vector& vector, int first, int second_half) const {
    return {vector, [&](int i) { return exists(i) ? first + column(i, second_half) : kNowhere; }};
  }

  // It exists in only one block for each head of the caches.
  __device__ Vector append_target() const {
    const bool is_first = task_.split == 0 && task_.head == task_.key_head * p_.heads_per_group;
    if (kind_ == kQueries || !is_first || p_.position < 0) return {};
    const auto cache = reinterpret_cast<uint64_t>(kind_ == kKeys ? p_.keys : p_.values);
    return {cache + task_.cache_offset + int64_t{p_.position} * task_.row_bytes, sizeof(Cached),
            /*is_mailbox=*/false};
  }

  __device__ void normalize(const Head& weights, bool has_weights) {
    float squares = 0;
#pragma unroll
    for (const float value : x_) {
      squares += value * value;
    }
    const float scale = rsqrtf(__fdividef(warp_sum(kWarpSize, squares), 2 * half_) + p_.epsilon);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      x_[i] = rounded(x_[i] * scale * (has_weights ? weights[i] : 1));
    }
  }

  // The intrinsics keep the compiler from fusing a product with the sum, which would round less.
  __device__ void rotate(bool rounds_products) {
    const auto product = [&](float a, float b) {
      return rounds_products ? rounded(__fmul_rn(a, b)) : __fmul_rn(a, b);
    };
#pragma unroll
    for (int low = 0, high = kPairs; low < kPairs; ++low, ++high) {
      const float first = x_[low];
      x_[low] = __fadd_rn(product(first, cosines_[low]), product(-x_[high], sines_[low]));
      x_[high] = __fadd_rn(product(x_[high], cosines_[high]), product(first, sines_[high]));
    }
  }

  const Attention& p_;
  const HeadTask& task_;
  int kind_, half_;
  float x_[kCount], cosines_[kCount], sines_[kCount];
};

// The mailbox through which the splits of a head pass their partial results to the first. A thread
// takes one column.
template <class Element>
struct SplitExchange {
  enum Field { kSum, kPeak, kTotal, kFields };

  __device__ int index_of(int split, int field) const {
    return first + split * kPartialPitch +
           (field == kSum ? threadIdx.x : kMostHeadDim + field - kPeak);
  }

  __device__ void post(int split, const Partial& own) const {
    Cursor(mailbox, index_of(split, kSum), has_column).post<Element>(own.sum);
    Cursor(mailbox, index_of(split, kPeak), threadIdx.x == 0).post<Element>(own.peak);
    Cursor(mailbox, index_of(split, kTotal), threadIdx.x == 0).post<Element>(own.total);
  }

  // It is out of line, since it is long and only long caches need it.
  __device__ __noinline__ static Partial merge(SplitExchange exchange, int splits, Partial own) {
    Fetch<Element, ElementLoad, (kMostSplits - 1) * kFields> others(exchange.mailbox, [&](int i) {
      const int split = 1 + i / kFields;
      return exchange.has_column && split < splits ? exchange.index_of(split, i % kFields)
                                                   : kNowhere;
    });
    others.await();
    return merge_parts<kMostSplits>(kMostSplits, [&](int split) -> Partial {
      if (split == 0) return own;
      const int first = (split - 1) * kFields;
      const float peak = split < splits ? others[first + kPeak] : -INFINITY;
      return {others[first + kSum], peak, others[first + kTotal]};
    });
  }

  Vector mailbox;
  int first;  // Of the head's elements.
  bool has_column;
};

// Merges the warps' partial results and then the splits', and posts the head.
template <class Element, class Cached>
class HeadFinisher {
 public:
  __device__ HeadFinisher(const Phase& phase, const HeadTask& task)
      : task_(task),
        exchange_{Vector(phase.attention.partials, sizeof(float), /*is_mailbox=*/true),
                  task.head * phase.attention.splits * kPartialPitch,
                  threadIdx.x < phase.attention.head_dim},
        zero_rows_(phase.attention.zero_rows),
        slot_(phase, task.head * phase.attention.head_dim + threadIdx.x, exchange_.has_column) {}

  // Every lane of the warp must call it.
  __device__ void run(const Scratch& scratch) const {
    Partial whole = merge_parts<kWorkerWarps>(kWorkerWarps, [&](int warp) {
      return Partial::at(scratch.partials[warp], kMostHeadDim, threadIdx.x);
    });
    if (task_.split > 0) return exchange_.post(task_.split, whole);
    if (task_.splits > 1) whole = SplitExchange<Element>::merge(exchange_, task_.splits, whole);
    const Cached result =
        is_zero_row(whole.total, zero_rows_) ? 0 : __fdividef(whole.sum, whole.total);
    slot_.post(result);
  }

 private:
  const HeadTask& task_;
  SplitExchange<Element> exchange_;
  tenon_zero_rows zero_rows_;
  ResultSlot<Element> slot_;
};

// The workers' part, for heads of type Cached that are padded to kHeadDim.
template <class Element, class Cached, int kHeadDim>
class AttentionWorker {
 public:
  __device__ AttentionWorker(const Phase& phase, const HeadTask& task, Scratch& scratch)
      : phase_(phase),
        task_(task),
        scratch_(scratch),
        mask_(phase.attention.mask),
        first_term_(task.head * phase.attention.mask_pitch),
        position_(phase.attention.position),
        scale_(phase.attention.scale) {}

  __device__ void run(Ring& ring) {
    const HeadFinisher<Element, Cached> finisher(phase_, task_);
    fetch_terms(task_.first_key());
    if (const int kind = uniform_warp_index(); kind < kHeadKinds) {
      HeadPreparer<Element, Cached, kHeadDim>(phase_.attention, task_, kind).run(scratch_);
    }
    sync_workers();
    read_part(query_, shared_address(scratch_.heads[kQueries]));
#pragma unroll 1
    for (int first = task_.first_key(); first < task_.count; first += task_.key_step()) {
      ring.consume([&](uint32_t stage) { attend(stage, first); });
    }
    merge_lanes();
    sync_workers();
    if (uniform_warp_index() < kHeadDim / kWarpSize) finisher.run(scratch_);
  }

 private:
  static constexpr int kChunkWidth = kChunkBytes / sizeof(Cached);
  static constexpr int kWidth = kHeadDim / kLanesPerKey;  // Of a lane's part of a head.
  static constexpr int kChunks = kWidth / kChunkWidth;
  static constexpr int kPasses = kKeyTileBytes / (kKeysPerPass * kHeadDim * sizeof(Cached));
  using Part = float[kWidth];

  __device__ static int own_key(int pass) {
    return pass * kKeysPerPass + threadIdx.x / kLanesPerKey;
  }
  __device__ static int own_column(int chunk) {
    return (chunk * kLanesPerKey + threadIdx.x % kLanesPerKey) * kChunkWidth;
  }

  // Starts to load the mask's terms for a tile.
  __device__ void fetch_terms(int first_key) {
    if (!mask_.exists() || first_key >= task_.count) return;
    terms_ = {mask_, [&](int pass) {
                return first_term_ + min(first_key + own_key(pass), task_.count - 1);
              }};
  }

  // The lane's part of a head in shared memory, padded with zeros.
  __device__ void read_part(Part& part, uint32_t head) const {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const int byte = own_column(chunk) * sizeof(Cached);
      const uint4 bits =
          in_shared<uint4>(byte < task_.row_bytes ? head + byte : shared_address(scratch_.zeros));
#pragma unroll
      for (int i = 0; i < kChunkWidth; ++i) {
        part[chunk * kChunkWidth + i] = reinterpret_cast<const Cached*>(&bits)[i];
      }
    }
  }

  // The lane's part of its key or value in a pass over a tile.
  __device__ void read_row(Part& part, HeadKind kind, uint32_t tile, int first, int pass) const {
    const int key = first + own_key(pass);
    const uint32_t staged = tile + own_key(pass) * task_.row_bytes;
    const uint32_t row = key == position_ ? shared_address(scratch_.heads[kind]) : staged;
    read_part(part, key < task_.count ? row : shared_address(scratch_.zeros));
  }

  __device__ float score_of(uint32_t keys, int first, int pass) const {
    Part key;
    read_row(key, kKeys, keys, first, pass);
    float dot = 0;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      dot += query_[i] * key[i];
    }
#pragma unroll
    for (int distance = 1; distance < kLanesPerKey; distance *= 2) {
      dot += __shfl_xor_sync(kFullMask, dot, distance);
    }
    const float score = dot * scale_ + terms_[pass];
    return first + own_key(pass) < task_.count ? score : -INFINITY;
  }

  __device__ void attend(uint32_t stage, int first) {
    float scores[kPasses];
    float peak = peak_;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      scores[pass] = score_of(stage, first, pass);
      peak = fmaxf(peak, scores[pass]);
    }
    fetch_terms(first + task_.key_step());
    raise_peak(peak);
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const float weight = Partial{1, scores[pass]}.rescaled(peak).sum;
      Part value;
      read_row(value, kValues, stage + kKeyTileBytes, first, pass);
      total_ += weight;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        sums_[i] += weight * value[i];
      }
    }
  }

  __device__ void raise_peak(float peak) {
    const float share = Partial{1, peak_}.rescaled(peak).sum;
    peak_ = peak;
    total_ *= share;
#pragma unroll
    for (float& sum : sums_) {
      sum *= share;
    }
  }

  // Combines a value over the lanes that have the same part of different keys.
  template <class Combine>
  __device__ static float across_keys(float value, Combine combine) {
#pragma unroll
    for (int distance = kLanesPerKey; distance < kWarpSize; distance *= 2) {
      value = combine(value, __shfl_xor_sync(kFullMask, value, distance));
    }
    return value;
  }

  // Leaves the warp's partial result in shared memory.
  __device__ void merge_lanes() {
    const auto add = [](float a, float b) { return a + b; };
    raise_peak(across_keys(peak_, [](float a, float b) { return fmaxf(a, b); }));
    float* const partial = scratch_.partials[warp_index()];
    store_pair(partial + kMostHeadDim, peak_, across_keys(total_, add));
#pragma unroll
    for (int i = 0; i < kWidth; i += 2) {
      store_pair(partial + own_column(i / kChunkWidth) + i % kChunkWidth,
                 across_keys(sums_[i], add), across_keys(sums_[i + 1], add));
    }
  }

  const Phase& phase_;
  const HeadTask& task_;
  Scratch& scratch_;
  Vector mask_;
  int first_term_;
  int position_;
  float scale_;
  Fetch<Element, ElementLoad, kPasses> terms_;
  Part query_;
  Part sums_{};
  float peak_ = -INFINITY, total_ = 0;
};

template <class Element>
__device__ void attend(const Phase& phase, Scratch& scratch, Ring& ring) {
  const HeadTask task(phase);
  if (!task.is_active()) return;
  const auto with_heads_of = [&]<class Cached>(Cached) {
    if (task.is_wide) {
      AttentionWorker<Element, Cached, kMostHeadDim>(phase, task, scratch).run(ring);
    } else {
      AttentionWorker<Element, Cached, kMostHeadDim / 2>(phase, task, scratch).run(ring);
    }
  };
  if (phase.attention.heads[kQueries].element_bytes() == sizeof(float))
    return with_heads_of(float{});
  with_heads_of(Element{});
}

}  // namespace tenon::cuda::mega
