// Packs quantised weights into the forms of packing.hpp, from any strides. For constants this runs
// once, so the kernels are plain.
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"

namespace tenon::cuda {
namespace {

__global__ void pack_integers(const __grid_constant__ PackIntegersParams p) {
  grid_dependency_sync();
  const IntegerLayout& layout = p.layout;
  const int64_t column = thread_index() / kWarpSize;
  if (column >= layout.columns) return;
  uint32_t sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < layout.taps; ++tap) {
    const std::uint8_t* const source = p.source + column * p.column_stride +
                                       tap / p.window_width * p.down_stride +
                                       tap % p.window_width * p.across_stride;
    char* const target = p.target + column * layout.column_pitch + tap * layout.tap_pitch;
    for (int channel = lane_index(); channel < layout.padded_channels; channel += kWarpSize) {
      int weight = 0;
      if (channel < layout.channels) {
        const std::uint8_t byte = source[channel * p.channel_stride];
        weight = p.is_signed ? static_cast<std::int8_t>(byte) : byte - kUnsignedOffset;
      }
      target[channel] = static_cast<char>(weight);
      sum += weight;
    }
  }
  sum = warp_reduce(sum, kWarpSize, [](uint32_t a, uint32_t b) { return a + b; });
  if (lane_index() == 0) reinterpret_cast<uint32_t*>(p.target + layout.sums_offset)[column] = sum;
}

template <int kBits>
__device__ void pack_lane(const PackBlocksParams& p, int64_t strip, int64_t step) {
  constexpr uint32_t kMask = (1 << kBits) - 1;
  const int64_t first_byte = (step * kStepDepth + lane_index() % 4 * kQuad) * kBits / 8;
  const char* const source = p.source + first_byte / p.block_bytes * p.strides[1] +
                             first_byte % p.block_bytes * p.strides[2];
  uint32_t words[words_per_lane(kBits)] = {};
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const int64_t column = strip * kStripColumns + lane_index() / 4 + r % 2 * 8;
    if (column >= p.columns) continue;
    const CodePlace place = place_of_register(r, kBits);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int bit = (r / 2 * 2 + half) * kBits;
      const std::uint8_t byte = source[column * p.strides[0] + bit / 8 * p.strides[2]];
      words[place.word] |= (byte >> bit % 8 & kMask) << (place.shift + 16 * half);
    }
  }
#pragma unroll
  for (int i = 0; i < words_per_lane(kBits); ++i) {
    reinterpret_cast<uint32_t*>(p.target)[thread_index() * words_per_lane(kBits) + i] = words[i];
  }
}

__global__ void pack_codes(const __grid_constant__ PackBlocksParams p) {
  grid_dependency_sync();
  const int64_t strip = thread_index() / kWarpSize / p.length;
  const int64_t step = thread_index() / kWarpSize % p.length;
  if (strip * kStripColumns >= p.columns) return;
  if (p.bits == 4) {
    pack_lane<4>(p, strip, step);
  } else {
    pack_lane<8>(p, strip, step);
  }
}

__global__ void pack_block_values(const __grid_constant__ PackBlocksParams p) {
  grid_dependency_sync();
  const int64_t index = thread_index();
  const int64_t strip = index / kStripColumns / p.length;
  const int64_t block = index / kStripColumns % p.length;
  if (strip * kStripColumns >= p.columns) return;
  const int64_t column = strip * kStripColumns + index % kStripColumns / 2 + index % 2 * 8;
  const auto copy = [&](auto zero) {
    using Word = decltype(zero);
    const char* const source = p.source + column * p.strides[0] + block * p.strides[1];
    reinterpret_cast<Word*>(p.target)[index] =
        column < p.columns ? *reinterpret_cast<const Word*>(source) : zero;
  };
  if (p.bits == 16) {
    copy(std::uint16_t{});
  } else {
    copy(uint32_t{});
  }
}

}  // namespace

Kernel pack_integers_kernel() {
  return address_of(pack_integers);
}

Kernel pack_codes_kernel() {
  return address_of(pack_codes);
}

Kernel pack_block_values_kernel() {
  return address_of(pack_block_values);
}

}  // namespace tenon::cuda
