// The packed forms of quantised weights. None depends on the sizes of the activations.
#pragma once

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {

enum QuantizedFormat : std::uint64_t {
  // An 8-bit matrix or filter as int8, followed by the int32 sum of each column. uint8 weights are
  // made 128 smaller.
  kIntegerColumns = kFirstQuantizedFormat,  // [column, tap, channel], with whole chunks to a tap.
  kIntegerTaps,                             // [tap, column], for a depthwise filter.

  // Block codes as [strip, step, lane], each lane having its 8 codes of one A fragment of mma.
  kCodesOf4Bits,
  kCodesOf8Bits,
  // Scales or zeros in their own type, as [strip, block, column % 8, column / 8].
  kBlockValues
};

// The kernels count rows, columns and bytes of a row in 32 bits.
inline constexpr std::int64_t kLongestQuantizedSide = std::int64_t{1} << 28;

inline constexpr int kUnsignedOffset = 128;  // What packing takes from a uint8 weight.

struct IntegerLayout {
  IntegerLayout(const tenon_operand& b, std::uint64_t format);

  std::int64_t bytes() const { return sums_offset + columns * sizeof(std::int32_t); }

  std::int64_t columns, taps, channels, padded_channels;
  std::int64_t column_pitch, tap_pitch, sums_offset;  // In bytes.
};

// Block weights are cut into the A operands of mma: a strip of columns by a step along K. Lane l
// has columns l / 4 and l / 4 + 8 of the strip, and the four neighbouring k from 4 (l % 4) on. That
// is not mma's own order of k, but the activations are taken in the same.
inline constexpr int kStripColumns = 16;
inline constexpr int kStepDepth = 16;

// Packed codes and values have room for whole tiles, and codes for a few more steps. Kernels may
// read that rubbish, which spares them tests, but it never reaches a result.
inline constexpr int kWidestBlockTile = 64;
inline constexpr int kSlabSteps = 4;

// A lane's codes make the four registers of an A fragment. Register r has column 8 (r % 2), and
// k from 2 (r / 2) on. Its two codes lie 16 bits apart, so that one mask takes both.
struct CodePlace {
  int word, shift;
};

TENON_HOST_DEVICE constexpr CodePlace place_of_register(int r, int bits) {
  return {r * bits / 16, r * bits % 16};
}

TENON_HOST_DEVICE constexpr int words_per_lane(int bits) {
  return bits / 4;
}

TENON_HOST_DEVICE constexpr int step_bytes(int bits) {
  return kStripColumns * kStepDepth * bits / 8;
}

void want_quantized_format(const tenon_operand& operand, tenon_operand_needs& needs,
                           QuantizedFormat format);

// Emits a pack node that has one of these formats.
void add_quantized_pack(const tenon_node& node, CommandList& commands);

// The kernels.

struct PackIntegersParams {
  IntegerLayout layout;
  const std::uint8_t* source;
  std::int64_t column_stride, channel_stride, down_stride, across_stride;
  int window_width;
  bool is_signed;
  char* target;
};

// For codes and for block values.
struct PackBlocksParams {
  const char* source;
  std::int64_t strides[3];  // In bytes.
  std::int64_t columns;
  std::int64_t length;  // The steps, or the blocks, of a strip.
  std::int64_t block_bytes;
  int bits;  // Of a code, or of a value.
  char* target;
};

Kernel pack_integers_kernel();  // A warp for each column.
Kernel pack_codes_kernel();     // A warp for each step of each strip.
Kernel pack_block_values_kernel();

}  // namespace tenon::cuda
