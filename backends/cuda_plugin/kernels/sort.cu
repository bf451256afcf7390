// A stable sort along the last dimension, for any type and shape (see sort.hpp). In sort_runs a
// block takes 1,024 entries through a bitonic network in shared memory. Longer rows also need
// merge_runs, in which a thread finds its entry's place by a binary search of the other run.
#include "backends/cuda_plugin/kernels/sort.hpp"
#include "backends/cuda_plugin/kernels/sort_keys.cuh"

namespace tenon::cuda {
namespace {

__device__ bool comes_before(const SortEntry& a, const SortEntry& b) {
  return a.key < b.key || (a.key == b.key && a.column < b.column);
}

// Hands the entry that has reached this place to the next kernel, or writes it as a result.
__device__ void deliver(const SortParams& p, int64_t row, int64_t place, const SortEntry& entry) {
  if (p.to != nullptr) {
    p.to[row * p.rows.length + place] = entry;
    return;
  }
  if (place >= p.kept) return;
  const Offsets at = p.rows.starts.offsets(row);
  const int64_t position = position_of(p.rows, row, entry.column);
  p.positions[at[2] + place * p.position_step] = position;
  if (p.values.data == nullptr) return;
  const int64_t from = at[0] + position * p.rows.step;
  const int64_t to = at[1] + place * p.value_step;
  if (backend::is_floating(p.rows.x.dtype)) {
    store(p.values, to, load<double>(p.rows.x, from));
  } else {
    store(p.values, to, load<int64_t>(p.rows.x, from));
  }
}

// Where an entry of the block's chunk belongs. Rows are padded to whole runs.
struct Slot {
  __device__ Slot(const SortParams& p, int index) {
    const int run = p.run;
    const auto [quotient, remainder] =
        p.per_row.divide(int64_t{blockIdx.x} * (kSortChunk / run) + index / run);
    row = quotient;
    column = remainder * run + index % run;
    is_padding = row >= p.rows.starts.count || column >= p.rows.length;
  }

  int64_t row;
  int64_t column;
  bool is_padding;
};

__global__ void __launch_bounds__(kSortThreads) sort_runs(const __grid_constant__ SortParams p) {
  __shared__ SortEntry chunk[kSortChunk];
  grid_dependency_sync();
#pragma unroll 1
  for (int i = threadIdx.x; i < kSortChunk; i += kSortThreads) {
    const Slot slot(p, i);
    const int64_t start = p.rows.starts.offset(slot.row);
    chunk[i] = {slot.is_padding ? UINT64_MAX : key_of(p.rows, slot.row, start, slot.column),
                slot.column};
  }
  __syncthreads();
  const int run = p.run;
  for (int size = 2; size <= run; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const int low = 2 * threadIdx.x - (threadIdx.x & (distance - 1));
      const SortEntry a = chunk[low];
      const SortEntry b = chunk[low + distance];
      const bool must_rise = size == run || (low & size) == 0;
      if (comes_before(b, a) == must_rise) {
        chunk[low] = b;
        chunk[low + distance] = a;
      }
      __syncthreads();
    }
  }
#pragma unroll 1
  for (int i = threadIdx.x; i < kSortChunk; i += kSortThreads) {
    const Slot slot(p, i);
    if (!slot.is_padding) deliver(p, slot.row, slot.column, chunk[i]);
  }
}

__global__ void merge_runs(const __grid_constant__ SortParams p) {
  grid_dependency_sync();
  const auto [row, place] = p.per_row.divide(thread_index());
  if (row >= p.rows.starts.count) return;
  const SortEntry* const entries = p.from + row * p.rows.length;
  const SortEntry entry = entries[place];
  const int64_t own_run = place & -p.run;
  const int64_t other_run = own_run ^ p.run;  // The last run of a row may have none.
  int64_t low = other_run;
  for (int64_t high = min(other_run + p.run, p.rows.length); low < high;) {
    const int64_t middle = (low + high) / 2;
    if (comes_before(entries[middle], entry)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  deliver(p, row, min(own_run, other_run) + (place - own_run) + (low - other_run), entry);
}

}  // namespace

Kernel sort_runs_kernel() {
  return address_of(sort_runs);
}

Kernel merge_runs_kernel() {
  return address_of(merge_runs);
}

}  // namespace tenon::cuda
