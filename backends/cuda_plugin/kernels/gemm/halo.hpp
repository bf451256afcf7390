// The parameters and launch of the halo convolution in halo.cu.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

namespace tenon::cuda {

inline constexpr int kHaloWarpPixels = 16;  // A warp's outputs, which are neighbours in one row.
inline constexpr int kHaloStages = 2;       // The patches that each warpgroup has room for.
inline constexpr int kMostHaloWarpgroups = 4;
inline constexpr int kNarrowHaloColumns = 32;
inline constexpr int kWideHaloColumns = 64;

struct HaloShape {
  int columns;                    // The output channels, rounded up to one of the two widths.
  int panels;                     // The slices of 64 input channels.
  int tile_height, tile_width;    // The outputs of one warpgroup.
  int patch_height, patch_width;  // The pixels that their windows cover.
  int stage_bytes;                // One panel of a patch, padded for the swizzle.
  int weight_bytes;
  int warpgroups;

  int shared_bytes() const { return weight_bytes + warpgroups * kHaloStages * stage_bytes; }
};

struct HaloParams {
  CUtensorMap x;
  HaloShape shape;
  Im2colImage image;
  FastDivmod<int> tiles_across, tiles_down;
  int tiles;
  int n;
  bool has_constant_weights;
  bool has_whole_octets;
  Factor weights;
  GemmOutput output;
};

Kernel halo_convolution_kernel(tenon_dtype dtype, int columns);

class CommandList;
struct GpuInfo;

// The estimated time, which is infinite if the kernel cannot run this implicit GEMM.
double halo_microseconds(const GpuInfo& gpu, const TiledParams& params);

void add_halo_convolution(const GpuInfo& gpu, const TiledParams& params, CommandList& commands);

}  // namespace tenon::cuda
