// The arithmetic of the BF16x6 GEMM. Each float32 is split into three bfloat16 terms, whose sum is
// exact. Of the nine products of two factors' terms, the three smallest lie below float32's
// rounding, and the tensor cores add up the other six.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/bf16x6.hpp"
#include "backends/cuda_plugin/kernels/gemm/wgmma_rs.cuh"

namespace tenon::cuda {

// Factors are scaled before they are split, which lifts the least float32 to the least bfloat16. So
// tiny values lose nothing. Huge ones overflow, which shows in their sums.
inline constexpr float kFactorScale = 0x1p16F;
inline constexpr float kProductUnscale = 1 / (kFactorScale * kFactorScale);

// The wgmma instructions that one k-tile takes for each product of terms.
inline constexpr int kStepsPerKTile = 2;
// A k-tile of one term fills half of a row in shared memory.
inline constexpr int kChunksPerTerm = kChunksPerKTile / 2;

// Four words of each term, largest term first. A word holds a pair of elements.
struct Terms {
  // Sets one word of each term from the bits of two floats, rounding to nearest.
  __device__ void split(int word, uint32_t first, uint32_t second) {
    float2 rest{__uint_as_float(first) * kFactorScale, __uint_as_float(second) * kFactorScale};
#pragma unroll
    for (Fragment& term : of) {
      term.words[word] = pack_pair<__nv_bfloat16>(rest.x, rest.y);
      const float2 taken = unpack_pair<__nv_bfloat16>(term.words[word]);
      rest = {__fsub_rn(rest.x, taken.x), __fsub_rn(rest.y, taken.y)};
    }
  }

  Fragment of[kBf16Terms];
};

// Splits two neighbouring chunks of a column of b. Each pair takes an element from both, since that
// is how ldmatrix deals out the same chunks of a.
__device__ inline Terms split_chunks(const uint4& first, const uint4& second) {
  Terms terms;
  terms.split(0, first.x, second.x);
  terms.split(1, first.y, second.y);
  terms.split(2, first.z, second.z);
  terms.split(3, first.w, second.w);
  return terms;
}

// The terms of one k-tile of a warp's 16 rows of a, as wgmma's A fragments.
struct RowTerms {
  Terms steps[kStepsPerKTile];
};

__device__ inline RowTerms load_and_split_rows(uint32_t rows) {
  RowTerms terms;
#pragma unroll
  for (int pair = 0; pair < kChunksPerTerm; ++pair) {
    const Fragment floats = ldmatrix(rows + swizzled(a_coord().row, 2 * pair + a_coord().chunk));
    Terms& step = terms.steps[pair / 2];
    step.split(pair % 2 * 2, floats.words[0], floats.words[2]);
    step.split(pair % 2 * 2 + 1, floats.words[1], floats.words[3]);
  }
  return terms;
}

// Sets `product` to the scaled product of one k-tile. The terms of b lie in a panel each,
// from `b` on. Tensor cores truncate each sum, so the small products go first, where that costs
// nothing, and the caller adds up the k-tiles.
template <int kCount>
__device__ void multiply_terms(Accumulators (&product)[kCount], RowTerms& a, uint32_t b) {
  constexpr int kPanelChunks = 8 * kCount * kChunksPerKTile;
  for (Terms& step : a.steps) {
    for (Fragment& term : step.of) {
      fence_fragment(term);
    }
  }
  fence_accumulators(product);
  wgmma_fence();
  const uint64_t panels = make_smem_descriptor(b);
  int adds = 0;
#pragma unroll
  for (int order = kBf16Terms - 1; order >= 0; --order) {
#pragma unroll
    for (int left = order; left >= 0; --left) {
#pragma unroll
      for (int step = 0; step < kStepsPerKTile; ++step) {
        wgmma_rs<__nv_bfloat16>(product, a.steps[step].of[left],
                                panels + (order - left) * kPanelChunks + 2 * step, adds);
        adds = 1;
      }
    }
  }
  wgmma_commit_group();
  wgmma_wait_group<0>();
  fence_accumulators(product);
}

// Adds the product of a k-tile to the sums, rounding to nearest.
template <int kCount>
__device__ void promote_product(const Accumulators (&product)[kCount],
                                Accumulators (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < 4 * kCount; ++i) {
    sums[i / 4][i % 4] = fmaf(product[i / 4][i % 4], kProductUnscale, sums[i / 4][i % 4]);
  }
}

}  // namespace tenon::cuda
