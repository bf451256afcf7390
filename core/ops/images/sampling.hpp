// Reading floats x[N, C, space...] between their pixels, at points that are data.
#pragma once

#include <cstdint>
#include <string>

#include "core/ops/window.hpp"

namespace tenon::core {

// The words are those of ONNX's GridSample.
struct GridSampleOptions {
  std::string mode;
  std::string padding;
  bool aligns_corners;
};

// grid[N, positions..., coordinates] runs from -1 to 1 across x, and lists each point's coordinates
// from the last dimension to the first.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options);

struct RoiAlignOptions {
  int64_t height;  // In bins.
  int64_t width;
  // Along each side of a bin. With 0 it is the bin's size, rounded up, and the host waits for the
  // regions.
  int64_t samples;
  double scale;     // From the regions' units to pixels.
  bool half_pixel;  // Whether pixels are centred on halves. If not, a region is at least one wide.
  bool takes_maximum;
};

// Pools regions[R, 4] of (left, top, right, bottom), each in the image of x that images[R] names.
Tensor roi_align(const Tensor& x, const Tensor& regions, const Tensor& images,
                 const RoiAlignOptions& options);

// A convolution whose taps are moved by offsets, and scaled by a mask, at each position.
struct DeformableConvolution {
  Tensor weight;   // [O, C / groups, window...]
  Tensor bias;     // [O], or undefined.
  Tensor offsets;  // [N, offset_groups * taps * dimensions of space, positions...]
  Tensor mask;     // [N, offset_groups * taps, positions...], or undefined.
  WindowOptions window;
  int64_t groups;
  int64_t offset_groups;
};

Tensor deform_conv(const Tensor& x, const DeformableConvolution& convolution);

}  // namespace tenon::core
