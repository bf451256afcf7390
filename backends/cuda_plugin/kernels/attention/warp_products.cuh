// The two GEMMs of attention, q k^T and p v, for one warp's 16 queries: with mma.sync where the
// GPU allows, and otherwise with plain multiply-adds (SIMT). Operands are rows in shared memory,
// kPitch bytes apart. All kinds keep scores and outputs in the layout of Accumulators.
#pragma once

#include "backends/cuda_plugin/kernels/attention/padded_rows.cuh"
#include "backends/cuda_plugin/kernels/attention/split_tf32_products.cuh"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

template <class Element, int kHeadDim, int kPitch>
class MmaSyncProducts : public PaddedRows<kPitch> {
 public:
  __device__ MmaSyncProducts(const char* queries, int warp_query, HeadWidths /*widths*/) {
#pragma unroll
    for (int d = 0; d < kSlices; ++d) {
      queries_[d] = ldmatrix(address(queries, warp_query, d, a_coord()));
    }
  }

  template <int kCount>
  __device__ void add_scores(Accumulators (&scores)[kCount], const char* keys) const {
#pragma unroll
    for (int d = 0; d < kSlices; ++d) {
#pragma unroll
      for (int j = 0; j < kCount; j += 2) {
        mma_pair<Element>(scores[j], scores[j + 1], queries_[d],
                          ldmatrix(address(keys, 8 * j, d, b_coord())));
      }
    }
  }

  template <int kCount>
  __device__ static void add_values(Accumulators (&outputs)[kHeadDim / 8],
                                    const Accumulators (&weights)[kCount], const char* values) {
#pragma unroll
    for (int j = 0; j < kCount; j += 2) {
      const Fragment left = to_a_fragment<Element>(weights[j], weights[j + 1]);
#pragma unroll
      for (int d = 0; d < kSlices; ++d) {
        mma_pair<Element>(outputs[2 * d], outputs[2 * d + 1], left,
                          ldmatrix_trans(address(values, 8 * j, d, a_coord())));
      }
    }
  }

 private:
  static constexpr int kSlices = kHeadDim / 16;

  __device__ static uint32_t address(const char* rows, int row, int slice, LdmatrixCoord place) {
    return shared_address(rows) + (row + place.row) * kPitch +
           (2 * slice + place.chunk) * kChunkBytes;
  }

  Fragment queries_[kSlices];
};

template <class Element, int kHeadDim, int kPitch>
class SimtProducts : public PaddedRows<kPitch> {
 public:
  __device__ SimtProducts(const char* queries, int warp_query, HeadWidths /*widths*/)
      : queries_(queries + (warp_query + lane_index() / 4) * kPitch) {}

  template <int kCount>
  __device__ void add_scores(Accumulators (&scores)[kCount], const char* keys) const {
    keys += lane_index() % 4 * 2 * kPitch;
#pragma unroll 2
    for (int d = 0; d < kHeadDim; d += kQuad) {
      const Quad<float> queries[2] = {read<kQuad>(queries_, 0, d), read<kQuad>(queries_, 8, d)};
#pragma unroll
      for (int column = 0; column < 2 * kCount; ++column) {
        const Quad<float> key = read<kQuad>(keys, column / 2 * 8 + column % 2, d);
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          scores[column / 2][column % 2] += queries[0][i] * key[i];
          scores[column / 2][2 + column % 2] += queries[1][i] * key[i];
        }
      }
    }
  }

  // The four lanes of a row take turns to hand their weights to the others.
  template <int kCount>
  __device__ static void add_values(Accumulators (&outputs)[kHeadDim / 8],
                                    const Accumulators (&weights)[kCount], const char* values) {
#pragma unroll 1
    for (int giver = 0; giver < 4; ++giver) {
#pragma unroll
      for (int column = 0; column < 2 * kCount; ++column) {
        const int key = column / 2 * 8 + 2 * giver + column % 2;
        const float upper = __shfl_sync(kFullMask, weights[column / 2][column % 2], giver, 4);
        const float lower = __shfl_sync(kFullMask, weights[column / 2][2 + column % 2], giver, 4);
#pragma unroll
        for (int d = 0; d < kHeadDim / 8; ++d) {
          const Quad<float> pair = read<2>(values, key, 8 * d + lane_index() % 4 * 2);
          for (int i = 0; i < 4; ++i) {
            outputs[d][i] += (i < 2 ? upper : lower) * pair[i % 2];
          }
        }
      }
    }
  }

 private:
  template <int kSize>
  __device__ static Quad<float> read(const char* rows, int row, int column) {
    struct alignas(kSize * sizeof(Element)) Run {
      Element values[kSize];
    };
    const Run run = *reinterpret_cast<const Run*>(rows + row * kPitch + column * sizeof(Element));
    Quad<float> floats{};
    for (int i = 0; i < kSize; ++i) {
      floats[i] = static_cast<float>(run.values[i]);
    }
    return floats;
  }

  const char* queries_;
};

template <class Element, int kHeadDim, int kPitch>
using WarpProducts =
    std::conditional_t<kHasMma<Element>, MmaSyncProducts<Element, kHeadDim, kPitch>,
                       std::conditional_t<std::is_same_v<Element, float> && kHasMma<Tf32>,
                                          SplitTf32Products<kHeadDim, kPitch>,
                                          SimtProducts<Element, kHeadDim, kPitch>>>;

}  // namespace tenon::cuda
