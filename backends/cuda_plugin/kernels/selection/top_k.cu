// Radix selection, for a top-k of long rows of any type. A block takes one segment of a row. It
// finds the k-th key a byte at a time, from histograms in shared memory, and then writes the
// positions of the best k in rising order, so that later rounds and the sort break ties as it does.
#include <cub/block/block_scan.cuh>

#include "backends/cuda_plugin/kernels/selection/top_k.hpp"
#include "backends/cuda_plugin/kernels/sort_keys.cuh"

namespace tenon::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

using Scan = cub::BlockScan<int, kSelectThreads, cub::BLOCK_SCAN_WARP_SCANS>;

// The block's segment, whose first keys it reads into shared memory.
class Segment {
 public:
  __device__ Segment(const SelectParams& p, int64_t row, int64_t first)
      : rows_(p.rows),
        row_(row),
        start_(p.rows.starts.offset(row)),
        first_(first),
        size_(min(p.rows.length - first, int64_t{p.segment_size})) {
#pragma unroll 4
    for (int i = threadIdx.x; i < min(size_, kMostCachedKeys); i += kSelectThreads) {
      shared_memory<uint64_t>()[i] = key_of(rows_, row_, start_, first_ + i);
    }
    __syncthreads();
  }

  __device__ int size() const {
    return size_;
  }
  __device__ int64_t position(int i) const {
    return position_of(rows_, row_, first_ + i);
  }
  __device__ uint64_t key(int i) const {
    if (i < kMostCachedKeys) return shared_memory<uint64_t>()[i];
    return key_of(rows_, row_, start_, first_ + i);
  }

 private:
  const SortRows& rows_;
  int64_t row_;
  int64_t start_;
  int64_t first_;
  int size_;
};

// The best keys are those whose bits under the mask are below the prefix, and the first `ties` of
// those whose bits equal it.
struct Cut {
  uint64_t mask;
  uint64_t prefix;
  int ties;
  bool takes_all_ties;
};

__device__ Cut find_cut(const Segment& segment, int k, int lowest_bit, Scan::TempStorage& scratch) {
  __shared__ int histogram[kDigits];
  __shared__ Cut refined;
  Cut cut{0, 0, k, k >= segment.size()};
  for (int shift = 64 - kDigitBits; shift >= lowest_bit && !cut.takes_all_ties;
       shift -= kDigitBits) {
    if (threadIdx.x < kDigits) histogram[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < segment.size(); i += kSelectThreads) {
      const uint64_t key = segment.key(i);
      if ((key & cut.mask) == cut.prefix) atomicAdd(&histogram[(key >> shift) % kDigits], 1);
    }
    __syncthreads();
    const int count = threadIdx.x < kDigits ? histogram[threadIdx.x] : 0;
    int below;
    Scan(scratch).ExclusiveSum(count, below);
    if (below < cut.ties && cut.ties <= below + count) {
      refined = {cut.mask | uint64_t{kDigits - 1} << shift,
                 cut.prefix | uint64_t{threadIdx.x} << shift, cut.ties - below,
                 cut.ties == below + count};
    }
    __syncthreads();
    cut = refined;
  }
  return cut;
}

__global__ void __launch_bounds__(kSelectThreads)
    select_best(const __grid_constant__ SelectParams p) {
  __shared__ Scan::TempStorage scratch;
  const auto [row, number] = p.segments.divide(blockIdx.x);
  grid_dependency_sync();
  const Segment segment(p, row, number * p.segment_size);
  const Cut cut = find_cut(segment, p.k, has_short_keys(p.rows) ? 32 : 0, scratch);

  // Each thread takes neighbours. An odd number of them keeps threads out of each other's banks.
  const int share = divide_up(segment.size(), kSelectThreads) | 1;
  const int begin = threadIdx.x * share;
  const int end = min(begin + share, segment.size());
  int winners = 0;
  int ties = 0;
  for (int i = begin; i < end; ++i) {
    const uint64_t bits = segment.key(i) & cut.mask;
    winners += bits < cut.prefix;
    ties += bits == cut.prefix;
  }
  Scan(scratch).ExclusiveSum(winners, winners);
  __syncthreads();
  Scan(scratch).ExclusiveSum(ties, ties);
  int64_t* next = p.survivors + row * p.survivors_per_row + number * p.k;
  next += winners + min(ties, cut.ties);
  for (int i = begin; i < end; ++i) {
    const uint64_t bits = segment.key(i) & cut.mask;
    if (bits < cut.prefix || (bits == cut.prefix && ties++ < cut.ties)) {
      *next++ = segment.position(i);
    }
  }
}

}  // namespace

Kernel select_kernel() {
  return address_of(select_best);
}

}  // namespace tenon::cuda
