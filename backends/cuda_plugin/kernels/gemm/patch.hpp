// The parameters and launch of the patch convolution in patch.cu.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

namespace tenon::cuda {

inline constexpr int kPatchWarpPixels = 16;  // A warp's outputs, which are neighbours in one row.
inline constexpr int kPatchStages = 2;       // The patches that each warpgroup has room for.
inline constexpr int kMostPatchWarpgroups = 4;
inline constexpr int kNarrowPatchColumns = 32;
inline constexpr int kWidePatchColumns = 64;

struct PatchShape {
  int columns;                    // The output channels, rounded up to one of the two widths.
  int panels;                     // The slices of 64 input channels.
  int tile_height, tile_width;    // The outputs of one warpgroup.
  int patch_height, patch_width;  // The pixels that their windows cover.
  int stage_bytes;                // One panel of a patch, padded for the swizzle.
  int weight_bytes;
  int warpgroups;

  int shared_bytes() const { return weight_bytes + warpgroups * kPatchStages * stage_bytes; }
};

struct PatchParams {
  CUtensorMap x;
  PatchShape shape;
  Im2colImage image;
  FastDivmod<int> tiles_across, tiles_down;
  int tiles;
  int n;
  bool has_constant_weights;
  Factor weights;
  GemmOutput output;
};

Kernel patch_convolution_kernel(tenon_dtype dtype, int columns);

class CommandList;
struct GpuInfo;

// Appends the kernel, if it suits the implicit GEMM.
bool try_to_add_patch_convolution(const GpuInfo& gpu, const TiledParams& params,
                                  CommandList& commands);

}  // namespace tenon::cuda
