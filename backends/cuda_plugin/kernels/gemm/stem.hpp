// A stem is a network's first convolution: here, one over at most four 16-bit channels, such as
// colours, with an even vertical stride. Its taps would fill little of a chunk each, so both
// factors are packed with their rows in pairs: chunk [image, pair, x] holds four channels of each
// row. A window's taps in one pair of rows are then a run of whole k-tiles.
//
// Padding the window to those runs adds taps whose weights are zero, and zero times an infinity or
// a NaN is NaN. So packing flags where it met one, and the rows of outputs near a flag are computed
// again, directly.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kStemChannels = 4;

// The size of each packed image, and where the operand starts in it. The rest holds zeros.
struct RowPairs {
  std::uint16_t format_kind;
  std::uint8_t top, left;
  std::uint16_t pairs, width;
};

struct PairRowsParams {
  const std::uint16_t* x;
  void* packed;
  std::int64_t chunks;
  FastDivmod<int> pairs, packed_width;
  int top, left;
  int channels, height, width;
  std::int64_t strides[4];
  std::uint16_t exponent_bits;  // All set in an element that is not finite.
};

// A thread makes one chunk. After the chunks comes a byte for each block of kBlockSize: its flag.
Kernel pair_rows_kernel();

struct RedoRowsParams {
  Elements x, weight;  // Both are packed as RowPairs.
  RowPairs x_layout, weight_layout;
  std::int64_t x_chunks;
  int window[2], stride[2];
  int rows, width, channels;  // The sizes of y, with the rows of all its images counted together.
  FastDivmod<int> height;
  GemmOutput output;
};

// A warp takes one row of outputs.
Kernel redo_rows_kernel();

class CommandList;

bool is_stem(const tenon_node& node);

// Asks for both factors to be packed.
void want_row_pairs(const tenon_node& node, tenon_needs& needs);

void add_pair_rows(const tenon_node& pack, CommandList& commands);

// Appends the kernel that repairs rows near a flag. It must follow the stem's GEMM, which has this
// output.
void add_redo_rows(const tenon_node& node, const GemmOutput& output, CommandList& commands);

// The packed x, as an image whose overlapping pixels are the runs of taps.
Im2colImage stem_image(const tenon_node& node);

}  // namespace tenon::cuda
