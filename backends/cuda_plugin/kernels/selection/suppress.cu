// Greedy non-maximum suppression. A block takes a group, one tile of 32 boxes after another, with a
// warp for each box. The warp finds whether a box kept earlier overlaps its own, and which boxes of
// the tile do; the tile is then settled with a few votes.
//
// If many boxes may be kept, the whole GPU first fills a bit matrix of their overlaps, one band of
// rows at a time. Otherwise boxes are compared with the kept ones as they come.
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/selection/suppress.hpp"

namespace tenon::cuda {
namespace {

// Products are rounded on their own, as on the CPU, so that both keep the same boxes.
__device__ float area_of(const Box& box) {
  return __fmul_rn(box.high[0] - box.low[0], box.high[1] - box.low[1]);
}

__device__ bool overlap(Box a, Box b, float max_overlap) {
  const Box common{{fmaxf(a.low[0], b.low[0]), fmaxf(a.low[1], b.low[1])},
                   {fminf(a.high[0], b.high[0]), fminf(a.high[1], b.high[1])}};
  if (!(common.high[0] > common.low[0] && common.high[1] > common.low[1])) return false;
  const float shared = area_of(common);
  return shared / (area_of(a) + area_of(b) - shared) > max_overlap;
}

// The first box whose group is at least this one.
__device__ int64_t start_of(const SuppressParams& p, int64_t group) {
  int64_t low = 0;
  for (int64_t high = p.box_count; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (p.groups[middle] < group) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

__device__ uint32_t* matrix_row(const SuppressParams& p, int64_t box) {
  return p.matrix + (box - p.band_begin) * divide_up(p.box_count, kWarpSize);
}

__global__ void overlap_matrix(const __grid_constant__ SuppressParams p) {
  grid_dependency_sync();
  const int index = p.band_begin + thread_index() / kWarpSize;
  if (index >= p.band_end) return;
  const Box box = p.boxes[index];
#pragma unroll 4
  for (int tile = start_of(p, p.groups[index]) / kWarpSize; tile < index / kWarpSize; ++tile) {
    const Box other = p.boxes[tile * kWarpSize + lane_index()];
    const uint32_t bits = __ballot_sync(kFullMask, overlap(box, other, p.max_overlap));
    if (lane_index() == 0) matrix_row(p, index)[tile] = bits;
  }
}

// The boxes that a group has kept so far, in whichever form the parameters call for.
class KeptBoxes {
 public:
  __device__ KeptBoxes(const SuppressParams& p, int64_t begin, uint32_t* tiles)
      : p_(p), begin_(begin), tiles_(tiles) {}

  __device__ int64_t count() const { return count_; }

  // Takes over what earlier bands have picked. Every thread calls it.
  __device__ void resume(const int64_t* picks) {
    for (int tile = threadIdx.x; tile < p_.band_begin / kWarpSize; tile += kSuppressThreads) {
      tiles_[tile] = 0;
    }
    __syncthreads();
    for (int found = kSuppressThreads; found == kSuppressThreads; count_ += found) {
      const int64_t place = count_ + threadIdx.x;
      const int64_t pick = place < p_.most_picks ? picks[place] : -1;
      if (pick >= 0) atomicOr(&tiles_[pick / kWarpSize], 1U << pick % kWarpSize);
      found = __syncthreads_count(pick >= 0);
    }
  }

  // A whole warp asks together.
  __device__ bool any_overlaps(int64_t index, const Box& box) const {
    if (p_.matrix == nullptr) {
      for (int64_t first = 0; first < count_; first += kWarpSize) {
        const int64_t i = first + lane_index();
        const bool found = i < count_ && overlap(box, p_.kept[begin_ + i], p_.max_overlap);
        if (__any_sync(kFullMask, found)) return true;
      }
      return false;
    }
    const uint32_t* const row = matrix_row(p_, index);
    const int own_tile = index / kWarpSize;
    uint32_t found = 0;
#pragma unroll 4
    for (int tile = begin_ / kWarpSize + lane_index(); tile < own_tile; tile += kWarpSize) {
      found |= row[tile] & tiles_[tile];
    }
    return __any_sync(kFullMask, found != 0);
  }

  // Adds the boxes whose bits are set in the tile that starts at `first`, and writes them as picks.
  // Every thread calls it.
  __device__ void add(int64_t first, uint32_t bits, int64_t* picks) {
    if (threadIdx.x == 0 && p_.matrix != nullptr) tiles_[first / kWarpSize] = bits;
    const int64_t place = count_ + __popc(bits & ((1U << lane_index()) - 1));
    if (warp_index() == 0 && (bits >> lane_index() & 1) != 0 && place < p_.most_picks) {
      picks[place] = first + lane_index();
      if (p_.matrix == nullptr) p_.kept[begin_ + place] = p_.boxes[first + lane_index()];
    }
    count_ += __popc(bits);
  }

 private:
  const SuppressParams& p_;
  int64_t begin_;
  uint32_t* tiles_;  // In shared memory: a bit for each box.
  int64_t count_ = 0;
};

// The boxes of a tile that are kept, given each lane's own: whether it is still a candidate, and
// the earlier boxes of the tile that overlap it. Vote n settles at least the first n lanes.
__device__ uint32_t settle(bool is_candidate, uint32_t rivals) {
  uint32_t kept = 0;
  for (;;) {
    const uint32_t next = __ballot_sync(kFullMask, is_candidate && (rivals & kept) == 0);
    if (next == kept) return kept;
    kept = next;
  }
}

__global__ void __launch_bounds__(kSuppressThreads)
    suppress(const __grid_constant__ SuppressParams p) {
  __shared__ uint32_t kept_tiles[kMostMatrixBoxes / kWarpSize];
  __shared__ uint32_t rivals[kWarpSize];
  __shared__ bool is_candidate[kWarpSize];
  grid_dependency_sync();
  const int64_t begin = start_of(p, blockIdx.x);
  const int64_t end = min(start_of(p, int64_t{blockIdx.x} + 1), p.band_end);
  int64_t* const picks = p.picks + blockIdx.x * p.most_picks;

  for (int64_t i = threadIdx.x; i < p.most_picks && p.band_begin == 0; i += kSuppressThreads) {
    picks[i] = -1;  // A barrier comes between this and any pick.
  }
  const int64_t start = max(begin, p.band_begin);
  if (start >= end) return;

  KeptBoxes kept(p, begin, kept_tiles);
  if (begin < start) kept.resume(picks);
  for (int64_t first = start - start % kWarpSize; first < end && kept.count() < p.most_picks;
       first += kWarpSize) {
    const int64_t index = first + warp_index();
    const Box box = p.boxes[min(index, end - 1)];
    const Box other = p.boxes[min(first + lane_index(), end - 1)];
    const bool stands = index >= begin && index < end && !kept.any_overlaps(index, box);
    const uint32_t bits =
        __ballot_sync(kFullMask, lane_index() < warp_index() && overlap(box, other, p.max_overlap));
    if (lane_index() == 0) {
      is_candidate[warp_index()] = stands;
      rivals[warp_index()] = bits;
    }
    __syncthreads();
    kept.add(first, settle(is_candidate[lane_index()], rivals[lane_index()]), picks);
    __syncthreads();
  }
}

}  // namespace

Kernel overlap_matrix_kernel() {
  return address_of(overlap_matrix);
}

Kernel suppress_kernel() {
  return address_of(suppress);
}

}  // namespace tenon::cuda
