// Convolution in two dimensions on mma.sync, for groups with few channels: ResNeXt's and RegNet's,
// channel multipliers, and ungrouped layers with few inputs or outputs. A block takes a halo tile
// (see halo.hpp) and the weights of its slab's bands (see narrow.hpp).
//
// A warp multiplies a strip of the tile's pixels by a panel of weights. ldmatrix takes an address
// for each row, so it gathers the windows straight from the tile. Float32 factors are each split
// into two TF32 terms, of whose products only the smallest is dropped.
//
// The zeros of a band, and that split, can turn an infinity or a neighbour's NaN into a NaN. They
// make no other mistake, so the sums that are NaN are computed again, directly.
#include "backends/cuda_plugin/kernels/convolution/halo.cuh"
#include "backends/cuda_plugin/kernels/convolution/narrow.hpp"

namespace tenon::cuda {
namespace {

// The type whose elements lie in memory, and the one that mma takes.
template <class Element>
using Stored = std::conditional_t<std::is_same_v<Element, Tf32>, float, Element>;
template <class Element>
using Multiplied = std::conditional_t<std::is_same_v<Element, float>, Tf32, Element>;

// Rounds the floats of `high` to TF32, and returns what that took off.
__device__ Fragment split_tf32(Fragment& high) {
  constexpr uint32_t kHalfUnit = 1 << 12;
  constexpr uint32_t kKeptBits = ~(2 * kHalfUnit - 1);
  Fragment low;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float value = __uint_as_float(high.words[i]);
    high.words[i] = (high.words[i] + kHalfUnit) & kKeptBits;
    low.words[i] = __float_as_uint(value - __uint_as_float(high.words[i]));
  }
  return low;
}

template <class Element>
__device__ void multiply_step(Accumulators (&sums)[2], Fragment a, Fragment b) {
  if constexpr (std::is_same_v<Element, float>) {
    // The tensor cores truncate their sums, so the long one is kept outside them.
    const Fragment low_a = split_tf32(a);
    const Fragment low_b = split_tf32(b);
    Accumulators step[2] = {};
    mma_pair<Tf32>(step[0], step[1], low_a, b);
    mma_pair<Tf32>(step[0], step[1], a, low_b);
    mma_pair<Tf32>(step[0], step[1], a, b);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      sums[i / 4][i % 4] += step[i / 4][i % 4];
    }
  } else {
    mma_pair<Element>(sums[0], sums[1], rounded_for<Element>(a), rounded_for<Element>(b));
  }
}

// Where the window of one of the tile's pixels starts in the tile.
__device__ int window_offset(const NarrowParams& p, int pixel) {
  const auto [row, column] = p.halo.across.tile.divide(pixel);
  return row * p.window_row_bytes + column * p.window_column_bytes;
}

__device__ int tap_offset(const NarrowParams& p, int tap) {
  const HaloParams& halo = p.halo;
  const auto [row, column] = p.window_width.divide(tap);
  return row * halo.down.dilation * halo.row_bytes +
         column * halo.across.dilation * halo.pixel_bytes;
}

// One output of one of the slab's bands, from the inputs of its own group alone.
template <class Element>
__device__ float sum_directly(const NarrowParams& p, int band, int output, int pixel) {
  const BandLayout& layout = p.layout;
  const char* const weights = shared_memory<char>() + band * layout.band_bytes();
  const char* const window = shared_memory<char>() + p.tile_start + window_offset(p, pixel) +
                             band * layout.chunks * kChunkBytes;
  const int first = output / layout.group_outputs * layout.group_inputs;
  float sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < layout.taps; ++tap) {
    const auto* const x = reinterpret_cast<const Element*>(window + tap_offset(p, tap));
#pragma unroll 1
    for (int input = first; input < first + layout.group_inputs; ++input) {
      const char* const weight = weights + layout.offset_of(output, tap, input);
      sum += static_cast<float>(x[input]) *
             static_cast<float>(*reinterpret_cast<const Element*>(weight));
    }
  }
  return sum;
}

// Starts to copy the slab's weights, and lists where each chunk of K lies in a window. An odd count
// is padded with any chunk, whose weights are zeros.
__device__ void prepare_slab(const NarrowParams& p, int slab) {
  const BandLayout& layout = p.layout;
  const int first_band = slab * p.slab_bands;
  const int bytes = min(p.slab_bands, layout.bands - first_band) * layout.band_bytes();
  const char* const weights = p.halo.weights + first_band * layout.band_bytes();
#pragma unroll 1
  for (int i = threadIdx.x * kChunkBytes; i < bytes; i += blockDim.x * kChunkBytes) {
    cp_async(shared_address(shared_memory<char>() + i), weights + i, kChunkBytes);
  }
  int* const offsets = reinterpret_cast<int*>(shared_memory<char>() + p.offsets_start);
#pragma unroll 1
  for (int i = threadIdx.x; i < 2 * layout.steps; i += blockDim.x) {
    const auto [tap, chunk] = p.band_chunks.divide(i);
    offsets[i] = tap < layout.taps ? tap_offset(p, tap) + chunk * kChunkBytes : 0;
  }
}

