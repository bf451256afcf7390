// Lays out a packed mask, and launches the kernels that prepare attention to skip keys.
#include "backends/cuda_plugin/kernels/attention/packed_mask.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

std::int64_t distinct_size(const tenon_operand& mask, int dimension) {
  return stride_of(mask, dimension) == 0 ? 1 : mask.shape[dimension];
}

std::int64_t strips_per_head(const tenon_operand& mask) {
  return divide_up(distinct_size(mask, 2), kQueriesPerWarp);
}

std::int64_t strip_count(const tenon_operand& mask) {
  return distinct_size(mask, 0) * distinct_size(mask, 1) * strips_per_head(mask);
}

std::int64_t terms_per_strip(const tenon_operand& mask) {
  return kQueriesPerWarp * round_up(mask.shape[3], kKeysPerTile);
}

}  // namespace

std::uint64_t packed_mask_bytes(const tenon_operand& mask) {
  return strip_count(mask) * (terms_per_strip(mask) * sizeof(float) + sizeof(MaskSummary));
}

PackedMask packed_mask_at(const tenon_operand& mask, void* data) {
  const int strips = strips_per_head(mask);
  auto* const terms = static_cast<float*>(data);
  return {.terms = terms,
          .summaries =
              reinterpret_cast<MaskSummary*>(terms + strip_count(mask) * terms_per_strip(mask)),
          .terms_per_strip = terms_per_strip(mask),
          .batch_stride =
              static_cast<int>(distinct_size(mask, 0) > 1 ? distinct_size(mask, 1) * strips : 0),
          .head_stride = distinct_size(mask, 1) > 1 ? strips : 0,
          .last_strip = strips - 1};
}

void add_mask_pack(const tenon_node& pack, CommandList& commands) {
  const tenon_operand& mask = pack.inputs[0];
  const int warps = std::min<std::int64_t>(divide_up(mask.shape[3], kKeysPerTile), kMaskPackWarps);
  commands.add({mask_pack_kernel(), strip_count(mask), warps * kWarpSize},
               MaskPackParams{heads_of(mask, 1), static_cast<int>(distinct_size(mask, 2)),
                              packed_mask_at(mask, pack.outputs[0].data),
                              FastDivmod<int>(strips_per_head(mask)),
                              FastDivmod<int>(distinct_size(mask, 1))});
}

void add_magnitudes(const tenon_node& node, AttentionParams& attention, CommandList& commands) {
  constexpr int kThreads = 1024;
  const tenon_operand& k = node.inputs[backend::kKey];
  const int rows = element_count(k, 0, 3);
  const int columns = std::max(attention.k.columns, attention.v.columns);
  const int lanes_per_row = std::bit_ceil<unsigned>(divide_up(columns, elements_per_chunk(k)));
  auto* const parts = static_cast<Magnitudes*>(node.workspace);
  attention.magnitudes = parts;
  attention.magnitude_parts =
      std::min(divide_up(rows, kThreads / lanes_per_row), kMostMagnitudeParts);
  commands.add({magnitudes_kernel(k.dtype), attention.magnitude_parts, kThreads},
               MagnitudeParams{attention.k, attention.v, FastDivmod<int>(k.shape[2]),
                               FastDivmod<int>(k.shape[1]), rows, lanes_per_row,
                               attention.packed_mask.summaries,
                               static_cast<int>(strip_count(node.inputs[backend::kMask])), parts});
}

}  // namespace tenon::cuda
