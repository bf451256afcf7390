// Fused attention with an online softmax, as in FlashAttention: no matrix of scores is stored.
//
// A task takes some queries of one head through the keys, a block at a time. Each query keeps the
// largest score so far and the sum of its weights, and rescales its output when the largest grows.
// It skips the last keys of a block where the mask provably leaves them no weight.
#include "backends/cpu/kernels/attention.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>

#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kQueryBlock = 32 * kStripRows;
constexpr std::int64_t kKeyBlock = 256;

// NaN if any element is.
template <class T>
T largest_magnitude(Matrix<const T> matrix, std::int64_t rows, std::int64_t columns) {
  using Bits = std::conditional_t<sizeof(T) == sizeof(std::int32_t), std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const Bits bits = std::bit_cast<Bits>(*matrix.at(row, column));
      largest = std::max(largest, bits & std::numeric_limits<Bits>::max());
    }
  }
  return std::bit_cast<T>(largest);
}

// The end of terms[0, end) without its last ones that are below the threshold, but at least
// `least`.
template <class T>
std::int64_t trim_below(const T* terms, std::int64_t least, std::int64_t end, T threshold) {
  constexpr int kRun = 32;  // Compared as vectors.
  for (; end - kRun >= least; end -= kRun) {
    int below = 0;
#pragma GCC unroll 1
    for (int i = 0; i < kRun; ++i) {
      below += terms[end - kRun + i] < threshold;
    }
    if (below < kRun) break;
  }
  while (end > least && terms[end - 1] < threshold) {
    --end;
  }
  return std::max(end, least);
}