// Lists the inputs of an unfolded filter. Those that pad the last chunk lie outside any image.
template <class Element>
__device__ void list_unfolded_inputs(const NarrowParams& p) {
  constexpr int kNowhere = INT32_MIN / 2;
  const HaloParams& halo = p.halo;
  auto* const inputs = reinterpret_cast<UnfoldedInput*>(shared_memory<char>() + p.unfolded_start);
#pragma unroll 1
  for (int i = threadIdx.x; i < p.layout.chunks * kChunkBytes / sizeof(Element); i += blockDim.x) {
    const auto [channel, tap] = p.window_taps.divide(i);
    const auto [row, column] = p.window_width.divide(tap);
    const int down = row * halo.down.dilation * halo.down.spacing;
    const int across = column * halo.across.dilation * halo.across.spacing;
    inputs[i] = {
        channel * p.x_channel_bytes + down * halo.down.x_bytes + across * halo.across.x_bytes,
        i < p.layout.group_inputs ? down : kNowhere, across};
  }
}

// Gathers the whole window of each of the tile's pixels (im2col), from an x with any strides.
template <class Element>
__device__ void unfold_tile(const NarrowParams& p, const HaloTile& tile) {
  constexpr int kInChunk = kChunkBytes / sizeof(Element);
  const HaloParams& halo = p.halo;
  char* const shared = shared_memory<char>();
#pragma unroll 2
  for (int i = threadIdx.x; i < p.tile_pixels.value * p.layout.chunks; i += blockDim.x) {
    const auto [chunk, pixel] = p.tile_pixels.divide(i);
    const auto [row, column] = halo.across.tile.divide(pixel);
    const int top = tile.window_top(row);
    const int left = tile.window_left(column);
    const char* const corner = tile.image() + top * halo.down.x_bytes + left * halo.across.x_bytes;
    const auto* const inputs = reinterpret_cast<const UnfoldedInput*>(shared + p.unfolded_start);
    struct alignas(kChunkBytes) Chunk {
      Element values[kInChunk];
    } gathered{};
#pragma unroll
    for (int j = 0; j < kInChunk; ++j) {
      const UnfoldedInput input = inputs[chunk * kInChunk + j];
      if (static_cast<unsigned>(top + input.down) < halo.down.inputs &&
          static_cast<unsigned>(left + input.across) < halo.across.inputs) {
        gathered.values[j] = *reinterpret_cast<const Element*>(corner + input.bytes);
      }
    }
    reinterpret_cast<Chunk*>(shared + p.tile_start + pixel * halo.pixel_bytes)[chunk] = gathered;
  }
}

template <class Element>
__device__ void multiply_strip(const NarrowParams& p, int band, int slab_panel, int first_pixel,
                               Accumulators (&sums)[kStripFragments][2]) {
  const char* const shared = shared_memory<char>();
  const LdmatrixCoord own = a_coord();
  uint32_t windows[kStripFragments];
#pragma unroll
  for (int i = 0; i < kStripFragments; ++i) {
    const int pixel = min(first_pixel + i * kMmaRows + own.row, p.tile_pixels.value - 1);
    windows[i] = shared_address(shared) + p.tile_start + window_offset(p, pixel) +
                 band * p.layout.chunks * kChunkBytes;
  }
  const int* const offsets = reinterpret_cast<const int*>(shared + p.offsets_start) + own.chunk;
  const uint4* const panel =
      shared_memory<uint4>() + slab_panel * p.layout.steps * kWarpSize + lane_index();
#pragma unroll 3
  for (int step = 0; step < p.layout.steps; ++step) {
    const int offset = offsets[2 * step];
    const auto b = detail::bit_cast<Fragment>(panel[step * kWarpSize]);
#pragma unroll
    for (int i = 0; i < kStripFragments; ++i) {
      multiply_step<Element>(sums[i], ldmatrix(windows[i] + offset), b);
    }
  }
}

