// The packed form of block-quantised weights. Codes, scales and zeros keep their sizes, and each
// is turned so that the 16 columns of a panel lie side by side.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/quantized/routines.hpp"

namespace tenon::cpu {

// Of a block matmul.
struct BlockInput {
  enum { kA, kCodes, kBias, kResidual, kScales, kZeros, kLevels };
};

// States the packing and the layout of those operands.
void want_block_weights(const tenon_node& node, tenon_needs& needs);

class BlockWeights {
 public:
  explicit BlockWeights(const tenon_node& node);

  // The floats that panel() needs, for scales and zeros that have 16 bits.
  std::int64_t scratch_size() const { return scales_.scratch_size() + zeros_.scratch_size(); }

  // With the scales and zeros of [begin, end) of the depth, at least.
  BlockPanel panel(std::int64_t index, std::int64_t begin, std::int64_t end, float* scratch) const;

 private:
  // Scales or zeros.
  struct Parameters {
    explicit Parameters(const tenon_operand& operand);

    std::int64_t scratch_size() const { return dtype == TENON_FLOAT32 ? 0 : panel_size; }
    const float* floats(std::int64_t panel, std::int64_t begin, std::int64_t end,
                        float* scratch) const;

    void* data;
    tenon_dtype dtype;
    std::int64_t panel_size;  // Zero if there are none.
  };

  const std::uint32_t* codes_;
  std::int64_t panel_words_;
  Parameters scales_;
  Parameters zeros_;
  const float* levels_;
  int bits_;
  int block_size_;
};

}  // namespace tenon::cpu
