// Depthwise convolution of float32 or 16-bit floats in two dimensions, with any window and float32
// sums. A block takes a halo tile (see halo.hpp).
//
// A thread keeps to a quad of channels, and takes runs of outputs in one row. For each row of the
// window it holds up to seven taps in registers, and uses each input that it loads for every output
// of the run whose window covers it. Wider windows are cut into such pieces.
#include "backends/cuda_plugin/kernels/convolution/depthwise.hpp"
#include "backends/cuda_plugin/kernels/convolution/halo.cuh"

namespace tenon::cuda {
namespace {

template <class Element, int kRun>
class RunSums {
 public:
  // `x` and `weights` are in shared memory: the first tap of the first output, for the own quad.
  __device__ RunSums(const DepthwiseParams& p, const char* x, const Quad<float>* weights)
      : p_(p), x_(x), weights_(weights) {
    const HaloAxis& across = p.halo.across;
#pragma unroll 1
    for (int tap = 0; tap < across.taps;) {
      const int left = across.taps - tap;
      if (across.dilation != 1 || across.stride > 2 || left < 3) {
        tap += add_column(tap);
      } else {
        tap += across.stride == 1 ? add_widest<1>(tap, left) : add_widest<2>(tap, left);
      }
    }
  }

  Quad<float> sums[kRun] = {};

 private:
  // Each of these adds some columns of the window, from `first` on, and returns how many.

  template <int kStride>
  __device__ int add_widest(int first, int left) {
    if (left >= 7) return add_columns<7, kStride>(first);
    return left >= 5 ? add_columns<5, kStride>(first) : add_columns<3, kStride>(first);
  }

  template <int kTaps, int kStride>
  __device__ int add_columns(int first) {
    each_row(first, [&](const char* x, const Quad<float>* weights) {
      Quad<float> taps[kTaps];
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        taps[tap] = weights[tap * p_.slab_quads.value];
      }
#pragma unroll
      for (int column = 0; column < (kRun - 1) * kStride + kTaps; ++column) {
        const Quad<float> input = load_pixel(x, column);
#pragma unroll
        for (int output = 0; output < kRun; ++output) {
          const int tap = column - output * kStride;
          if (tap >= 0 && tap < kTaps) multiply_add(sums[output], input, taps[tap]);
        }
      }
    });
    return kTaps;
  }

  // For any stride and dilation.
  __device__ int add_column(int first) {
    each_row(first, [&](const char* x, const Quad<float>* weights) {
      const Quad<float> tap = *weights;
#pragma unroll
      for (int output = 0; output < kRun; ++output) {
        multiply_add(sums[output], load_pixel(x, output * p_.halo.across.stride), tap);
      }
    });
    return 1;
  }

  // Calls visit(x, weights) at one column of each row of the window.
  template <class Visit>
  __device__ void each_row(int column, Visit visit) const {
    const HaloParams& halo = p_.halo;
    const char* x = x_ + column * halo.across.dilation * halo.pixel_bytes;
    const Quad<float>* weights = weights_ + column * p_.slab_quads.value;
#pragma unroll 1
    for (int row = 0; row < halo.down.taps; ++row) {
      visit(x, weights);
      x += halo.down.dilation * halo.row_bytes;
      weights += halo.across.taps * p_.slab_quads.value;
    }
  }

  __device__ Quad<float> load_pixel(const char* x, int column) const {
    return load_quad(reinterpret_cast<const Element*>(x + column * p_.halo.pixel_bytes));
  }

  __device__ static void multiply_add(Quad<float>& sum, const Quad<float>& a,
                                      const Quad<float>& b) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      sum[i] = fmaf(a[i], b[i], sum[i]);
    }
  }

  const DepthwiseParams& p_;
  const char* x_;
  const Quad<float>* weights_;
};

template <class Element, int kRun>
__global__ void __launch_bounds__(kMostDepthwiseThreads, kRun == kLongRun ? 5 : 6)
    convolve_depthwise(const __grid_constant__ DepthwiseParams p) {
  const HaloParams& halo = p.halo;
  const HaloTile tile(halo);
  const auto [first_run, own_quad] = p.slab_quads.divide(threadIdx.x);
  const int quad = tile.slab() * p.slab_quads.value + own_quad;
  const int size = count_before(halo.channels, quad * kQuad, kQuad);
  Quad<float>* const bias = shared_memory<Quad<float>>() + own_quad;
  Quad<float>* const weights = bias + p.slab_quads.value;
  char* const inputs = shared_memory<char>() + p.tile_start;

  // Constant weights are loaded while the kernel that makes x is still running.
  prefetch_params(p);
  if (!halo.has_constant_weights) grid_dependency_sync();
#pragma unroll 1
  for (int tap = first_run; tap < halo.down.taps * halo.across.taps; tap += p.runs_at_once) {
    cp_async(shared_address(weights + tap * p.slab_quads.value),
             halo.weights + (int64_t{tap} * p.tap_quads + quad) * kChunkBytes,
             size > 0 ? kChunkBytes : 0);
  }
  grid_dependency_sync();
  tile.load(inputs);
  cp_async_commit();
  const int slab_channels = p.slab_quads.value * kQuad;
  load_bias(halo, tile.slab() * slab_channels, slab_channels, shared_memory<float>());
  cp_async_wait<0>();
  __syncthreads();
  if (size == 0) return;

    // Neighbouring threads take neighbouring rows, whose pitch keeps them in different banks.
#pragma unroll 1
  for (int run = first_run; run < p.runs; run += p.runs_at_once) {
    const auto [run_in_row, row] = halo.down.tile.divide(run);
    const int column = run_in_row * kRun;
    if (tile.pixel(row, column) == kNoPixel) continue;
    const char* const x = inputs + row * halo.down.stride * halo.row_bytes +
                          column * halo.across.stride * halo.pixel_bytes +
                          own_quad * kQuad * sizeof(Element);
    RunSums<Element, kRun> outputs(p, x, weights);
    int pixels[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      pixels[i] = tile.pixel(row, column + i);
    }
    write_outputs<Element>(halo.output, quad * kQuad, size, *bias, pixels, outputs.sums);
  }
}

__global__ void pack_taps(const __grid_constant__ PackTapsParams p) {
  const int64_t tap = thread_index() / p.padded_channels;
  const int64_t channel = thread_index() % p.padded_channels;
  const int64_t offset = channel * p.channel_stride + tap / p.window_width * p.down_stride +
                         tap % p.window_width * p.across_stride;
  grid_dependency_sync();
  if (tap >= p.taps) return;
  p.packed[thread_index()] = channel < p.channels ? load<float>(p.weight, offset) : 0;
}

}  // namespace

Kernel depthwise_convolution_kernel(tenon_dtype dtype, int run) {
  return for_float_type(dtype, [&]<class Element>(Element) {
    return for_least_size<kShortRun, kMiddleRun, kLongRun>(
        run, [](auto length) { return address_of(convolve_depthwise<Element, length()>); });
  });
}

Kernel pack_taps_kernel() {
  return address_of(pack_taps);
}

}  // namespace tenon::cuda
