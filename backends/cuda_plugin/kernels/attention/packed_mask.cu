// The two kernels that let attention skip what its mask hides, and still give the same results.
//
// pack_mask copies a mask into the layout of the accumulators, and sums it up. A block takes a
// strip of 16 queries, and its warps take tiles of keys in turn.
//
// find_magnitudes bounds the keys and values. A hidden key has no effect only if its score cannot
// make up for the mask, and its value is finite.
#include <climits>

#include "backends/cuda_plugin/kernels/attention/magnitude.cuh"
#include "backends/cuda_plugin/kernels/attention/packed_mask.hpp"

namespace tenon::cuda {
namespace {

// Terms up to this count as hiding their keys. It only decides what is worth trying to skip.
constexpr float kHidingTerm = -4096;

// Combines the values of all the block's threads, for thread 0.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T of_warps[kWarpSize];
  value = warp_reduce(value, kWarpSize, combine);
  __syncthreads();
  if (lane_index() == 0) of_warps[warp_index()] = value;
  __syncthreads();
  const int warps = blockDim.x / kWarpSize;
  return warp_reduce(of_warps[lane_index() < warps ? lane_index() : 0], kWarpSize, combine);
}

// What one lane has seen of its two rows.
struct MaskSurvey {
  __device__ void add(float term, int row, int tile_start) {
    row_peaks[row] = fmaxf(row_peaks[row], term);
    if (term != 0) zeros_end = min(zeros_end, tile_start);
    if (term <= kHidingTerm) {
      hidden_peak = fmaxf(hidden_peak, term);
    } else {
      visible_end = tile_start + kKeysPerTile;
    }
  }

  // Every thread of the block must call it. The result is for thread 0.
  __device__ MaskSummary summary() const {
    __shared__ float peaks[kMaskPackWarps][kQueriesPerWarp];
    const auto larger = [](auto a, auto b) { return max(a, b); };
    const auto smaller = [](auto a, auto b) { return min(a, b); };
    for (int row = 0; row < 2; ++row) {
      const float peak = warp_reduce(row_peaks[row], 4, larger);
      if (lane_index() % 4 == 0) peaks[warp_index()][lane_index() / 4 + 8 * row] = peak;
    }
    __syncthreads();
    float peak = -INFINITY;
    for (int warp = 0; warp < blockDim.x / kWarpSize; ++warp) {
      peak = fmaxf(peak, peaks[warp][lane_index() % kQueriesPerWarp]);
    }
    const float least_peak = warp_reduce(peak, kWarpSize, smaller);
    const float hidden = block_reduce(hidden_peak, larger);
    return {block_reduce(zeros_end, smaller), block_reduce(visible_end, larger),
            least_peak > hidden ? least_peak - hidden : 0};
  }

  float row_peaks[2] = {-INFINITY, -INFINITY};
  float hidden_peak = -INFINITY;
  int zeros_end = INT_MAX;
  int visible_end = 0;
};

// Positions outside the mask repeat its last row or column, which leaves the summary as it is.
template <class Element>
__device__ void pack_strip(const MaskPackParams& p, MaskSurvey& survey) {
  const auto [matrix, strip] = p.strips.divide(blockIdx.x);
  const auto [batch, head] = p.heads.divide(matrix);
  const auto row_at = [&, batch = batch, head = head](int row) {
    return &element<Element>(p.source, p.source.offset(batch, head, min(row, p.rows - 1)));
  };
  const int first_row = strip * kQueriesPerWarp + lane_index() / 4;
  const Element* const rows[] = {row_at(first_row), row_at(first_row + 8)};
  for (int first = warp_index() * kKeysPerTile; first < p.source.columns;
       first += blockDim.x / kWarpSize * kKeysPerTile) {
    float terms[kKeysPerTile / 8][4];
#pragma unroll
    for (int i = 0; i < kKeysPerTile / 2; ++i) {
      const int key = first + i / 4 * 8 + lane_index() % 4 * 2 + i % 2;
      terms[i / 4][i % 4] = rows[i % 4 / 2][min(key, p.source.columns - 1) * p.source.strides[3]];
    }
#pragma unroll
    for (int i = 0; i < kKeysPerTile / 2; ++i) {
      survey.add(terms[i / 4][i % 4], i % 4 / 2, first);
    }
    float4* const target = p.packed.lane_terms(blockIdx.x, first);
#pragma unroll
    for (int j = 0; j < kKeysPerTile / 8; ++j) {
      target[j * kWarpSize] = {terms[j][0], terms[j][1], terms[j][2], terms[j][3]};
    }
  }
}

__global__ void __launch_bounds__(kMaskPackWarps* kWarpSize)
    pack_mask(const __grid_constant__ MaskPackParams p) {
  grid_dependency_sync();
  MaskSurvey survey;
  with_float_type(p.source.dtype, [&](auto type) { pack_strip<decltype(type)>(p, survey); });
  const MaskSummary summary = survey.summary();
  if (threadIdx.x == 0) p.packed.summaries[blockIdx.x] = summary;
}

__device__ bool hides_any_tile(const MagnitudeParams& p) {
  bool hides = false;
  for (int i = threadIdx.x; i < p.summary_count; i += blockDim.x) {
    hides |= p.summaries[i].visible_end < p.keys.value;
  }
  return __syncthreads_or(hides);
}

// Rows are whole, aligned chunks.
template <class Element>
__global__ void find_magnitudes(const __grid_constant__ MagnitudeParams p) {
  const int rows_per_block = blockDim.x / p.lanes_per_row;
  const int column = threadIdx.x % p.lanes_per_row * (kChunkBytes / sizeof(Element));
  grid_dependency_sync();
  if (!hides_any_tile(p)) return;

  LargestMagnitude<Element> keys, values;
#pragma unroll 4
  for (int row = blockIdx.x * rows_per_block + threadIdx.x / p.lanes_per_row; row < p.rows;
       row += gridDim.x * rows_per_block) {
    const auto [matrix, key] = p.keys.divide(row);
    const auto [batch, head] = p.key_heads.divide(matrix);
    const auto read = [&, batch = batch, head = head, key = key](const Heads& from) {
      const Element* const chunk = &element<Element>(from, from.offset(batch, head, key) + column);
      return column < from.columns ? *reinterpret_cast<const uint4*>(chunk) : uint4{};
    };
    keys.add(read(p.k));
    values.add(read(p.v));
  }
  const auto larger = [](float a, float b) { return max_nan(a, b); };
  const Magnitudes part{block_reduce(keys.value(), larger), block_reduce(values.value(), larger)};
  if (threadIdx.x == 0) p.parts[blockIdx.x] = part;
}

}  // namespace

Kernel mask_pack_kernel() {
  return address_of(pack_mask);
}

Kernel magnitudes_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(find_magnitudes<decltype(type)>); });
}

}  // namespace tenon::cuda
