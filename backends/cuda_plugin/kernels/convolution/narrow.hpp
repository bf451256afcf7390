// Narrow convolutions, whose groups have few channels, on the tensor cores: see narrow.cu.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/convolution/halo.hpp"

namespace tenon::cuda {

inline constexpr int kMmaRows = 16;
inline constexpr int kPanelColumns = 16;  // Two B fragments, so that a lane gets a quad of outputs.
inline constexpr int kStepBytes = kWarpSize * kChunkBytes;  // Two chunks of K, for one panel.

// How the filters are packed. A band is a few neighbouring groups, which together fill whole chunks
// of x and most of a panel. Its weights are a block-diagonal matrix, whose K runs over the taps and
// within each over the band's chunks. They lie as [band, panel, step, lane], with the lane's two B
// fragments in a chunk.
//
// Filters over a few channels, such as colours, would fill little of each chunk. They are unfolded:
// taken as one tap with an input for each channel and tap, which the kernel gathers from x.
struct BandLayout {
  BandLayout() = default;
  BandLayout(const tenon_operand& weight, std::int64_t groups);

  TENON_HOST_DEVICE std::int64_t band_bytes() const {
    return std::int64_t{panels} * steps * kStepBytes;
  }

  // Where a band keeps the weight between one of its inputs and one of its outputs.
  TENON_HOST_DEVICE int offset_of(int output, int tap, int input) const {
    const int byte = input * element_bytes;
    const int chunk = tap * chunks + byte / kChunkBytes;
    const int in_panel = output % kPanelColumns;
    const int column = in_panel / kQuad * 2 + in_panel % 2;
    const int fragment = in_panel / 2 % 2;
    const int lane = column * 4 + byte % kChunkBytes / 4;
    const int word = fragment * 2 + chunk % 2;
    return (output / kPanelColumns * steps + chunk / 2) * kStepBytes + lane * kChunkBytes +
           word * 4 + byte % 4;
  }

  bool is_unfolded;
  int element_bytes;
  int group_inputs, group_outputs, taps;
  int bands;
  int outputs, chunks, panels, steps;  // Of a band.
};

// Where one input of an unfolded filter lies, from the corner of its window.
struct alignas(kChunkBytes) UnfoldedInput {
  std::int64_t bytes;
  int down, across;
};

struct NarrowParams {
  HaloParams halo;
  BandLayout layout;
  int slab_bands;
  FastDivmod<int> band_chunks, band_panels, slab_panels, window_width, window_taps, tile_pixels;
  int window_row_bytes, window_column_bytes;  // From one window to the next, in the tile.
  int tasks;                                  // A task is one panel for a strip of pixels.
  std::int64_t x_channel_bytes;               // For unfolding.

  // Shared memory holds the weights, and then these.
  int offsets_start;  // Where each chunk of K lies in a window.
  int bias_start;
  int unfolded_start;  // An UnfoldedInput for each element of K.
  int tile_start;
};

// A warp's strip is this many fragments of kMmaRows pixels.
inline constexpr int kStripFragments = 2;

Kernel narrow_convolution_kernel(tenon_dtype dtype, bool allows_tf32);

struct PackBandsParams {
  BandLayout layout;
  const char* weight;
  std::int64_t strides[4];  // In bytes.
  std::int64_t count;
  int inputs, window_width, taps;  // Of one filter.
  char* packed;
};

// A thread places one weight, among bytes that have been cleared.
Kernel pack_bands_kernel();

class CommandList;
struct GpuInfo;

// Says whether the kernel suits the node, and if so states its needs for the factors.
bool query_narrow(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs);
void add_narrow(const GpuInfo& gpu, const tenon_node& node, CommandList& commands);
void add_pack_bands(const tenon_node& pack, CommandList& commands);

}  // namespace tenon::cuda
