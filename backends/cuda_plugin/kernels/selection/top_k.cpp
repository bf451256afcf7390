// Top-k: rounds of selection thin each row out, and a sort orders what is left.
#include "backends/cuda_plugin/kernels/selection/top_k.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// The sizes that the rounds go through.
class Rounds {
 public:
  explicit Rounds(const tenon_node& node)
      : k_(node.outputs[0].shape[node.outputs[0].rank - 1]),
        rows_(element_count(node.outputs[0]) / k_),
        length_(element_count(node.inputs[0]) / rows_) {}

  std::int64_t k() const { return k_; }
  std::int64_t segment_size() const { return std::max(kLeastSegment, kThinning * k_); }

  bool is_worth_a_round(std::int64_t length) const {
    return k_ <= kLargestK && length > std::max<std::int64_t>(kSortChunk, 2 * k_);
  }

  std::int64_t survivors_of(std::int64_t length) const {
    return length / segment_size() * k_ + std::min(length % segment_size(), k_);
  }

  // The workspace holds two lists of survivors, which the rounds write in turn, and then the
  // sort's.
  std::int64_t list_bytes() const {
    if (!is_worth_a_round(length_)) return 0;
    return round_up(rows_ * survivors_of(length_) * sizeof(std::int64_t), kChunkBytes);
  }

  std::int64_t workspace_bytes() const {
    std::int64_t length = length_;
    while (is_worth_a_round(length)) {
      length = survivors_of(length);
    }
    return 2 * list_bytes() + sort_workspace_bytes(rows_, length);
  }

 private:
  static constexpr std::int64_t kLeastSegment = 4096;
  static constexpr std::int64_t kThinning = 6;
  // A segment has one block, so past this a sort by the whole GPU is faster.
  static constexpr std::int64_t kLargestK = 1 << 14;

  std::int64_t k_;
  std::int64_t rows_;
  std::int64_t length_;
};

}  // namespace

bool query_top_k(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  needs.workspace_bytes = Rounds(node).workspace_bytes();
  return true;
}

void emit_top_k(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const Rounds rounds(node);
  const tenon_operand& values = node.outputs[0];
  const tenon_operand& positions = node.outputs[1];
  SortRows rows =
      sort_rows_of(node.inputs[0], values, positions, node.params.top_k->descending != 0);
  char* const workspace = static_cast<char*>(node.workspace);
  auto* next = reinterpret_cast<std::int64_t*>(workspace);
  auto* spare = reinterpret_cast<std::int64_t*>(workspace + rounds.list_bytes());
  for (; rounds.is_worth_a_round(rows.length); std::swap(next, spare)) {
    const SelectParams params{
        .rows = rows,
        .k = static_cast<int>(rounds.k()),
        .segment_size = static_cast<int>(rounds.segment_size()),
        .segments = FastDivmod<std::int64_t>(divide_up(rows.length, rounds.segment_size())),
        .survivors = next,
        .survivors_per_row = rounds.survivors_of(rows.length)};
    const int cache_bytes = std::min(params.segment_size, kMostCachedKeys) * sizeof(std::uint64_t);
    commands.add(
        {select_kernel(), rows.starts.count * params.segments.value, kSelectThreads, cache_bytes},
        params);
    rows.candidates = next;
    rows.length = params.survivors_per_row;
  }
  add_sort(rows, values, positions, workspace + 2 * rounds.list_bytes(), commands);
}

}  // namespace tenon::cuda