template <class T>
class Attention {
 public:
  explicit Attention(const tenon_node& node)
      : given_(node),
        scratch_(key_panels_size() +
                     Panels<T>::size(std::min(given_.keys, kKeyBlock), given_.value_width),
                 most_tasks()),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    const std::int64_t heads = given_.batch * given_.heads;
    const std::int64_t threads = std::min(thread_count(), scratch_.lanes());
    const Split blocks(
        given_.queries,
        std::max(ceil_div(given_.queries, kQueryBlock), ceil_div(2 * threads - 1, heads)),
        kStripRows);
    parallel_for(heads * blocks.parts(), scratch_.lanes(), [&](std::int64_t task, int lane) {
      const std::int64_t head = task / blocks.parts();
      const std::int64_t block = task % blocks.parts();
      attend(head_at(head / given_.heads, head % given_.heads), blocks.begin(block),
             blocks.size(block), scratch_.of(lane, workspace_));
    });
  }

 private:
  struct Head {
    Matrix<const T> q;
    Matrix<const T> k;
    Matrix<const T> v;
    Matrix<const T> mask;
    Matrix<T> y;
    std::int64_t entry;  // Of the batch.
  };

  struct Running {
    T peak = kMinusInfinity<T>;
    T sum = 0;
  };

  struct KeyBlock {
    std::int64_t first;
    std::int64_t count;
    T* keys;  // Panels, as are the values.
    T* values;
    bool is_packed = false;
    std::optional<T> score_bound;  // Found only if the mask seems to hide keys.
  };

  // A strip of a task's queries.
  struct Queries {
    std::int64_t first;
    std::int64_t count;
    Running* running;
  };

  // A score this far below its row's peak has a weight of exactly zero.
  static constexpr T kUnderflow = std::numeric_limits<T>::max_exponent;

  std::int64_t key_panels_size() const {
    return whole_lines<T>(Panels<T>::size(given_.key_width, std::min(given_.keys, kKeyBlock)));
  }

  std::int64_t most_tasks() const {
    const std::int64_t rows = given_.batch * given_.heads * round_up(given_.queries, kStripRows);
    return ceil_div(rows * given_.keys * (given_.key_width + given_.value_width), 8 * kTaskCost);
  }

  Head head_at(std::int64_t batch, std::int64_t head) const {
    return {given_.q.at(batch, head),
            given_.k.at(batch, head / given_.heads_per_key),
            given_.v.at(batch, head / given_.heads_per_key),
            given_.mask.at(batch, head),
            given_.y.at(batch, head),
            batch};
  }

  void attend(const Head& head, std::int64_t first_query, std::int64_t count, T* scratch) const {
    Running running[kQueryBlock];
    const Split strips = Split::at_most(count, kStripRows);
    const std::int64_t keys = given_.keys_seen_by(head.entry, first_query + count - 1);
    for (std::int64_t first = 0; first < keys; first += kKeyBlock) {
      KeyBlock block{first, std::min(kKeyBlock, keys - first), scratch,
                     scratch + key_panels_size()};
      for (std::int64_t s = 0; s < strips.parts(); ++s) {
        const Queries strip{first_query + strips.begin(s), strips.size(s),
                            running + strips.begin(s)};
        std::int64_t seen = keys_seen_in(head, block, strip.first + strip.count - 1);
        if (seems_hidden(head, block, strip, seen)) {
          if (!block.score_bound) block.score_bound = bound_scores(head, block, first_query, count);
          seen = trim_hidden_keys(head, block, strip, seen);
        }
        if (seen == 0) continue;
        if (!block.is_packed) pack(head, block);
        attend_strip(head, block, strip, seen);
      }
    }
    for (std::int64_t row = 0; row < count; ++row) {
      given_.finish(head.y.at(first_query + row, 0), running[row].sum);
    }
  }

  void pack(const Head& head, KeyBlock& block) const {
    Panels<T>(block.keys, given_.key_width, block.count)
        .fill(head.k.from(block.first, 0).transposed());
    Panels<T>(block.values, block.count, given_.value_width).fill(head.v.from(block.first, 0));
    block.is_packed = true;
  }

  // How many of the block's keys a query sees, whatever the mask.
  std::int64_t keys_seen_in(const Head& head, const KeyBlock& block, std::int64_t query) const {
    return std::clamp<std::int64_t>(given_.keys_seen_by(head.entry, query) - block.first, 0,
                                    block.count);
  }

  // Whether the mask hides so many of the last keys from the strip's last query that skipping them
  // may pay for the test.
  static bool seems_hidden(const Head& head, const KeyBlock& block, const Queries& strip,
                           std::int64_t seen) {
    if (head.mask.data == nullptr || seen == 0) return false;
    const T* terms = head.mask.at(strip.first + strip.count - 1, block.first);
    return terms[seen - 1] < -kUnderflow && terms[seen - 1 - seen / 8] < -kUnderflow;
  }

  // No score of these queries and keys has a larger magnitude. It is not finite if any value is
  // not, since that would spoil a sum even with a weight of zero.
  T bound_scores(const Head& head, const KeyBlock& block, std::int64_t first_query,
                 std::int64_t count) const {
    const T query = largest_magnitude(head.q.from(first_query, 0), count, given_.key_width);
    const T key = largest_magnitude(head.k.from(block.first, 0), block.count, given_.key_width);
    const T value = largest_magnitude(head.v.from(block.first, 0), block.count, given_.value_width);
    if (!std::isfinite(value)) return value;
    return query * key * given_.key_width * std::abs(static_cast<T>(given_.params.scale));
  }

  // Leaves out of the first `seen` keys the last ones that have no weight for any query. The very
  // first key stays, since its products are what starts the outputs.
  std::int64_t trim_hidden_keys(const Head& head, const KeyBlock& block, const Queries& strip,
                                std::int64_t seen) const {
    const T bound = *block.score_bound;
    if (!std::isfinite(bound)) return seen;
    std::int64_t needed = block.first == 0 ? 1 : 0;
    for (std::int64_t row = strip.count - 1; row >= 0; --row) {
      const T* terms = head.mask.at(strip.first + row, block.first);
      const T least_peak = std::max(strip.running[row].peak, terms[0] - bound);
      const T threshold =
          std::max(least_peak - bound - kUnderflow, std::numeric_limits<T>::lowest());
      needed = trim_below(terms, needed, keys_seen_in(head, block, strip.first + row), threshold);
    }
    return needed;
  }

  void attend_strip(const Head& head, const KeyBlock& block, const Queries& strip,
                    std::int64_t seen) const {
    const auto [query, count, running] = strip;
    const int rows = static_cast<int>(count);
    alignas(kCacheLine) T scores[kStripRows * kKeyBlock];
    // Whole panels only, since their width is part of their layout.
    const std::int64_t columns = std::min(block.count, round_up(seen, routines<T>().panel_width));
    multiply(head.q.from(query, 0), rows, given_.key_width, block.keys, given_.key_width, columns,
             {scores, kKeyBlock});
    weigh(head, block.first, query, rows, scores, seen, running);
    T* y = head.y.at(query, 0);
    multiply({scores, kKeyBlock, 1}, rows, seen, block.values, block.count, given_.value_width,
             {y, head.y.row_stride, nullptr, block.first > 0 ? y : nullptr, head.y.row_stride});
  }

  static void multiply(Matrix<const T> left, int rows, std::int64_t depth, const T* panels,
                       std::int64_t panel_depth, std::int64_t columns, const Destination<T>& to) {
    const Segment whole{0, depth};
    Strip<T> strip{.row_count = rows,
                   .segments = &whole,
                   .segment_count = 1,
                   .panels = panels,
                   .panel_depth = panel_depth,
                   .columns = columns,
                   .destination = to};
    for (int row = 0; row < rows; ++row) {
      strip.rows[row] = left.at(row, 0);
    }
    routines<T>().multiply_strip(strip);
  }

  // One step of the online softmax, which turns rows of scores into weights. Each pass takes all
  // the rows, so that the processor can overlap their independent work.
  void weigh(const Head& head, std::int64_t first_key, std::int64_t query, int rows, T* scores,
             std::int64_t count, Running* running) const {
    const Routines<T>& vector = routines<T>();
    const auto seen = [&](int row) {
      return std::clamp<std::int64_t>(given_.keys_seen_by(head.entry, query + row) - first_key, 0,
                                      count);
    };
    T peaks[kStripRows];
    for (int row = 0; row < rows; ++row) {
      const T* mask = head.mask.data != nullptr ? head.mask.at(query + row, first_key) : nullptr;
      peaks[row] = vector.scale_row(scores + row * kKeyBlock, given_.params.scale, mask, seen(row));
    }
    for (int row = 0; row < rows; ++row, scores += kKeyBlock) {
      auto& [peak, sum] = running[row];
      if (first_key > 0 && peaks[row] > peak) {
        const T correction = std::exp(peak - peaks[row]);
        sum *= correction;
        vector.scale_row(head.y.at(query + row, 0), correction, nullptr, given_.value_width);
      }
      peak = std::max(peak, peaks[row]);
      sum += vector.exponentiate(scores, scores, peak == kMinusInfinity<T> ? 0 : peak, seen(row));
      std::fill(scores + seen(row), scores + count, T(0));
    }
  }

  AttentionOperands<T> given_;
  Scratch<T> scratch_;
  void* workspace_;
};

