// Copies between views of one shape and type.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kCopyWordsPerThread = 4;

struct CopyParams {
  const void* x;
  void* y;
  Indexer<2> words;
};

// A copy to the part of y that begins at `start` along one axis.
struct AppendParams {
  CopyParams copy;
  const std::int64_t* start;
  std::int64_t count, size;  // Of x and of y, along the axis.
  std::int64_t axis_stride;  // Of y, in words.
  const char* label;
};

inline constexpr int kTransposeTile = 32;

// Smaller words get smaller blocks, so that each thread keeps as many bytes in flight.
TENON_HOST_DEVICE constexpr int transpose_threads(int word_bytes) {
  return word_bytes < 4 ? kBlockSize * word_bytes / 4 : kBlockSize;
}

// A batch of matrices, in which x is contiguous from row to row, and y from column to column.
struct TransposeParams {
  const void* x;
  void* y;
  std::int64_t rows, columns;
  std::int64_t x_row_stride, x_column_stride, y_row_stride, y_column_stride;
  FastDivmod<std::int64_t> row_tiles, column_tiles;
  Indexer<2> matrices;
};

Kernel copy_kernel(int word_bytes);
Kernel append_kernel(int word_bytes);
Kernel transpose_kernel(int word_bytes);

class CommandList;
void add_copy(const tenon_operand& x, const tenon_operand& y, CommandList& commands);

}  // namespace tenon::cuda
