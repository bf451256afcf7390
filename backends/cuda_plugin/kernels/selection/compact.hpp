// The parameters of stream compaction. The mask is cut into parts, each of which has a block.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

inline constexpr int kCompactTile = kBlockSize * kChunkBytes;  // A part is whole tiles.

struct CompactParams {
  const std::uint8_t* mask;
  std::int64_t length;
  std::int64_t part_size;
  std::int64_t* part_counts;
  std::int64_t* positions;
  std::int64_t room;
  std::int64_t filler;
  std::int64_t* count;
};

Kernel count_parts_kernel();
Kernel compact_parts_kernel();

}  // namespace tenon::cuda