// A dense copy that still repeats along the dimensions that the operand does.
void want_dense_rows_once(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (!backend::is_present(operand) || backend::has_unit_inner_stride(operand)) return;
  std::int64_t stride = 1;
  for (int d = operand.rank - 1; d >= 0; --d) {
    if (operand.strides[d] == 0 && d != operand.rank - 1) continue;
    needs.strides[d] = stride;
    stride *= operand.shape[d];
  }
}

bool accept_attention(const tenon_node& node, tenon_needs& needs) {
  want_one_number_type(node, needs);
  backend::want_dtype(node.inputs[backend::kKeyCounts], needs.inputs[backend::kKeyCounts],
                      TENON_INT64);
  backend::want_unit_inner_stride(node.inputs[0], needs.inputs[0]);
  want_dense_rows_once(node.inputs[3], needs.inputs[3]);
  backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
  return node.params.attention->zero_rows <= TENON_ZERO_NAN_ROWS;
}

// For one query, packing would cost more than the products.
const Kernel& choose_attention(const tenon_node& node) {
  const bool decodes = node.inputs[backend::kQuery].shape[2] == 1 &&
                       backend::has_unit_inner_stride(node.inputs[backend::kKey]) &&
                       backend::has_unit_inner_stride(node.inputs[backend::kValue]);
  return decodes ? decode_attention_kernel(node) : by_float_type<Attention>(node);
}

}  // namespace

const Family kAttention = {accept_attention, choose_attention};

}  // namespace tenon::cpu
