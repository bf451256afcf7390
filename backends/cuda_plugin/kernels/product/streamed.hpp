// The streamed product, for many tiles of 16-bit factors on Hopper. A block stays on each
// multiprocessor and takes tile after tile. One of its threads drives the copy engine, and keeps
// the pipeline full while two warpgroups multiply and write.
#pragma once

#include "backends/cuda_plugin/kernels/product/tensor_maps.hpp"

namespace tenon::cuda {

inline constexpr int kStreamedRows = 128;
inline constexpr int kStreamedWarps = 8;  // That multiply. The block has four more.
inline constexpr int kStreamedThreads = 12 * kWarpSize;

// The residual arrives, and y leaves, in boxes of shared memory that each belong to one warp.
inline constexpr int kBoxRows = 16;
inline constexpr int kBoxBytes = kBoxRows * kLineBytes;

struct StreamedTile {
  int columns;
  // Either the warpgroups share each tile, or one writes a tile while the other multiplies.
  bool takes_turns;
  int stages;

  TENON_HOST_DEVICE constexpr int stage_bytes() const {
    return (kStreamedRows + columns) * kLineBytes;
  }
  TENON_HOST_DEVICE constexpr int boxes_per_warp() const {
    return (takes_turns ? 2 : 1) * columns / kBoxColumns;
  }
  TENON_HOST_DEVICE constexpr int shared_bytes() const {
    return stages * stage_bytes() + kStreamedWarps * boxes_per_warp() * kBoxBytes;
  }
};

inline constexpr StreamedTile kStreamedTiles[] = {
    {64, true, 8}, {128, true, 5}, {128, false, 6}, {192, false, 4}, {256, false, 3}};
inline constexpr int kStreamedTileCount = sizeof kStreamedTiles / sizeof kStreamedTiles[0];

struct StreamedParams {
  FactorMaps factors;
  CUtensorMap residual, y;
  Divisor<int> row_tiles, column_tiles;
  int lines;
  int n;
  Quads bias;
  bool has_residual;
  bool goes_back;
  // Two blocks of a cluster take tiles one above the other, which count as one, and each loads half
  // of b for both.
  bool is_paired;
  tenon_epilogue epilogue;
};

Kernel streamed_kernel(tenon_dtype dtype, int tile);

class CommandList;
struct Card;

// For a product whose factors can be mapped: whether its residual and y can too.
bool can_stream(const ProductParams& product);

void add_streamed(const Card& card, const ProductParams& product, const Image* image, int tile,
                  CommandList& commands);

}  // namespace tenon::cuda