template <class Element>
__device__ void run_task(const NarrowParams& p, const HaloTile& tile, int task) {
  constexpr int kQuads = 2 * kStripFragments;  // A lane has two rows of each fragment.
  constexpr int kRowsApart = kMmaRows / 2;
  const auto [strip, slab_panel] = p.slab_panels.divide(task);
  const auto [band, panel] = p.band_panels.divide(slab_panel);
  const int first_channel = (tile.slab() * p.slab_bands + band) * p.layout.outputs;
  const int outputs = min(p.layout.outputs, p.halo.channels - first_channel);
  if (outputs <= 0) return;
  const int first_pixel = strip * kStripFragments * kMmaRows;
  Accumulators sums[kStripFragments][2] = {};
  multiply_strip<Element>(p, band, slab_panel, first_pixel, sums);

  const int output = panel * kPanelColumns + lane_index() % 4 * kQuad;
  const int size = count_before(outputs, output, kQuad);
  if (size == 0) return;
  const auto own_pixel = [&](int i) { return first_pixel + i * kRowsApart + lane_index() / 4; };
  Quad<float> quads[kQuads];
  int pixels[kQuads];
  bool has_nan = false;
#pragma unroll
  for (int i = 0; i < kQuads; ++i) {
    const auto [row, column] = p.halo.across.tile.divide(own_pixel(i));
    pixels[i] = row < p.halo.down.tile.value ? tile.pixel(row, column) : kNoPixel;
    const int half = i % 2 * 2;
    quads[i] = {sums[i / 2][0][half], sums[i / 2][0][half + 1], sums[i / 2][1][half],
                sums[i / 2][1][half + 1]};
    has_nan |= isnan(quads[i][0]) | isnan(quads[i][1]) | isnan(quads[i][2]) | isnan(quads[i][3]);
  }
#pragma unroll 1
  for (int redone = 0; has_nan && redone < kQuads * kQuad; ++redone) {
    const int pixel = own_pixel(redone / kQuad);
    if (redone % kQuad >= size || pixel >= p.tile_pixels.value) continue;
    const float sum = sum_directly<Stored<Element>>(p, band, output + redone % kQuad, pixel);
#pragma unroll
    for (int i = 0; i < kQuads * kQuad; ++i) {
      float& own = quads[i / kQuad][i % kQuad];
      if (i == redone && isnan(own)) own = sum;
    }
  }

  const float* const bias = reinterpret_cast<const float*>(shared_memory<char>() + p.bias_start) +
                            band * p.layout.outputs + output;
  write_outputs<Element>(p.halo.output, first_channel + output, size,
                         {bias[0], bias[1], bias[2], bias[3]}, pixels, quads);
}

template <class Element>
__global__ void __launch_bounds__(kBlockSize, (sizeof(Element) == 2 ? 4 : 3))
    convolve_narrow(const __grid_constant__ NarrowParams p) {
  if constexpr (kHasMma<Multiplied<Element>>) {
    const HaloTile tile(p.halo);
    if (p.layout.is_unfolded) {
      list_unfolded_inputs<Stored<Element>>(p);
      __syncthreads();
    }
    // Constant weights are loaded while the kernel that makes x is still running.
    prefetch_params(p);
    if (!p.halo.has_constant_weights) grid_dependency_sync();
    prepare_slab(p, tile.slab());
    grid_dependency_sync();
    if (!p.layout.is_unfolded) tile.load(shared_memory<char>() + p.tile_start);
    cp_async_commit();
    const int slab_outputs = p.slab_bands * p.layout.outputs;
    load_bias(p.halo, tile.slab() * slab_outputs, slab_outputs,
              reinterpret_cast<float*>(shared_memory<char>() + p.bias_start));
    if (p.layout.is_unfolded) unfold_tile<Stored<Element>>(p, tile);
    cp_async_wait<0>();
    __syncthreads();
#pragma unroll 1
    for (int task = uniform_warp_index(); task < p.tasks; task += blockDim.x / kWarpSize) {
      run_task<Element>(p, tile, task);
      __syncwarp();
    }
  }
}

__global__ void pack_bands(const __grid_constant__ PackBandsParams p) {
  const BandLayout& layout = p.layout;
  const int tap = thread_index() % p.taps;
  const int input = thread_index() / p.taps % p.inputs;
  const int64_t filter = thread_index() / p.taps / p.inputs;
  const int output = filter % layout.outputs;
  const int first_input = output / layout.group_outputs * layout.group_inputs;
  const char* const source = p.weight + filter * p.strides[0] + input * p.strides[1] +
                             tap / p.window_width * p.strides[2] +
                             tap % p.window_width * p.strides[3];
  const int offset = layout.is_unfolded ? layout.offset_of(output, 0, input * p.taps + tap)
                                        : layout.offset_of(output, tap, first_input + input);
  char* const target = p.packed + filter / layout.outputs * layout.band_bytes() + offset;
  grid_dependency_sync();
  if (thread_index() < p.count) memcpy(target, source, layout.element_bytes);
}

}  // namespace

Kernel narrow_convolution_kernel(tenon_dtype dtype, bool allows_tf32) {
  const auto pick = []<class Element>(Element) { return address_of(convolve_narrow<Element>); };
  return dtype == TENON_FLOAT32 && allows_tf32 ? pick(Tf32{}) : for_float_type(dtype, pick);
}

Kernel pack_bands_kernel() {
  return address_of(pack_bands);
}

}  // namespace tenon::cuda
