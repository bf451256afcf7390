// Copies between two views of one shape and type.
//
// copy_words takes any strides: a thread moves four words, each as wide as the layouts allow.
// transpose is chosen when x and y are contiguous along different dimensions: a block passes one
// tile of 32 by 32 elements through shared memory, so that both its loads and its stores coalesce.
// append_words is a copy whose target moves with a position in device memory: a thread to a word.
#include "backends/cuda_plugin/kernels/copy.hpp"
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/fault.hpp"

namespace tenon::cuda {
namespace {

template <class Word>
__global__ void copy_words(const __grid_constant__ CopyParams p) {
  grid_dependency_sync();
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
__global__ void append_words(const __grid_constant__ AppendParams p, Fault* fault) {
  const Offsets at = p.copy.words.offsets(thread_index());
  grid_dependency_sync();
  if (thread_index() >= p.copy.words.count) return;
  const Word word = static_cast<const Word*>(p.copy.x)[at[0]];
  const int64_t start = checked_start(*p.start, p.count, p.size, p.label, fault);
  if (start >= 0) static_cast<Word*>(p.copy.y)[at[1] + start * p.axis_stride] = word;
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
  const int rows = count_before(p.rows, first_row, kTransposeTile);
  const int columns = count_before(p.columns, first_column, kTransposeTile);
  const int lane = lane_index(), warp = warp_index();
  const Word* x = static_cast<const Word*>(p.x) + at[0] + (first_row + lane) * p.x_row_stride +
                  (first_column + warp) * p.x_column_stride;
  Word* y = static_cast<Word*>(p.y) + at[1] + (first_row + warp) * p.y_row_stride +
            (first_column + lane) * p.y_column_stride;
  grid_dependency_sync();

  Word words[kTransposeTile / kWarps] = {};
#pragma unroll
  for (int pass = 0; pass < kTransposeTile / kWarps; ++pass, x += kWarps * p.x_column_stride) {
    if (lane < rows && pass * kWarps + warp < columns) words[pass] = *x;
  }
#pragma unroll
  for (int pass = 0; pass < kTransposeTile / kWarps; ++pass) {
    tile[pass * kWarps + warp][lane] = words[pass];
  }
  __syncthreads();
#pragma unroll
  for (int row = 0; row < kTransposeTile; row += kWarps, y += kWarps * p.y_row_stride) {
    if (row + warp < rows && lane < columns) *y = tile[lane][row + warp];
  }
}

}  // namespace

Kernel copy_kernel(int word_bytes) {
  return for_word_size(word_bytes,
                       [](auto word) { return address_of(copy_words<decltype(word)>); });
}

Kernel append_kernel(int word_bytes) {
  return for_word_size(word_bytes,
                       [](auto word) { return address_of(append_words<decltype(word)>); });
}

Kernel transpose_kernel(int word_bytes) {
  return for_word_size(word_bytes, [](auto word) { return address_of(transpose<decltype(word)>); });
}

}  // namespace tenon::cuda
