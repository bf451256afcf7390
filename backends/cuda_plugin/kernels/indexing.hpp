// Gather and scatter. A line is the run of elements along the axis.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct GatherParams {
  const void* x;
  void* y;
  Elements indices;
  std::int64_t axis_size;    // The size of x along the axis.
  std::int64_t axis_stride;  // The stride of x along the axis, in words.
  Indexer<3> words;          // Offsets in x with its axis left out, in y and in the indices.
  const char* label;
  // The outermost dimension is cut into a part for each of a thread's words. `words` counts the
  // first part, and each of the others lies this much further on.
  Offsets<3> part_step;
  std::int64_t all_words;
};

// Updates to one element are applied by one thread in the order of the axis, with no atomics.
struct ScatterParams {
  Elements y, updates, indices;
  tenon_combiner combiner;
  std::int64_t axis_size;  // The size of y along the axis.
  std::int64_t length;     // The updates in a line.
  std::int64_t y_step, update_step, index_step;

  // If not null, the positions that sort each line of indices, and a thread takes one run of equal
  // indices. Otherwise it takes a line.
  const std::int64_t* order;

  FastDivmod<std::int64_t> line_count;
  Indexer<4> lines;  // Where a line starts in the updates, y, the indices and the order.
  const char* label;
};

// A thread of a large gather has this many words in flight, and otherwise one.
inline constexpr int kManyGatheredWords = 4;
Kernel gather_kernel(int word_bytes, int words_per_thread);

Kernel scatter_kernel(tenon_dtype value_type);

// A scatter for few targets, and not for assignments: a block takes one element of y and searches
// the line of indices for its updates, which it combines in a fixed tree.
inline constexpr int kSearchThreads = 512;
Kernel scatter_by_search_kernel(tenon_dtype value_type);

}  // namespace tenon::cuda
