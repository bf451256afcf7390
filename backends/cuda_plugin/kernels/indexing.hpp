// Gather and scatter. A line is the run of elements along the axis.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct GatherParams {
  const void* x;
  void* y;
  Elements indices;
  std::int64_t axis_size;    // Of x.
  std::int64_t axis_stride;  // Of x, in words.
  Indexer<3> words;          // Of x with its axis left out, y and the indices.
  const char* label;
};

// Updates to one element are applied by one thread in the order of the axis, with no atomics.
struct ScatterParams {
  Elements y, updates, indices;
  tenon_combiner combiner;
  std::int64_t axis_size;  // Of y.
  std::int64_t length;     // Of a line of updates.
  std::int64_t y_step, update_step, index_step;

  // If not null, the positions that sort each line of indices, and a thread takes one run of equal
  // indices. Otherwise it takes a line.
  const std::int64_t* order;

  FastDivmod<std::int64_t> line_count;
  Indexer<4> lines;  // Of the updates, y, the indices and the order.
  const char* label;
};

Kernel gather_kernel(int word_bytes);
Kernel scatter_kernel(tenon_dtype value_type);

// For few targets, and not for assignments: a block takes one element of y and searches the line of
// indices for its updates, which it combines in a fixed tree.
inline constexpr int kSearchThreads = 512;
Kernel scatter_by_search_kernel(tenon_dtype value_type);

}  // namespace tenon::cuda
