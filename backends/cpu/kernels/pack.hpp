// The forms that weights are packed into.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

namespace tenon::cpu {

enum class Packing : std::uint8_t {
  kMatrix = 1,  // Panels of the last two dimensions.
  kFilters,     // Panels for each group, whose depth runs over the window and then the channels.
  kDepthwise,   // A row of channels for each tap of the window.
  kWinograd2,   // Panels for each plane of the transformed window.
  kWinograd4,
  kPairs,          // Panels of bfloat16: see vector/bfloat.hpp.
  kIntegerPanels,  // These two hold 8-bit weights: see quantized/integer_weights.hpp.
  kIntegerTaps,
  kColumns,  // These two hold block-quantised weights: see quantized/block_weights.hpp.
  kNibbles,
  kHalfPanels,  // Panels of float16: see half/routines.hpp.
};

struct PackedFormat {
  Packing packing;
  std::int64_t groups = 1;
  bool flushes_subnormals = false;

  static PackedFormat decode(std::uint64_t bits) {
    return {static_cast<Packing>(bits), static_cast<std::int64_t>(bits >> kGroupsShift),
            (bits & kFlushBit) != 0};
  }
  std::uint64_t encode() const {
    return static_cast<std::uint64_t>(packing) | (flushes_subnormals ? kFlushBit : 0) |
           static_cast<std::uint64_t>(groups) << kGroupsShift;
  }

  static constexpr std::uint64_t kFlushBit = 1 << 8;
  static constexpr int kGroupsShift = 9;
};

// For a float32 or float64 operand.
void want_packed(const tenon_operand& operand, tenon_operand_needs& needs, PackedFormat format);

}  // namespace tenon::cpu
