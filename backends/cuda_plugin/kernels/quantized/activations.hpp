// Brings the left factor of an 8-bit product into the form that the kernels read: bytes, with the
// channels of each group side by side and starting at aligned addresses.
#pragma once

#include <array>
#include <span>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/quantized/integer.hpp"

namespace tenon::cuda {

class Activations {
 public:
  enum Dimension { kImage, kDown, kAcross, kGroup, kChannel, kRank };
  using Sizes = std::array<std::int64_t, kRank>;

  struct Bytes {
    const char* data;
    Sizes strides;
    Quantization quantization;
  };

  // `a` is a matrix or an image. `given` has no scale if the quantisation is dynamic.
  Activations(const tenon_operand& a, std::int64_t groups, const Quantization& given);

  const Sizes& shape() const { return shape_; }

  // Even bytes need it, since a query cannot know that their address will be aligned.
  std::int64_t workspace_bytes() const;

  // Adds the commands that quantise or move `a` into the workspace, unless it is already as wanted.
  Bytes prepare(const GpuInfo& gpu, void* workspace, CommandList& commands) const;

  // Whether each row of a matrix is a run of whole, aligned chunks once quantised, and starts on a
  // chunk boundary as it is.
  bool has_whole_rows() const;
  bool is_dynamic() const { return elements_.dtype == TENON_FLOAT32 && given_.scale == nullptr; }
  const Quantization& given() const { return given_; }

  // Adds only the search for a dynamic range, and says where its parts will lie.
  std::span<const Range> find_ranges(const GpuInfo& gpu, void* workspace,
                                     CommandList& commands) const;

 private:
  QuantizeParams describe_quantize(const GpuInfo& gpu, void* workspace) const;
  bool is_ready() const;
  Sizes padded_strides() const;
  tenon_operand view(void* data, tenon_dtype dtype, const Sizes& strides) const;

  Elements elements_;
  Sizes shape_, strides_;
  Quantization given_;
};

}  // namespace tenon::cuda
