// Fused attention with an online softmax, as in FlashAttention: no matrix of scores is stored.
//
// A task takes some queries of one head through the keys, a block at a time. Each query keeps the
// largest score so far and the sum of its weights, and rescales its output when the largest grows.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kQueryBlock = 32 * kStripRows;
constexpr std::int64_t kKeyBlock = 256;

// An operand of rank 4, as a matrix for each head.
template <class T>
class Heads {
 public:
  explicit Heads(const tenon_operand& operand)
      : first_{data_of<T>(operand), stride_from_end(operand, -2), stride_from_end(operand, -1)},
        batch_stride_(stride_from_end(operand, -4)),
        head_stride_(stride_from_end(operand, -3)) {}

  Matrix<T> at(std::int64_t batch, std::int64_t head) const {
    Matrix<T> matrix = first_;
    matrix.data += batch * batch_stride_ + head * head_stride_;
    return matrix;
  }

 private:
  Matrix<T> first_;
  std::int64_t batch_stride_;
  std::int64_t head_stride_;
};

template <class T>
class Attention {
 public:
  explicit Attention(const tenon_node& node)
      : q_(node.inputs[0]),
        k_(node.inputs[1]),
        v_(node.inputs[2]),
        mask_(node.inputs[3]),
        y_(node.outputs[0]),
        key_counts_(data_of<const std::int64_t>(node.inputs[backend::kKeyCounts])),
        key_counts_stride_(stride_from_end(node.inputs[backend::kKeyCounts], -1)),
        params_(*node.params.attention),
        batch_(node.inputs[0].shape[0]),
        heads_(node.inputs[0].shape[1]),
        heads_per_key_(heads_ / node.inputs[1].shape[1]),
        queries_(node.inputs[0].shape[2]),
        keys_(node.inputs[1].shape[2]),
        key_width_(node.inputs[1].shape[3]),
        value_width_(node.inputs[2].shape[3]),
        packs_(queries_ > 1 || stride_from_end(node.inputs[1], -1) != 1 ||
               stride_from_end(node.inputs[2], -1) != 1),
        scratch_(key_panels_size() + Panels<T>::size(std::min(keys_, kKeyBlock), value_width_),
                 most_tasks()),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    const std::int64_t heads = batch_ * heads_;
    const std::int64_t threads = std::min(thread_count(), scratch_.lanes());
    const Split blocks(queries_,
                       std::max(ceil_div(queries_, kQueryBlock), ceil_div(2 * threads - 1, heads)),
                       kStripRows);
    parallel_for(heads * blocks.parts(), scratch_.lanes(), [&](std::int64_t task, int lane) {
      const std::int64_t head = task / blocks.parts();
      const std::int64_t block = task % blocks.parts();
      attend(head_at(head / heads_, head % heads_), blocks.begin(block), blocks.size(block),
             scratch_.of(lane, workspace_));
    });
  }

 private:
  static constexpr T kMinusInfinity = -std::numeric_limits<T>::infinity();

  struct Head {
    Matrix<const T> q;
    Matrix<const T> k;
    Matrix<const T> v;
    Matrix<const T> mask;
    Matrix<T> y;
    std::int64_t keys;
    std::int64_t diagonal;  // The last key that query 0 sees under a causal mask.
  };

  struct Running {
    T peak = kMinusInfinity;
    T sum = 0;
  };

  struct KeyBlock {
    std::int64_t first;
    std::int64_t count;
    T* keys;  // Panels, as are the values.
    T* values;
  };

  std::int64_t key_panels_size() const {
    return whole_lines<T>(Panels<T>::size(key_width_, std::min(keys_, kKeyBlock)));
  }

  std::int64_t most_tasks() const {
    const std::int64_t rows = batch_ * heads_ * round_up(queries_, kStripRows);
    return ceil_div(rows * keys_ * (key_width_ + value_width_), 8 * kTaskCost);
  }

  Head head_at(std::int64_t batch, std::int64_t head) const {
    const bool is_counted = key_counts_ != nullptr;
    const std::int64_t keys =
        is_counted ? backend::clamp_key_count(key_counts_[batch * key_counts_stride_], keys_)
                   : keys_;
    return {q_.at(batch, head),
            k_.at(batch, head / heads_per_key_),
            v_.at(batch, head / heads_per_key_),
            mask_.at(batch, head),
            y_.at(batch, head),
            keys,
            is_counted ? keys - queries_ : 0};
  }

  std::int64_t keys_seen_by(const Head& head, std::int64_t query) const {
    return params_.causal != 0 ? std::min(head.keys, head.diagonal + query + 1) : head.keys;
  }

  void attend(const Head& head, std::int64_t first_query, std::int64_t count, T* scratch) const {
    Running running[kQueryBlock];
    const Split strips = Split::at_most(count, kStripRows);
    const std::int64_t keys = keys_seen_by(head, first_query + count - 1);
    for (std::int64_t first = 0; first < keys; first += kKeyBlock) {
      const KeyBlock block{first, std::min(kKeyBlock, keys - first), scratch,
                           scratch + key_panels_size()};
      if (packs_) {
        Panels<T>(block.keys, key_width_, block.count).fill(head.k.from(first, 0).transposed());
        Panels<T>(block.values, block.count, value_width_).fill(head.v.from(first, 0));
      }
      for (std::int64_t s = 0; s < strips.parts(); ++s) {
        const std::int64_t row = strips.begin(s);
        if (packs_) {
          attend_strip(head, block, first_query + row, strips.size(s), running + row);
        } else {
          attend_single(head, block, running[0]);
        }
      }
    }
    for (std::int64_t row = 0; row < count; ++row) {
      finish(head.y.at(first_query + row, 0), running[row].sum);
    }
  }

  void attend_strip(const Head& head, const KeyBlock& block, std::int64_t query, int rows,
                    Running* running) const {
    const std::int64_t seen =
        std::min(block.count, keys_seen_by(head, query + rows - 1) - block.first);
    if (seen <= 0) return;
    alignas(kCacheLine) T scores[kStripRows * kKeyBlock];
    // Whole panels only, since their width is part of their layout.
    const std::int64_t columns = std::min(block.count, round_up(seen, routines<T>().panel_width));
    multiply(head.q.from(query, 0), rows, key_width_, block.keys, key_width_, columns,
             {scores, kKeyBlock});
    weigh(head, block.first, query, rows, scores, seen, running);
    T* y = head.y.at(query, 0);
    multiply({scores, kKeyBlock, 1}, rows, seen, block.values, block.count, value_width_,
             {y, head.y.row_stride, nullptr, block.first > 0 ? y : nullptr, head.y.row_stride});
  }

  // For one query, packing would cost more than the products.
  void attend_single(const Head& head, const KeyBlock& block, Running& running) const {
    const Routines<T>& vector = routines<T>();
    alignas(kCacheLine) T scores[kKeyBlock];
    vector.dot_rows({head.q.data, head.k.at(block.first, 0), head.k.row_stride, key_width_,
                     block.count, scores});
    weigh(head, block.first, 0, 1, scores, block.count, &running);
    T* blended = block.first > 0 ? block.values : head.y.data;
    vector.blend_rows(
        {scores, head.v.at(block.first, 0), head.v.row_stride, block.count, value_width_, blended});
    if (block.first > 0) vector.scale_row(head.y.data, 1, blended, value_width_);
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
      return std::clamp<std::int64_t>(keys_seen_by(head, query + row) - first_key, 0, count);
    };
    T peaks[kStripRows];
    for (int row = 0; row < rows; ++row) {
      const T* mask = head.mask.data != nullptr ? head.mask.at(query + row, first_key) : nullptr;
      peaks[row] = vector.scale_row(scores + row * kKeyBlock, params_.scale, mask, seen(row));
    }
    for (int row = 0; row < rows; ++row, scores += kKeyBlock) {
      auto& [peak, sum] = running[row];
      if (first_key > 0 && peaks[row] > peak) {
        const T correction = std::exp(peak - peaks[row]);
        sum *= correction;
        vector.scale_row(head.y.at(query + row, 0), correction, nullptr, value_width_);
      }
      peak = std::max(peak, peaks[row]);
      sum += vector.exponentiate(scores, scores, peak == kMinusInfinity ? 0 : peak, seen(row));
      std::fill(scores + seen(row), scores + count, T(0));
    }
  }

  void finish(T* y, T sum) const {
    if ((sum == 0 && params_.zero_rows != TENON_ZERO_NO_ROWS) ||
        (std::isnan(sum) && params_.zero_rows == TENON_ZERO_NAN_ROWS)) {
      std::fill_n(y, value_width_, T(0));
    } else if (sum == 0) {  // If it saw no key at all, y has not been written.
      std::fill_n(y, value_width_, std::numeric_limits<T>::quiet_NaN());
    } else {
      routines<T>().scale_row(y, 1 / sum, nullptr, value_width_);
    }
  }

  Heads<const T> q_;
  Heads<const T> k_;
  Heads<const T> v_;
  Heads<const T> mask_;
  Heads<T> y_;
  const std::int64_t* key_counts_;
  std::int64_t key_counts_stride_;
  tenon_attention_params params_;
  std::int64_t batch_;
  std::int64_t heads_;
  std::int64_t heads_per_key_;
  std::int64_t queries_;
  std::int64_t keys_;
  std::int64_t key_width_;
  std::int64_t value_width_;
  bool packs_;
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

}  // namespace

const Family kAttention = {accept_attention, by_float_type<Attention>};

}  // namespace tenon::cpu
