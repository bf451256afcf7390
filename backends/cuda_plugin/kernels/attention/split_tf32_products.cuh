// The two GEMMs of float32 attention on the tensor cores, as 3xTF32: each factor is the sum of a
// high and a low TF32, and a product takes three mma, which leave out only low times low.
//
// Tensor cores truncate their sums. So the small products have accumulators of their own, and those
// of the values start anew for each tile of keys.
#pragma once

#include <cfloat>

#include "backends/cuda_plugin/kernels/attention/padded_rows.cuh"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"

namespace tenon::cuda {

template <int kHeadDim, int kPitch>
class SplitTf32Products : public PaddedRows<kPitch> {
 public:
  __device__ SplitTf32Products(const char* queries, int warp_query, HeadWidths widths)
      : queries_(address(queries, warp_query, a_coord())), widths_(widths) {}

  template <int kCount>
  __device__ void add_scores(Accumulators (&scores)[kCount], const char* keys) const {
    Accumulators small[kCount] = {};
    const uint32_t first_key = address(keys, 0, b_coord());
#pragma unroll 2
    for (int byte = 0; byte < widths_.keys * sizeof(float); byte += 2 * kChunkBytes) {
      const Fragment query = ldmatrix(queries_ + byte);
      const Fragment low_query = low_part(query);
#pragma unroll
      for (int j = 0; j < kCount; j += 2) {
        const Fragment key = ldmatrix(first_key + 8 * j * kPitch + byte);
        mma_pair<Tf32>(small[j], small[j + 1], low_query, key);
        mma_pair<Tf32>(scores[j], scores[j + 1], query, key);
        mma_pair<Tf32>(small[j], small[j + 1], query, low_part(key));
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kCount; ++i) {
      scores[i / 4][i % 4] += fminf(without_nan(small[i / 4][i % 4]), FLT_MAX);
    }
  }

  // A lane's two neighbouring weights stand for the depths t and t + 4 of an A fragment, so it
  // takes those of B from the same two neighbouring keys.
  template <int kCount>
  __device__ void add_values(Accumulators (&outputs)[kHeadDim / 8],
                             const Accumulators (&weights)[kCount], const char* values) const {
    Fragment left[kCount], low_left[kCount];
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      left[j] = {__float_as_uint(weights[j][0]), __float_as_uint(weights[j][2]),
                 __float_as_uint(weights[j][1]), __float_as_uint(weights[j][3])};
      low_left[j] = low_part(left[j]);
    }
    const auto read = [&](int key, int column) {
      const char* const row = values + (key + lane_index() % 4 * 2) * kPitch;
      return reinterpret_cast<const uint32_t*>(row)[column + lane_index() / 4];
    };
#pragma unroll
    for (int d = 0; d < kHeadDim / 8; d += 2) {
      if (8 * d >= widths_.values) break;
      Accumulators large[2] = {}, small[2] = {};
#pragma unroll
      for (int j = 0; j < kCount; ++j) {
        const Fragment right{read(8 * j, 8 * d), read(8 * j + 1, 8 * d), read(8 * j, 8 * d + 8),
                             read(8 * j + 1, 8 * d + 8)};
        mma_pair<Tf32>(small[0], small[1], low_left[j], right);
        mma_pair<Tf32>(large[0], large[1], left[j], right);
        mma_pair<Tf32>(small[0], small[1], left[j], low_part(right));
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        outputs[d + i / 4][i % 4] += large[i / 4][i % 4] + without_nan(small[i / 4][i % 4]);
      }
    }
  }

 private:
  __device__ static uint32_t address(const char* rows, int row, LdmatrixCoord place) {
    return shared_address(rows) + (row + place.row) * kPitch + place.chunk * kChunkBytes;
  }

  // The tensor cores ignore the last 13 bits of a float, so it serves as its own high part.
  __device__ static Fragment low_part(Fragment floats) {
    constexpr uint32_t kHighBits = 0xffffe000;
#pragma unroll
    for (uint32_t& word : floats.words) {
      word = __float_as_uint(__uint_as_float(word) - __uint_as_float(word & kHighBits));
    }
    return floats;
  }

  // The low part of an infinity is NaN. The sum of the large products is then the infinity or NaN
  // that float32 would give, and any finite number leaves it so.
  __device__ static float without_nan(float small_sum) {
    return fmaxf(small_sum, -FLT_MAX);
  }

  uint32_t queries_;
  HeadWidths widths_;
};

}  // namespace tenon::cuda
