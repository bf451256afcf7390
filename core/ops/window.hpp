// The geometry that convolutions and pools share.
#pragma once

#include <tenon/plugin/node.h>

#include <string_view>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// As tenon_window_options: each list has a value for every dimension of space, one for all, or
// none. `padding` may instead have all those before and then all those after.
struct WindowOptions {
  Dims stride;
  Dims padding;
  Dims dilation;
};

// What becomes of a window that is larger than its padded input.
enum class Oversize {
  refused,  // Unless ceil_mode gives it a position.
  // As in ONNX Runtime, whose count of strides rounds towards zero: it takes one position if it
  // overhangs by less than a stride, and none if by less than two.
  tolerated,
};

// A checked window, with one entry for each dimension of space.
struct Window {
  Dims size;
  Dims stride;
  Dims dilation;
  Dims pad_before;
  Dims pad_after;

  Window(std::string_view op, int space_rank, const Dims& sizes, const WindowOptions& options);

  // The window of a node, whose first input is x.
  static Window of_node(std::string_view op, const tenon_window& given, const Tensor& x);

  // The positions that it spans along a dimension.
  int64_t reach(int dim) const { return (size[dim] - 1) * dilation[dim] + 1; }

  // How far it can move within x and its padding. Negative if it is too large for them.
  Size slack(int dim, const Tensor& x) const {
    return x.shape[2 + dim] + pad_before[dim] + pad_after[dim] - reach(dim);
  }

  // The sizes of the output's space.
  Shape slide_over(std::string_view op, const Tensor& x, bool ceil_mode,
                   Oversize oversize = Oversize::refused) const;

  // Backends know two or three dimensions of space, so a single one gains another in front.
  tenon_window for_backend() const;
};

// x[N, C, space...] to match Window::for_backend().
Tensor with_two_space_dims(const Tensor& x);

// Requires a floating x[N, C, space...] with one to three dimensions of space, and counts those.
int space_rank_of(std::string_view op, const Tensor& x);
// The same for x of any type.
int count_space_dims(std::string_view op, const Tensor& x);

// `values` with an entry of at least `lowest` for each dimension of space; `fallback` if empty.
Dims per_space_dim(std::string_view op, std::string_view what, const Dims& values, int space_rank,
                   int64_t fallback, int64_t lowest);

}  // namespace tenon::core
