// Quantises the float32 activations of an 8-bit product, a quad at a time. For dynamic
// quantisation, find_ranges first leaves a range for each of its blocks, which every warp of the
// next kernel joins for itself.
//
// Each kernel has an instance for a flat tensor, whose source and target are both runs of whole,
// aligned quads. On small tensors the time goes on latency, so its short code matters.
#include "backends/cuda_plugin/kernels/quantized/rounding.cuh"

namespace tenon::cuda {
namespace {

// Evenly spaced quads of the source, which a thread has in flight together. What lies past the end
// is zeros.
template <bool kIsFlat>
struct Batch {
  static constexpr int kSize = kIsFlat ? 4 : 1;

  __device__ Batch(const QuantizeParams& p, int64_t first, int64_t spacing) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const int64_t index = first + i * spacing;
      quads[i] = {};
      if (index >= p.quads.count) continue;
      if constexpr (kIsFlat) {
        quads[i] = element<Quad<float>>(p.source, index);
      } else {
        const Quads floats{{p.source.data, TENON_FLOAT32}, p.source.is_vector, p.source.step};
        quads[i] = decode(floats, fetch<float>(floats, p.quads.offset(index), p.quads.size(index)));
      }
    }
  }

  Quad<float> quads[kSize];
};

template <bool kIsFlat>
__global__ void __launch_bounds__(kRangeThreads)
    find_ranges(const __grid_constant__ QuantizeParams p) {
  prefetch_params(p);
  grid_dependency_sync();
  const int64_t spacing = gridDim.x * blockDim.x;
  Range range{};
#pragma unroll 1
  for (int64_t first = thread_index(); first < p.quads.count;
       first += Batch<kIsFlat>::kSize * spacing) {
    const Batch<kIsFlat> batch(p, first, spacing);
    for (const Quad<float>& quad : batch.quads) {
      range = join(range, quad);
    }
  }
  range = join_in_block(range);
  if (threadIdx.x == 0) p.found->of_blocks[blockIdx.x] = range;
}

__device__ Quantizer dynamic_quantizer(const QuantizeParams& p) {
  const ScaleAndZero q = quantization_for(join_all(p.found->of_blocks, p.range_count));
  if (thread_index() == 0) {
    p.found->scale = q.scale;
    p.found->zero = q.zero;
  }
  return {q, false};
}

template <bool kIsFlat>
__global__ void __launch_bounds__(kBlockSize) quantize(const __grid_constant__ QuantizeParams p) {
  constexpr int kSize = Batch<kIsFlat>::kSize;
  prefetch_params(p);
  grid_dependency_sync();
  const int64_t spacing = gridDim.x * blockDim.x;
  Batch<kIsFlat> batch(p, thread_index(), spacing);
  const Quantizer quantizer = p.range_count > 0 ? dynamic_quantizer(p) : Quantizer(p.given);
#pragma unroll 1
  for (int64_t first = thread_index(); first < p.quads.count; first += kSize * spacing) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const int64_t index = first + i * spacing;
      if (index >= p.quads.count) return;
      if constexpr (kIsFlat) {
        element<uint32_t>(p.target, index) = quantizer(batch.quads[i]);
      } else {
        quantizer.store(p.target, p.quads.offset(index, 1), p.quads.size(index), batch.quads[i]);
      }
    }
    batch = Batch<kIsFlat>(p, first + kSize * spacing, spacing);
  }
}

}  // namespace

Kernel find_ranges_kernel(bool is_flat) {
  return address_of(is_flat ? find_ranges<true> : find_ranges<false>);
}

Kernel quantize_kernel(bool is_flat) {
  return address_of(is_flat ? quantize<true> : quantize<false>);
}

}  // namespace tenon::cuda
