// The 8-bit depthwise convolution. A thread takes a quad of channels of a few neighbouring pixels,
// which share its loads of the weights and of the epilogue's operands.
#include "backends/cuda_plugin/kernels/quantized/integer.cuh"

namespace tenon::cuda {
namespace {

__global__ void __launch_bounds__(kBlockSize, 2)
    integer_depthwise(const __grid_constant__ QuantizedDepthwiseParams p) {
  const Im2colImage& image = p.image;
  const auto [run, quad] = p.quads_per_pixel.divide(thread_index());
  const int first_pixel = run * kDepthwisePixels;
  const int channel = quad * kQuad;
  PixelWindow windows[kDepthwisePixels];
#pragma unroll
  for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
    windows[pixel] = PixelWindow(p, first_pixel + pixel, channel);
  }
  prefetch_params(p);
  grid_dependency_sync();
  if (first_pixel >= p.m) return;

  ColumnTerms terms[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    terms[i] = ColumnOperands(p.output, min(channel + i, p.n - 1)).with(read(p.output.of_a));
  }
  const uint32_t padding = padding_word(p);
  const bool is_signed = p.output.of_a.is_signed;

  // With the top bit of its selector set, prmt repeats the sign of a byte.
  const auto byte_of = [](uint32_t word, int i, bool extends_sign) {
    const uint32_t selector = extends_sign ? 0x8880 + 0x1111 * i : 0x4440 + i;
    uint32_t value;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(value) : "r"(word), "r"(selector));
    return value;
  };

  Quad<uint32_t> sums[kDepthwisePixels] = {};
  const int taps = image.window_height * image.window_width.value;
#pragma unroll 3
  for (int tap = 0; tap < taps; ++tap) {
    const auto [tap_y, tap_x] = image.window_width.divide(tap);
    const int down = tap_y * image.height.dilation;
    const int across = tap_x * image.width.dilation;
    const int64_t offset = PixelWindow::distance(image, down, across);
    const auto weights =
        *reinterpret_cast<const uint32_t*>(p.b + int64_t{tap} * p.b_pitch + channel);
#pragma unroll
    for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      const auto* const source =
          reinterpret_cast<const uint32_t*>(windows[pixel].corner() + offset);
      const uint32_t inputs = windows[pixel].is_inside(image, down, across) ? *source : padding;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        sums[pixel][i] +=
            byte_of(inputs, i, is_signed) * (byte_of(weights, i, true) - terms[i].zero);
      }
    }
  }

  const IntegerEpilogue epilogue(p.output, channel);
  const Quantizer quantizer(p.output.of_y);
  const int size = count_before(p.n, channel, kQuad);
#pragma unroll
  for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
    const int row = first_pixel + pixel;
    if (row >= p.m) break;
    epilogue.write(row, size, sums[pixel], terms, epilogue.fetch_residual(row, size), quantizer);
  }
}

}  // namespace

Kernel integer_depthwise_kernel() {
  return address_of(integer_depthwise);
}

}  // namespace tenon::cuda
