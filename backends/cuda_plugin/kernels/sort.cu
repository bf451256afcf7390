// A stable bitonic sort along the last dimension, for any type and shape (see sort.hpp). In
// sort_chunks a block does all the exchanges within 1,024 entries, in shared memory. Longer rows
// also need sort_across_chunks, in which a thread exchanges one pair in global memory.
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/sort.hpp"

namespace tenon::cuda {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

__device__ uint64_t ascending_key(const SortParams& p, int64_t offset) {
  if (backend::is_floating(p.x.dtype)) {
    const double value = load<double>(p.x, offset);
    if (isnan(value)) return UINT64_MAX;
    if (value == 0) return kSignBit;
    const uint64_t bits = __double_as_longlong(value);
    return value < 0 ? ~bits : bits | kSignBit;
  }
  const int64_t value = load<int64_t>(p.x, offset);
  if (p.x.dtype == TENON_UINT64) return value;
  return (value < 0 ? value + p.options.wrap : value) ^ kSignBit;
}

__device__ int64_t column_of(const SortParams& p, int64_t index) {
  return index & ((int64_t{1} << p.log_padded_length) - 1);
}

__device__ bool is_padding(const SortParams& p, int64_t index) {
  return index >> p.log_padded_length >= p.rows.count || column_of(p, index) >= p.length;
}

__device__ SortEntry read_entry(const SortParams& p, int64_t index) {
  const int64_t column = column_of(p, index);
  if (is_padding(p, index)) return {UINT64_MAX, column};
  const uint64_t key =
      ascending_key(p, p.rows.offset(index >> p.log_padded_length) + column * p.x_step);
  return {p.options.descending ? ~key : key, column};
}

__device__ void write_result(const SortParams& p, int64_t index, int64_t position) {
  if (is_padding(p, index)) return;
  const Offsets at = p.rows.offsets(index >> p.log_padded_length);
  const int64_t column = column_of(p, index);
  p.positions[at[2] + column * p.position_step] = position;
  if (p.values.data == nullptr) return;
  const int64_t from = at[0] + position * p.x_step;
  const int64_t to = at[1] + column * p.value_step;
  if (backend::is_floating(p.x.dtype)) {
    store(p.values, to, load<double>(p.x, from));
  } else {
    store(p.values, to, load<int64_t>(p.x, from));
  }
}

// Orders one of the pairs that are `distance` apart. entries[0] is entry `base` of the whole array.
__device__ void exchange(const SortParams& p, SortEntry* entries, int64_t base, int64_t pair,
                         int64_t distance, int64_t run) {
  const int64_t low = 2 * pair - (pair & (distance - 1));
  const SortEntry a = entries[low];
  const SortEntry b = entries[low + distance];
  const bool is_falling = a.key > b.key || (a.key == b.key && a.position > b.position);
  const bool must_rise = (column_of(p, base + low) & run) == 0;
  if (is_falling == must_rise) {
    entries[low] = b;
    entries[low + distance] = a;
  }
}

__global__ void __launch_bounds__(kSortThreads) sort_chunks(const __grid_constant__ SortParams p) {
  __shared__ SortEntry chunk[kSortChunk];
  const int64_t base = int64_t{blockIdx.x} * kSortChunk;
  const bool is_first = p.run <= kSortChunk;
  grid_dependency_sync();
#pragma unroll 1
  for (int i = threadIdx.x; i < kSortChunk; i += kSortThreads) {
    chunk[i] = is_first ? read_entry(p, base + i) : p.entries[base + i];
  }
  __syncthreads();
  for (int64_t run = is_first ? 2 : p.run; run <= p.run; run *= 2) {
    for (int distance = min(run, int64_t{kSortChunk}) / 2; distance > 0; distance /= 2) {
      exchange(p, chunk, base, threadIdx.x, distance, run);
      __syncthreads();
    }
  }
#pragma unroll 1
  for (int i = threadIdx.x; i < kSortChunk; i += kSortThreads) {
    if (p.run >= p.length) {
      write_result(p, base + i, chunk[i].position);
    } else {
      p.entries[base + i] = chunk[i];
    }
  }
}

__global__ void sort_across_chunks(const __grid_constant__ SortParams p) {
  grid_dependency_sync();
  exchange(p, p.entries, 0, thread_index(), p.distance, p.run);
}

}  // namespace

Kernel sort_chunks_kernel() {
  return address_of(sort_chunks);
}

Kernel sort_across_chunks_kernel() {
  return address_of(sort_across_chunks);
}

}  // namespace tenon::cuda
