// Sorting and top-k, one row to a thread.
//
// A row's elements become entries whose keys rise in the wanted order. For a small k, entries
// gather in a buffer that is cut back to its best k whenever it fills. The last of those is then
// the bar for later elements, and most blocks of them fail it together.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <utility>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

struct SortEntry {
  // Breaking ties by position makes any sort of entries stable.
  bool operator<(const SortEntry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }

  std::uint64_t key;
  std::int64_t position;
};

// Bits that order as the value does, with NaN above everything and the two zeros equal.
template <class T>
auto ascending_key(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Bits>(value);
  if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? bits ^ kSign : bits;
  } else {
    if (backend::is_nan(value)) return ~Bits{0};
    if (value == 0) return kSign;
    // Without a branch, since signs are as good as random.
    return bits ^ (-(bits / kSign) | kSign);
  }
}

// A stable radix sort, from the lowest byte of the keys up. It skips the bytes that all keys share,
// and returns whichever of the two arrays holds the result.
SortEntry* radix_sort(SortEntry* entries, SortEntry* spare, std::int64_t count) {
  constexpr int kDigitBits = 8;
  constexpr int kDigits = 1 << kDigitBits;
  std::uint64_t varying = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    varying |= entries[i].key ^ entries[0].key;
  }
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    if ((varying >> shift) % kDigits == 0) continue;
    std::array<std::int64_t, kDigits> starts{};
    for (std::int64_t i = 0; i < count; ++i) {
      ++starts[(entries[i].key >> shift) % kDigits];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::int64_t{0});
    for (std::int64_t i = 0; i < count; ++i) {
      spare[starts[(entries[i].key >> shift) % kDigits]++] = entries[i];
    }
    std::swap(entries, spare);
  }
  return entries;
}

template <class T>
class Sort {
 public:
  explicit Sort(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        values_(data_of<T>(node.outputs[0])),
        positions_(data_of<std::int64_t>(node.outputs[1])),
        descending_((node.kind == TENON_NODE_SORT ? node.params.sort->descending
                                                  : node.params.top_k->descending) != 0),
        length_(size_from_end(node.inputs[0], -1)),
        kept_(size_from_end(node.outputs[0], -1)),
        steps_{stride_from_end(node.inputs[0], -1), stride_from_end(node.outputs[0], -1),
               stride_from_end(node.outputs[1], -1)},
        rows_(backend::merge_dimensions({node.inputs, node.outputs, node.outputs + 1}, 0,
                                        node.inputs->rank - 1)),
        tasks_(rows_.count, rows_.count * (length_ + kept_ * kCost) / kTaskCost),
        scratch_(selects() ? capacity() + kBlock : 2 * length_, tasks_.parts()),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    parallel_for(tasks_.parts(), scratch_.lanes(), [this](std::int64_t task, int lane) {
      for_each_position(rows_, tasks_.begin(task), tasks_.end(task),
                        [&](const Offsets<3>& at) { run_row(at, scratch_.of(lane, workspace_)); });
    });
  }

 private:
  enum { kX, kValues, kPositions };
  static constexpr std::int64_t kCost = 64;  // For each element that is sorted.
  static constexpr std::int64_t kBlock = 32;

  // Past this share of a row, a radix sort of all of it is faster.
  bool selects() const { return kept_ <= length_ / 16; }
  std::int64_t capacity() const { return 2 * kept_; }

  SortEntry entry_at(const T* x, std::int64_t position) const {
    const auto key = ascending_key(x[position * steps_[kX]]);
    return {descending_ ? ~key : key, position};
  }

  void run_row(const Offsets<3>& at, SortEntry* buffer) const {
    const T* const x = x_ + at[kX];
    const SortEntry* const best = selects() ? select_best(x, buffer) : sort_all(x, buffer);
    for (std::int64_t i = 0; i < kept_; ++i) {
      values_[at[kValues] + i * steps_[kValues]] = x[best[i].position * steps_[kX]];
      positions_[at[kPositions] + i * steps_[kPositions]] = best[i].position;
    }
  }

  const SortEntry* sort_all(const T* x, SortEntry* entries) const {
    constexpr std::int64_t kShortestRadixSort = 16 * sizeof(T);
    for (std::int64_t i = 0; i < length_; ++i) {
      entries[i] = entry_at(x, i);
    }
    if (length_ >= kShortestRadixSort) return radix_sort(entries, entries + length_, length_);
    std::sort(entries, entries + length_);
    return entries;
  }

  const SortEntry* select_best(const T* x, SortEntry* entries) const {
    SortEntry* end = entries;
    for (std::int64_t i = 0; i < kept_; ++i) {
      *end++ = entry_at(x, i);
    }
    SortEntry bar = *std::max_element(entries, end);
    for (std::int64_t first = kept_; first < length_; first += kBlock) {
      const std::int64_t last = std::min(first + kBlock, length_);
      const bool is_dense = steps_[kX] == 1 && last - first == kBlock;
      if (is_dense && !may_beat(x + first, x[bar.position])) continue;
      for (std::int64_t i = first; i < last; ++i) {
        *end = entry_at(x, i);
        end += end->key < bar.key;
      }
      if (end - entries < capacity()) continue;
      std::nth_element(entries, entries + kept_ - 1, end);
      end = entries + kept_;
      bar = end[-1];
    }
    std::nth_element(entries, entries + kept_, end);
    std::sort(entries, entries + kept_);
    return entries;
  }

  // False only if no element of the block beats the bar. The compiler vectorises these loops.
  bool may_beat(const T* block, T bar) const {
    int losers = 0;
    if (descending_) {
      for (int i = 0; i < kBlock; ++i) {
        losers += block[i] <= bar;
      }
    } else {
      for (int i = 0; i < kBlock; ++i) {
        losers += block[i] >= bar;
      }
    }
    return losers < kBlock;
  }

  const T* x_;
  T* values_;
  std::int64_t* positions_;
  bool descending_;
  std::int64_t length_;
  std::int64_t kept_;
  Offsets<3> steps_;
  Dimensions<3> rows_;
  Split tasks_;
  Scratch<SortEntry> scratch_;
  void* workspace_;
};

bool accept_sort(const tenon_node& node, tenon_needs& needs) {
  want_one_number_type(node, needs);
  return true;
}

}  // namespace

const Family kSort = {accept_sort, by_number_type<Sort>};

}  // namespace tenon::cpu
