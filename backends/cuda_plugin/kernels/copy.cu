#include "backends/cuda_plugin/kernels/copy.hpp"
#include "backends/cuda_plugin/kernels/device.cuh"

namespace tenon::cuda {
namespace {

template <class Word>
__global__ void copy_words(const __grid_constant__ CopyParams p) {
  await_inputs();
  const int64_t first = int64_t{blockIdx.x} * kBlockSize * kCopyWordsPerThread + threadIdx.x;
  Word words[kCopyWordsPerThread];
  int64_t targets[kCopyWordsPerThread];
#pragma unroll
  for (int i = 0; i < kCopyWordsPerThread; ++i) {
    if (first + i * kBlockSize >= p.words.count) break;
    const Offsets at = p.words.offsets(first + i * kBlockSize);
    words[i] = static_cast<const Word*>(p.x)[at[0]];
    targets[i] = at[1];
  }
#pragma unroll
  for (int i = 0; i < kCopyWordsPerThread; ++i) {
    if (first + i * kBlockSize < p.words.count) static_cast<Word*>(p.y)[targets[i]] = words[i];
  }
}

template <class Word>
__global__ void transpose(const __grid_constant__ TransposeParams p) {
  constexpr int kWarps = transpose_threads(sizeof(Word)) / kWarpSize;
  __shared__ Word tile[kTransposeTile][kTransposeTile + 1];  // Padded against bank conflicts.
  const auto [band, column_tile] = p.column_tiles.divide(blockIdx.x);
  const auto [matrix, row_tile] = p.row_tiles.divide(band);
  const Offsets at = p.matrices.offsets(matrix);
  const int64_t first_row = row_tile * kTransposeTile;
  const int64_t first_column = column_tile * kTransposeTile;
  await_inputs();

#pragma unroll
  for (int pass = 0; pass < kTransposeTile / kWarps; ++pass) {
    const int across = pass * kWarps + warp_index();
    const int64_t row = first_row + lane_index();
    const int64_t column = first_column + across;
    if (row >= p.rows || column >= p.columns) continue;
    tile[across][lane_index()] =
        static_cast<const Word*>(p.x)[at[0] + row * p.x_row_stride + column * p.x_column_stride];
  }
  __syncthreads();
#pragma unroll
  for (int pass = 0; pass < kTransposeTile / kWarps; ++pass) {
    const int across = pass * kWarps + warp_index();
    const int64_t row = first_row + across;
    const int64_t column = first_column + lane_index();
    if (row >= p.rows || column >= p.columns) continue;
    static_cast<Word*>(p.y)[at[1] + row * p.y_row_stride + column * p.y_column_stride] =
        tile[lane_index()][across];
  }
}

}  // namespace

Kernel copy_kernel(int word_bytes) {
  return for_word_size(word_bytes,
                       [](auto word) { return address_of(copy_words<decltype(word)>); });
}

Kernel transpose_kernel(int word_bytes) {
  return for_word_size(word_bytes, [](auto word) { return address_of(transpose<decltype(word)>); });
}

}  // namespace tenon::cuda
