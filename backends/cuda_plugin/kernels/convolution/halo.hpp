// What the depthwise and the narrow convolution share. They do too little work for each input to
// fetch it once for every tap, as an implicit GEMM does. So a block takes a tile of outputs in one
// image and one slab of neighbouring channels, and first copies all the pixels that their windows
// cover, the tile and its halo, to shared memory.
//
// A dilated window with a stride of 1 is an undilated one on each phase of the image: the pixels
// whose coordinates leave one remainder. A tile then lies in one phase, so its halo stays small.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct HaloAxis {
  int inputs, outputs;
  int taps, stride, padding;
  int dilation;  // Within a tile.
  int spacing;   // From one pixel of a tile to the next, in the image.
  FastDivmod<int> phases;
  FastDivmod<int> tiles;   // Of all phases.
  FastDivmod<int> tile;    // The outputs of a tile.
  FastDivmod<int> extent;  // The inputs of a tile.
  std::int64_t x_bytes;    // From one pixel of the image to the next.
};

struct HaloParams {
  HaloAxis down, across;
  FastDivmod<int> slabs;
  FastDivmod<int> slab_chunks;  // Of each pixel.
  int pixel_bytes, row_bytes;   // The pitches of a tile in shared memory.
  int copiers, copier_rows;     // A copier is a thread's share of a load: one chunk in some rows.

  const char* x;
  std::int64_t image_bytes;
  int channel_bytes;  // Of a whole pixel of x.
  bool is_aligned;    // Whether x starts on a chunk, as a slice of channels may not.

  const char* weights;
  bool has_constant_weights;
  int channels;  // Of y.
  GemmOutput output;
};

// Whether the convolution has two dimensions of space, is not in float64, and can be counted in
// 32 bits.
bool fits_halo_tiles(const tenon_node& node);

// The outputs of one phase along the height (0) or the width (1).
int phase_length(const tenon_node& node, int axis);

// The size of the parts, when `total` is cut evenly into the fewest that are at most `most`.
inline int even_part(int total, int most) {
  return divide_up(total, divide_up(total, most > 0 ? most : 1));
}

struct HaloShape {
  int rows, columns;
  int slab_chunks;
};

// A tile that is near to a square, of at most `runs` runs. A run is `run` outputs of one row.
HaloShape choose_halo_shape(const tenon_node& node, int runs, int run, int slab_chunks);

// Leaves the pitches without padding.
HaloParams describe_halo(const tenon_node& node, const HaloShape& shape);

// Cuts the rows of a tile into parts, if they are too narrow to give each thread a chunk.
void share_out_load(HaloParams& params, int threads);

std::int64_t block_count(const tenon_node& node, const HaloParams& params);

}  // namespace tenon::cuda
