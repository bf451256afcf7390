// Max and average pooling of channels-last (NHWC) images of float32 or a 16-bit float. It is chosen
// for undilated 2-D windows when the channels fill whole, aligned chunks. A thread takes one chunk
// of the channels of one output pixel.
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/images/pool.hpp"

namespace tenon::cuda {
namespace {

// The pixels of one window along one axis.
struct Span {
  __device__ Span(const PixelPoolParams::Axis& axis, int output) {
    const int origin = output * axis.stride - axis.pad_before;
    first = max(origin, 0);
    end = min(origin + axis.taps, axis.size);
    padded_count = min(axis.taps, axis.size + axis.pad_after - origin);
  }

  __device__ int count(bool with_padding) const {
    return with_padding ? padded_count : max(end - first, 0);
  }

  int first, end, padded_count;
};

template <class Element, bool kIsMax>
__global__ void __launch_bounds__(kBlockSize)
    pool_pixels(const __grid_constant__ PixelPoolParams p) {
  constexpr int kSize = kChunkBytes / sizeof(Element);
  constexpr int kInFlight = 3;
  struct alignas(kChunkBytes) Chunk {
    Element values[kSize];
  };
  const auto [pixel, chunk] = p.chunks_per_pixel.divide(thread_index());
  const auto [line, output_x] = p.width.outputs.divide(pixel);
  const auto [image, output_y] = p.height.outputs.divide(line);
  const Span down(p.height, output_y), across(p.width, output_x);
  const Chunk* const x = static_cast<const Chunk*>(p.x) + image * p.image_chunks + chunk;
  float totals[kSize];
  for (float& total : totals) {
    total = kIsMax ? -INFINITY : 0;
  }
  grid_dependency_sync();
  if (thread_index() >= p.chunks) return;

#pragma unroll 1
  for (int row = down.first; row < down.end; ++row) {
#pragma unroll 1
    for (int column = across.first; column < across.end; column += kInFlight) {
      Chunk taps[kInFlight];
#pragma unroll
      for (int f = 0; f < kInFlight; ++f) {
        taps[f] = x[row * p.height.chunks + min(column + f, across.end - 1) * p.width.chunks];
      }
#pragma unroll
      for (int i = 0; i < kInFlight * kSize; ++i) {
        const float value = static_cast<float>(taps[i / kSize].values[i % kSize]);
        float& total = totals[i % kSize];
        if (kIsMax) total = max_nan(total, value);
        if (!kIsMax && column + i / kSize < across.end) total += value;
      }
    }
  }
  const float count =
      kIsMax ? 1
             : static_cast<float>(down.count(p.counts_padding)) * across.count(p.counts_padding);
  Chunk result;
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    result.values[i] = static_cast<Element>(totals[i] / count);
  }
  static_cast<Chunk*>(p.y)[thread_index()] = result;
}

template <class Element>
Kernel find_kernel(bool is_max) {
  return address_of(is_max ? pool_pixels<Element, true> : pool_pixels<Element, false>);
}

}  // namespace

Kernel pixel_pool_kernel(tenon_dtype dtype, bool is_max) {
  if (dtype == TENON_FLOAT32) return find_kernel<float>(is_max);
  return dtype == TENON_FLOAT16 ? find_kernel<__half>(is_max) : find_kernel<__nv_bfloat16>(is_max);
}

}  // namespace tenon::cuda
