// What a matmul and a convolution both want of their operands.
#pragma once

#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

enum PackedFormat : std::uint64_t {
  kPackedColumns = 1,    // [batch..., K, N], with each column contiguous and aligned.
  kPackedFilters = 2,    // [O, C, window...] in the order O, window..., C, with C padded by zeros.
  kPackedRowPairs = 3,   // In the lowest 16 bits; the whole format is a RowPairs.
  kPackedTaps,           // Depthwise filters: see convolution/depthwise.hpp.
  kPackedBands,          // In the lowest 16 bits, below the groups: see convolution/narrow.hpp.
  kFirstQuantizedFormat  // It and the rest are in quantized/packing.hpp.
};

inline constexpr int kFormatKindBits = 16;

// A dense layout for the operand in which `dimension` is innermost, padded to whole chunks.
struct AlignedLayout {
  AlignedLayout(const tenon_operand& operand, int dimension, int repeating_dimensions = 0);

  void wish(tenon_operand_needs& needs) const;

  View view;
  std::int64_t bytes;
};

void want_packed(const tenon_operand& operand, tenon_operand_needs& needs, PackedFormat format);

// The operand with the strides that its data really has.
View unpacked(const tenon_operand& operand);

// The distance between the pixels of [N, C, space...], if it is the same throughout.
std::optional<std::int64_t> pixel_pitch(const tenon_operand& operand);

// Asks for a layout in which the pixels are the rows of a matrix.
void want_pixel_rows(const tenon_operand& operand, tenon_operand_needs& needs);

// Asks for [N, C, space...] with its channels last, and each pixel aligned to a chunk.
void want_aligned_pixels(const tenon_operand& x, tenon_operand_needs& needs);

// The epilogue of a convolution whose pixels are rows. Its quads start at each multiple of
// `channels`, as well as at each fourth channel from there.
GemmOutput convolution_output(const tenon_node& node, std::int64_t channels);

// Appends the zeroing of some memory.
void add_clear(void* data, std::int64_t bytes, CommandList& commands);

// Whether y and the residual have the type of the 16-bit factors, and rows of aligned octets.
bool has_whole_octets(const GemmParams& gemm);

// Whether the epilogue is supported. Unless the factors are float64, it asks for any float64 bias,
// residual or output as float32.
bool query_epilogue(const tenon_node& node, const tenon_epilogue& epilogue, tenon_needs& needs);

}  // namespace tenon::cuda
