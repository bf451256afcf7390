// An attention node as its two kernels see it: one for blocks of queries, and one for a single
// query.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

template <class T>
inline constexpr T kMinusInfinity = -std::numeric_limits<T>::infinity();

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
struct AttentionOperands {
  explicit AttentionOperands(const tenon_node& node)
      : q(node.inputs[backend::kQuery]),
        k(node.inputs[backend::kKey]),
        v(node.inputs[backend::kValue]),
        mask(node.inputs[backend::kMask]),
        y(node.outputs[0]),
        key_counts(data_of<const std::int64_t>(node.inputs[backend::kKeyCounts])),
        key_counts_stride(stride_from_end(node.inputs[backend::kKeyCounts], -1)),
        params(*node.params.attention),
        batch(node.inputs[backend::kQuery].shape[0]),
        heads(node.inputs[backend::kQuery].shape[1]),
        heads_per_key(heads / node.inputs[backend::kKey].shape[1]),
        queries(node.inputs[backend::kQuery].shape[2]),
        keys(node.inputs[backend::kKey].shape[2]),
        key_width(node.inputs[backend::kKey].shape[3]),
        value_width(node.inputs[backend::kValue].shape[3]) {}

  // How many leading keys a query of one entry of the batch sees. It reads the key counts, so it is
  // only for a kernel that is running.
  std::int64_t keys_seen_by(std::int64_t entry, std::int64_t query) const {
    if (key_counts == nullptr) return params.causal != 0 ? std::min(keys, query + 1) : keys;
    const std::int64_t count =
        backend::clamp_key_count(key_counts[entry * key_counts_stride], keys);
    return params.causal != 0 ? std::max<std::int64_t>(count - queries + query + 1, 0) : count;
  }

  // Divides a row of y by the total of its weights. If that is 0, the row may hold rubbish.
  void finish(T* row, T total) const {
    if ((total == 0 && params.zero_rows != TENON_ZERO_NO_ROWS) ||
        (std::isnan(total) && params.zero_rows == TENON_ZERO_NAN_ROWS)) {
      std::fill_n(row, value_width, T(0));
    } else if (total == 0) {
      std::fill_n(row, value_width, std::numeric_limits<T>::quiet_NaN());
    } else {
      routines<T>().scale_row(row, 1 / total, nullptr, value_width);
    }
  }

  Heads<const T> q, k, v, mask;
  Heads<T> y;
  const std::int64_t* key_counts;  // Or null.
  std::int64_t key_counts_stride;
  tenon_attention_params params;
  std::int64_t batch, heads, heads_per_key;
  std::int64_t queries, keys;
  std::int64_t key_width, value_width;
};

// For one query, and keys and values whose rows have unit stride.
const Kernel& decode_attention_kernel(const tenon_node& node);

}  // namespace tenon::cpu
