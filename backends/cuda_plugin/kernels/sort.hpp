// A bitonic sort of (key, position) pairs, which are all distinct, so that it is stable. Rows are
// padded to a power of two and laid end to end, and a block sorts one chunk of that array.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kSortChunk = 1024;
inline constexpr int kSortThreads = kSortChunk / 2;

struct SortEntry {
  std::uint64_t key;  // Ordered as the element is.
  std::int64_t position;
};

struct SortOptions {
  bool descending = false;
  std::int64_t wrap = 0;  // Added to negative integers, as to indices.
};

struct SortParams {
  Elements x, values;
  std::int64_t* positions;
  std::int64_t x_step, value_step, position_step;
  SortOptions options;
  std::int64_t length;
  int log_padded_length;
  SortEntry* entries;  // Holds the entries between kernels.

  std::int64_t run;       // The length of the sorted runs that this kernel works toward.
  std::int64_t distance;  // The gap between the entries that sort_across_chunks compares.

  Indexer<3> rows;  // Where a row starts in x, the values and the positions.
};

// Does all the exchanges within a chunk. It reads x if a run fits in one, and writes the results if
// a run is a row.
Kernel sort_chunks_kernel();

// Does the exchanges at one distance, a thread to a pair.
Kernel sort_across_chunks_kernel();

class CommandList;
std::int64_t sort_workspace_bytes(const tenon_operand& x);

// Appends a sort of x along its last dimension. `values` may be absent.
void add_sort(const tenon_operand& x, const tenon_operand& values, const tenon_operand& positions,
              const SortOptions& options, void* workspace, CommandList& commands);

}  // namespace tenon::cuda
