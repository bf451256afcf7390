// An attention mask in the form that the prompt kernel reads fastest, with a summary that lets it
// skip keys. All the heads and layers that share a mask share this form.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/attention/attention.hpp"
#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

// Its lowest 16 bits are those of no other packed format.
inline constexpr std::uint64_t kPackedMaskFormat = 0x100;

inline constexpr int kMaskPackWarps = 8;

struct MaskPackParams {
  Heads source;
  int rows;  // 1 if they repeat.
  PackedMask packed;
  FastDivmod<int> strips, heads;  // Distinct ones.
};

// The parts of the keys and values whose largest magnitudes are found side by side.
inline constexpr int kMostMagnitudeParts = 128;

struct MagnitudeParams {
  Heads k, v;
  FastDivmod<int> keys, key_heads;
  int rows;  // Of all heads.
  int lanes_per_row;
  const MaskSummary* summaries;
  int summary_count;
  Magnitudes* parts;
};

Kernel mask_pack_kernel();
Kernel magnitudes_kernel(tenon_dtype dtype);

std::uint64_t packed_mask_bytes(const tenon_operand& mask);
// The packed form of the mask, at that address.
PackedMask packed_mask_at(const tenon_operand& mask, void* data);
void add_mask_pack(const tenon_node& pack, CommandList& commands);

// Adds the kernel that fills in the magnitudes of `attention`, in the node's workspace.
void add_magnitudes(const tenon_node& node, AttentionParams& attention, CommandList& commands);

}  // namespace tenon::cuda
