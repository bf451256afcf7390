// The positions of a mask's true elements, for any length. One kernel counts those of each part,
// and a second writes each part's from where the earlier ones end. A thread takes 16 neighbouring
// elements at a time, and a scan over the block gives it its place.
#include <cub/block/block_scan.cuh>

#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/selection/compact.hpp"

namespace tenon::cuda {
namespace {

struct Sums {
  int64_t before;  // Over the earlier threads.
  int64_t total;
};

__device__ Sums sum_over_block(int64_t value) {
  using Scan = cub::BlockScan<int64_t, kBlockSize, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scratch;
  Sums sums;
  Scan(scratch).ExclusiveSum(value, sums.before, sums.total);
  __syncthreads();
  return sums;
}

// A bit for each of the 16 elements from `first` on. A true bool may hold any byte but 0.
__device__ uint32_t flags_at(const CompactParams& p, int64_t first) {
  const std::uint8_t* const bytes = p.mask + first;
  uint32_t flags = 0;
  if (first + kChunkBytes <= p.length && reinterpret_cast<uintptr_t>(bytes) % kChunkBytes == 0) {
    const uint4 chunk = *reinterpret_cast<const uint4*>(bytes);
    const uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
    for (int i = 0; i < kChunkBytes; ++i) {
      flags |= uint32_t{(words[i / 4] >> i % 4 * 8 & 0xff) != 0} << i;
    }
    return flags;
  }
  for (int i = 0; i < kChunkBytes && first + i < p.length; ++i) {
    flags |= uint32_t{bytes[i] != 0} << i;
  }
  return flags;
}

__global__ void __launch_bounds__(kBlockSize) count_parts(const __grid_constant__ CompactParams p) {
  grid_dependency_sync();
  const int64_t first = blockIdx.x * p.part_size + threadIdx.x * kChunkBytes;
  int64_t count = 0;
  for (int64_t tile = 0; tile < p.part_size; tile += kCompactTile) {
    count += __popc(flags_at(p, first + tile));
  }
  count = sum_over_block(count).total;
  if (threadIdx.x == 0) p.part_counts[blockIdx.x] = count;
}

// The true elements in the first parts.
__device__ int64_t count_in(const CompactParams& p, int parts) {
  int64_t count = 0;
  for (int part = threadIdx.x; part < parts; part += kBlockSize) {
    count += p.part_counts[part];
  }
  return sum_over_block(count).total;
}

__global__ void __launch_bounds__(kBlockSize)
    compact_parts(const __grid_constant__ CompactParams p) {
  grid_dependency_sync();
  int64_t written = count_in(p, blockIdx.x);
  for (int64_t tile = 0; tile < p.part_size && written < p.room; tile += kCompactTile) {
    const int64_t first = blockIdx.x * p.part_size + tile + threadIdx.x * kChunkBytes;
    uint32_t flags = flags_at(p, first);
    const Sums sums = sum_over_block(__popc(flags));
    for (int64_t next = written + sums.before; flags != 0 && next < p.room; flags &= flags - 1) {
      p.positions[next++] = first + __ffs(flags) - 1;
    }
    written += sums.total;
  }

  const int64_t count = count_in(p, gridDim.x);
  if (thread_index() == 0) *p.count = count;
  for (int64_t i = count + thread_index(); i < p.room; i += gridDim.x * kBlockSize) {
    p.positions[i] = p.filler;
  }
}

}  // namespace

Kernel count_parts_kernel() {
  return address_of(count_parts);
}

Kernel compact_parts_kernel() {
  return address_of(compact_parts);
}

}  // namespace tenon::cuda
