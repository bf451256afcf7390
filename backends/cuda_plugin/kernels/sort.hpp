// A sort of (key, column) pairs, which are all distinct, so that it is stable. Blocks sort runs of
// up to a chunk, and passes over global memory then merge the runs of each row in pairs.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kSortChunk = 1024;
inline constexpr int kSortThreads = kSortChunk / 2;

struct alignas(kChunkBytes) SortEntry {
  std::uint64_t key;  // Rises in the wanted order.
  std::int64_t column;
};

// The elements of x that take part, as rows of columns.
struct SortRows {
  Elements x;
  std::int64_t step;
  bool descending;
  std::int64_t wrap;  // Added to negative integers, as to indices.
  std::int64_t length;
  // For each column of each row, its position in x, in rising order. If null, that is the column.
  const std::int64_t* candidates;
  Indexer<3> starts;  // Of a row in x, the values and the positions.
};

struct SortParams {
  SortRows rows;
  Elements values;
  std::int64_t* positions;
  std::int64_t value_step, position_step;
  std::int64_t kept;  // How many of each row's results are written.

  std::int64_t run;                  // The length of the runs that are made, or merged.
  FastDivmod<std::int64_t> per_row;  // The runs in a row, or for a merge its entries.
  const SortEntry* from;
  SortEntry* to;  // Null in the last kernel, which writes the results.
};

// Sorts runs whose length is a power of two, a chunk of them to a block.
Kernel sort_runs_kernel();

// Merges neighbouring runs, a thread to an entry.
Kernel merge_runs_kernel();

// All of x, along its last dimension, for these results. `values` may be absent.
SortRows sort_rows_of(const tenon_operand& x, const tenon_operand& values,
                      const tenon_operand& positions, bool descending);

std::int64_t sort_workspace_bytes(std::int64_t rows, std::int64_t length);

// Appends a sort that gives as many of each row's first results as `positions` has room for.
class CommandList;
void add_sort(const SortRows& rows, const tenon_operand& values, const tenon_operand& positions,
              void* workspace, CommandList& commands);

}  // namespace tenon::cuda
