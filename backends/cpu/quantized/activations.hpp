// The left factor of a quantised matmul or convolution, as the micro-kernels read it.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/quantized/operands.hpp"

namespace tenon::cpu {

// An image of uint8 in which every window lies whole, and each group's channels are a multiple of
// some unit. A matrix is one row of pixels. If the node's input is not like that, it is staged:
// copied or quantised into the workspace, with the zero point for all padding.
class Activations {
 public:
  Activations(const tenon_node& node, std::int64_t groups, std::int64_t unit, void* workspace);

  std::uint64_t workspace_bytes() const;

  // Searches the range if the quantisation is dynamic, and stages the image if it must.
  Quantization prepare() const;

  std::int64_t window_count() const { return windows_.count; }
  std::int64_t group_pitch() const { return group_pitch_; }
  // Where `count` windows start, at the given channel of their first pixels.
  void find_windows(std::int64_t first, int count, std::int64_t channel,
                    const std::uint8_t** starts) const;
  // The offsets from there of the first `quads` quads of each tap.
  void list_offsets(std::int64_t quads, std::int64_t* offsets) const;

 private:
  Quantization search_range() const;
  void stage(std::int64_t row, std::int64_t begin, std::int64_t end, Quantization how) const;
  void convert(std::int64_t from, std::uint8_t* to, std::int64_t pixels, Quantization how) const;

  Image<void> input_;
  bool is_float_;
  bool is_dynamic_;
  TensorQuantization given_;
  std::int64_t groups_;
  std::int64_t group_pitch_;
  bool is_staged_;
  std::uint8_t* workspace_;
  Image<void> image_;  // What the micro-kernels read.
  Dimensions<1> windows_;
};

}  // namespace tenon::cpu
