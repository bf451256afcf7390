// The two kernels around the GEMM of a stem convolution (see stem.hpp).
//
// pair_rows packs an image or the filters, a thread to each chunk, and flags blocks that meet an
// infinity or a NaN. redo_rows gives a warp to each row of outputs, and computes the row again by
// direct convolution only if the GEMM read a flagged chunk for it.
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/stem.hpp"

namespace tenon::cuda {
namespace {

__device__ std::uint8_t* flags_after(void* packed, int64_t chunks) {
  return static_cast<std::uint8_t*>(packed) + chunks * kChunkBytes;
}

__global__ void pair_rows(const __grid_constant__ PairRowsParams p) {
  struct alignas(kChunkBytes) Chunk {
    std::uint16_t bits[2][kStemChannels];
  };
  const auto [packed_row, packed_x] = p.packed_width.divide(thread_index());
  const auto [image, pair] = p.pairs.divide(packed_row);
  const int x = packed_x - p.left;
  grid_dependency_sync();

  const bool exists = thread_index() < p.chunks;
  bool is_flagged = false;
  Chunk chunk{};
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int y = 2 * pair + row - p.top;
    const bool is_inside = exists && y >= 0 && y < p.height && x >= 0 && x < p.width;
    const std::uint16_t* const pixel =
        p.x + image * p.strides[0] + y * p.strides[2] + x * p.strides[3];
#pragma unroll
    for (int channel = 0; channel < kStemChannels; ++channel) {
      if (is_inside && channel < p.channels)
        chunk.bits[row][channel] = pixel[channel * p.strides[1]];
      is_flagged |= (chunk.bits[row][channel] & p.exponent_bits) == p.exponent_bits;
    }
  }
  if (exists) static_cast<Chunk*>(p.packed)[thread_index()] = chunk;
  is_flagged = __syncthreads_or(is_flagged);
  if (threadIdx.x == 0) flags_after(p.packed, p.chunks)[blockIdx.x] = is_flagged;
}

// Where the channels of a pixel start, among the packed elements.
__device__ int64_t pixel_offset(const RowPairs& layout, int image, int y, int x) {
  const int64_t chunk = (int64_t{image} * layout.pairs + y / 2) * layout.width + x;
  return (2 * chunk + y % 2) * kStemChannels;
}

// Whether the GEMM read a flagged chunk for the windows that start at the packed row `top`.
__device__ bool is_near_flag(const RedoRowsParams& p, int image, int top) {
  const int first_chunk = (image * p.x_layout.pairs + top / 2) * p.x_layout.width;
  const int last_chunk = first_chunk + p.weight_layout.pairs * p.x_layout.width - 1;
  const std::uint8_t* const flags = flags_after(p.x.data, p.x_chunks);
  bool is_flagged = false;
  for (int i = first_chunk / kBlockSize + lane_index(); i <= last_chunk / kBlockSize;
       i += kWarpSize) {
    is_flagged |= flags[i] != 0;
  }
  return __any_sync(kFullMask, is_flagged);
}

__device__ float window_sum(const RedoRowsParams& p, int image, int top, int left, int filter) {
  float sum = 0;
  for (int i = 0; i < p.window[0]; ++i) {
    for (int j = 0; j < p.window[1]; ++j) {
      const int64_t pixel = pixel_offset(p.x_layout, image, top + i, left + j);
      const int64_t tap = pixel_offset(p.weight_layout, filter, i, j);
      for (int channel = 0; channel < kStemChannels; ++channel) {
        sum += load<float>(p.x, pixel + channel) * load<float>(p.weight, tap + channel);
      }
    }
  }
  return sum;
}

__global__ void redo_rows(const __grid_constant__ RedoRowsParams p) {
  const int row = thread_index() / kWarpSize;
  const auto [image, y] = p.height.divide(row);
  const int top = y * p.stride[0];
  grid_dependency_sync();
  if (row >= p.rows || !is_near_flag(p, image, top)) return;

  const GemmOutput& to = p.output;
  for (int x = 0; x < p.width; ++x) {
    const int64_t pixel = int64_t{row} * p.width + x;
    for (int filter = lane_index(); filter < p.channels; filter += kWarpSize) {
      const float sum = window_sum(p, image, top, x * p.stride[1], filter);
      const int64_t residual = pixel * to.residual_pitch + filter * to.residual.step;
      store(
          to.y, pixel * to.y_pitch + filter * to.y.step,
          apply_epilogue(sum, to.bias, filter * to.bias.step, to.residual, residual, to.epilogue));
    }
  }
}

}  // namespace

Kernel pair_rows_kernel() {
  return address_of(pair_rows);
}

Kernel redo_rows_kernel() {
  return address_of(redo_rows);
}

}  // namespace tenon::cuda
