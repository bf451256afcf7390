// Resampling a tensor to other sizes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/node/expression.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

struct ResizeAxis {
  int dim;
  Size old_size;
  Size new_size = 0;
  std::optional<double> scale;  // Or else the ratio of the sizes.
  double crop_start = 0;        // As shares of the old size.
  double crop_end = 1;
};

// The words are those of ONNX's Resize.
struct ResizeOptions {
  std::string mode;
  // Or "pytorch_asymmetric", which multiplies by the inverse scale, and so rounds as PyTorch does.
  std::string coordinates;
  // Or empty, to round up when shrinking and down when enlarging, as opset 10 did.
  std::string rounding = "floor";
  double cubic_a = -0.75;
  bool antialias = false;
  bool skips_outside = false;
  double outside_value = 0;
};

// Rounds down, and refuses what cannot be a size.
int64_t whole_size(double size);

// Keys's cubic convolution kernel with the parameter `a`, at a distance that is not negative.
Expression cubic_weight(Expression distance, double a);

// Blending needs floats or uint8. Gives `x` itself if no size changes and nothing is cropped.
Tensor resize(const Tensor& x, std::vector<ResizeAxis> axes, const ResizeOptions& options);

// Resizes the space of x[N, C, space...].
Tensor interpolate(const Tensor& x, const Dims& size, const ResizeOptions& options);

}  // namespace tenon::core
