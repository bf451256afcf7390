// Packing a weight of 16-bit floats, for the products that multiply them as they are.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {

// Writes panels of kWidth columns, the last one padded with zeros. In a panel, kDepthGroup steps of
// each column's depth are neighbours.
template <int kWidth, int kDepthGroup>
class Pack16Bits {
 public:
  explicit Pack16Bits(const tenon_node& node)
      : weight_{data_of<const std::uint16_t>(node.inputs[0]), stride_from_end(node.inputs[0], -2),
                stride_from_end(node.inputs[0], -1)},
        depth_(size_from_end(node.inputs[0], -2)),
        columns_(size_from_end(node.inputs[0], -1)),
        panels_(data_of<std::uint16_t>(node.outputs[0])) {}

  void run() const {
    const auto fill = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t panel = begin; panel < end; ++panel) {
        fill_panel(panel * kWidth);
      }
    };
    parallel_ranges(ceil_div(columns_, kWidth), depth_ * kWidth, fill);
  }

 private:
  void fill_panel(std::int64_t first) const {
    std::uint16_t* to = panels_ + first * depth_;
    for (std::int64_t k = 0; k < depth_; k += kDepthGroup) {
      for (std::int64_t column = first; column < first + kWidth; ++column) {
        for (int i = 0; i < kDepthGroup; ++i) {
          *to++ = column < columns_ ? *weight_.at(k + i, column) : 0;
        }
      }
    }
  }

  Matrix<const std::uint16_t> weight_;
  std::int64_t depth_;
  std::int64_t columns_;
  std::uint16_t* panels_;
};

// Asks for the weight in such panels, of `width` columns.
inline void want_16_bit_panels(const tenon_operand& weight, tenon_operand_needs& needs,
                               Packing packing, int width) {
  needs.packed_format = PackedFormat{packing}.encode();
  needs.packed_bytes = size_from_end(weight, -2) * sizeof(std::uint16_t) *
                       round_up(size_from_end(weight, -1), width);
}

}  // namespace tenon::cpu
