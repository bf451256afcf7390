#include "backends/cuda_plugin/kernels/quantized/packing.hpp"

namespace tenon::cuda {
namespace {

bool is_matrix(const tenon_operand& b) {
  return b.rank == 2;
}

PackBlocksParams describe_blocks(const tenon_operand& x, std::uint64_t format) {
  const int size = size_of(x.dtype);
  PackBlocksParams params{.source = static_cast<const char*>(x.data),
                          .strides = {x.strides[0] * size, x.strides[1] * size},
                          .columns = x.shape[0],
                          .length = x.shape[1],
                          .bits = 8 * size};
  if (format == kBlockValues) return params;
  params.strides[2] = x.strides[2];
  params.block_bytes = x.shape[2];
  params.bits = format == kCodesOf4Bits ? 4 : 8;
  params.length *= params.block_bytes * 8 / params.bits / kStepDepth;
  return params;
}

std::int64_t packed_bytes(const tenon_operand& x, QuantizedFormat format) {
  if (format == kIntegerColumns || format == kIntegerTaps) return IntegerLayout(x, format).bytes();
  const std::int64_t column_bytes = element_count(x, 1, x.rank) * size_of(x.dtype);
  return round_up(x.shape[0], kWidestBlockTile) * column_bytes + kSlabSteps * step_bytes(8);
}

void add_integer_pack(const tenon_operand& b, std::uint64_t format, char* target,
                      CommandList& commands) {
  PackIntegersParams params{.layout = {b, format},
                            .source = static_cast<const std::uint8_t*>(b.data),
                            .column_stride = b.strides[is_matrix(b) ? 1 : 0],
                            .channel_stride = b.strides[is_matrix(b) ? 0 : 1],
                            .window_width = 1,
                            .is_signed = b.dtype == TENON_INT8,
                            .target = target};
  if (!is_matrix(b)) {
    params.down_stride = b.strides[2];
    params.across_stride = b.strides[3];
    params.window_width = static_cast<int>(b.shape[3]);
  }
  const std::int64_t blocks = divide_up(params.layout.columns * kWarpSize, kBlockSize);
  commands.add({pack_integers_kernel(), blocks, kBlockSize}, params);
}

}  // namespace

IntegerLayout::IntegerLayout(const tenon_operand& b, std::uint64_t format)
    : columns(b.shape[is_matrix(b) ? 1 : 0]),
      taps(element_count(b, 2, b.rank)),
      channels(b.shape[is_matrix(b) ? 0 : 1]) {
  if (format == kIntegerTaps) {
    padded_channels = column_pitch = 1;
    tap_pitch = round_up(columns, kQuad);
    sums_offset = taps * tap_pitch;
  } else {
    padded_channels = tap_pitch = round_up(channels, kChunkBytes);
    column_pitch = taps * tap_pitch;
    sums_offset = columns * column_pitch;
  }
}

void want_quantized_format(const tenon_operand& operand, tenon_operand_needs& needs,
                           QuantizedFormat format) {
  if (!is_present(operand)) return;
  needs.packed_format = format;
  needs.packed_bytes = packed_bytes(operand, format);
}

void add_quantized_pack(const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const std::uint64_t format = node.params.pack->format;
  char* const target = static_cast<char*>(node.outputs[0].data);
  if (format == kIntegerColumns || format == kIntegerTaps) {
    return add_integer_pack(x, format, target, commands);
  }
  PackBlocksParams params = describe_blocks(x, format);
  params.target = target;
  const bool has_codes = format != kBlockValues;
  const std::int64_t threads = divide_up(params.columns, kStripColumns) * params.length *
                               (has_codes ? kWarpSize : kStripColumns);
  commands.add({has_codes ? pack_codes_kernel() : pack_block_values_kernel(),
                divide_up(threads, kBlockSize), kBlockSize},
               params);
}

}  // namespace tenon::cuda
