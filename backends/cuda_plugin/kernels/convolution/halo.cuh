// The device side of halo.hpp: which tile a block takes, loading it, and storing its outputs.
#pragma once

#include "backends/cuda_plugin/kernels/convolution/halo.hpp"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/pixel_quads.cuh"

namespace tenon::cuda {

// As cp_async, for a source that is aligned only to its 16-bit halves.
__device__ inline void copy_by_halves(uint32_t target, const char* source, int bytes) {
  std::uint16_t halves[kChunkBytes / 2] = {};
#pragma unroll
  for (int i = 0; i < kChunkBytes / 2; ++i) {
    if (2 * i < bytes) halves[i] = reinterpret_cast<const std::uint16_t*>(source)[i];
  }
  uint4 chunk;
  memcpy(&chunk, halves, sizeof chunk);
  *static_cast<uint4*>(__cvta_shared_to_generic(target)) = chunk;
}

class HaloTile {
 public:
  __device__ explicit HaloTile(const HaloParams& p) : p_(p) {
    const auto [tile, slab] = p.slabs.divide(blockIdx.x);
    const auto [tile_row, across] = p.across.tiles.divide(tile);
    const auto [image, down] = p.down.tiles.divide(tile_row);
    slab_ = slab;
    image_ = image;
    top_ = first_output(p.down, down);
    left_ = first_output(p.across, across);
  }

  __device__ int slab() const { return slab_; }
  __device__ const char* image() const { return p_.x + image_ * p_.image_bytes; }

  // Where in x the window of one of the tile's outputs starts.
  __device__ int window_top(int row) const {
    return (top_ + row * p_.down.spacing) * p_.down.stride - p_.down.padding;
  }
  __device__ int window_left(int column) const {
    return (left_ + column * p_.across.spacing) * p_.across.stride - p_.across.padding;
  }

  // Starts to copy the tile's inputs to shared memory, with zeros for all that lies outside x.
  // Every thread must call it.
  __device__ void load(char* target) const {
    if (p_.is_aligned) return copy_chunks<4>(target, [](auto... chunk) { cp_async(chunk...); });
    copy_chunks<1>(target, [](auto... chunk) { copy_by_halves(chunk...); });
  }

  // The row of y's matrix of pixels for an output of the tile, or kNoPixel if it lies outside y.
  __device__ int pixel(int row, int column) const {
    const int y = top_ + row * p_.down.spacing;
    const int x = left_ + column * p_.across.spacing;
    const bool is_inside = y < p_.down.outputs && x < p_.across.outputs;
    return is_inside ? (image_ * p_.down.outputs + y) * p_.across.outputs + x : kNoPixel;
  }

 private:
  __device__ static int first_output(const HaloAxis& axis, int tile) {
    const auto [in_phase, phase] = axis.phases.divide(tile);
    return phase + in_phase * axis.tile.value * axis.spacing;
  }

  // A thread copies one chunk of one column down some rows, so that it only adds to its addresses.
  template <int kUnrolled, class Copy>
  __device__ void copy_chunks(char* target, Copy copy) const {
    const HaloAxis& down = p_.down;
    const HaloAxis& across = p_.across;
    const int64_t step = down.spacing * down.x_bytes;
#pragma unroll 1
    for (int i = threadIdx.x; i < p_.copiers; i += blockDim.x) {
      const auto [place_in_rows, chunk] = p_.slab_chunks.divide(i);
      const auto [part, column] = across.extent.divide(place_in_rows);
      const int first = part * p_.copier_rows;
      const int offset = (slab_ * p_.slab_chunks.value + chunk) * kChunkBytes;
      const unsigned x = window_left(0) + column * across.spacing;
      const int bytes = x < across.inputs ? count_before(p_.channel_bytes, offset, kChunkBytes) : 0;
      int y = window_top(0) + first * down.spacing;
      const char* source = image() + y * down.x_bytes + x * across.x_bytes + offset;
      uint32_t place = shared_address(target) + first * p_.row_bytes + column * p_.pixel_bytes +
                       chunk * kChunkBytes;
#pragma unroll kUnrolled
      for (int rows = min(p_.copier_rows, down.extent.value - first); rows > 0; --rows) {
        copy(place, source, static_cast<unsigned>(y) < down.inputs ? bytes : 0);
        y += down.spacing;
        source += step;
        place += p_.row_bytes;
      }
    }
  }

  const HaloParams& p_;
  int slab_, image_, top_, left_;
};

// Copies the bias of `count` channels from `first` on to shared memory, with zeros where there is
// none. Every thread must call it.
__device__ inline void load_bias(const HaloParams& p, int first, int count, float* target) {
  const Quads& bias = p.output.bias;
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const bool exists = bias.data != nullptr && first + i < p.channels;
    target[i] = exists ? widen_bits(bias, fetch_bits(bias, (first + i) * bias.step)) : 0;
  }
}

__device__ inline void add_quad(Quad<float>& total, const Quad<float>& term) {
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    total[i] += term[i];
  }
}

// Applies the epilogue to the sums of one quad of channels, of which y has the first `size`, and
// stores sums[i] at pixels[i].
template <class Input, int kCount>
__device__ void write_outputs(const GemmOutput& to, int channel, int size, const Quad<float>& bias,
                              const int (&pixels)[kCount], Quad<float> (&sums)[kCount]) {
#pragma unroll
  for (Quad<float>& sum : sums) {
    add_quad(sum, bias);
  }
  if (to.residual.data != nullptr) {
    with_float_type(to.residual.dtype, [&]<class Element>(Element) {
      QuadWords<Element> words[kCount];
      QuadColumn(to.residual, channel, to.residual_pitch, size).fetch<Element>(pixels, words);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        add_quad(sums[i], widen_quad<Element>(words[i]));
      }
    });
  }
  activate_quads<Input>(sums, to.epilogue);
  QuadColumn(to.y, channel, to.y_pitch, size).store(pixels, sums);
}

}  // namespace tenon::cuda
