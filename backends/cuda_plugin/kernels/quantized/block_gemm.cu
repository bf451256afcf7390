// The product with block-quantised weights, which are unpacked in registers. From Ampere on.
//
// The codes are the A operand of mma.m16n8k16, and 8 rows of a are its B operand, so that one row
// wastes little. Each step's sums are scaled in float32. A float32 a is split into three bfloat16
// terms, which together keep all of its bits.
//
// A block computes one tile. Its warps take slabs of K in turn, each through a cp.async pipeline of
// its own, and add up their sums at the end. Constant weights start to arrive while the kernel
// before is still running.
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/quantized/blocks.hpp"
#include "backends/cuda_plugin/kernels/quantized/unpack.cuh"

namespace tenon::cuda {
namespace {

// What is marked maybe_unused is unused in the code for Turing, where the kernel is empty.

[[maybe_unused]] constexpr int kMmaRows = 8;

// Keeps the compiler from working an address out again at each use.
[[maybe_unused]] __device__ const char* kept(const char* address) {
  asm volatile("" : "+l"(address));
  return address;
}

// A B fragment: one step of 8 rows of a, as kTerms 16-bit terms from the largest down.
template <class Element, int kTerms>
class RowTerms {
 public:
  using Half = std::conditional_t<std::is_same_v<Element, float>, __nv_bfloat16, Element>;

  __device__ explicit RowTerms(uint32_t quad_address) {
    if constexpr (std::is_same_v<Element, float>) {
      Quad<float> rest = in_shared<Quad<float>>(quad_address);
#pragma unroll
      for (uint2& term : terms_) {
        term = {pack_pair<Half>(rest[0], rest[1]), pack_pair<Half>(rest[2], rest[3])};
        const Quad<float> rounded = widen_quad<Half>(term);
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          rest[i] -= rounded[i];
        }
      }
    } else {
      terms_[0] = in_shared<uint2>(quad_address);
    }
  }

  // The smallest term goes first, since the tensor cores truncate their sums.
  __device__ void multiply(Accumulators& sums, const Fragment& weights) const {
#pragma unroll
    for (int term = kTerms - 1; term >= 0; --term) {
      mma<Half>(sums, weights, terms_[term].x, terms_[term].y);
    }
  }

 private:
  uint2 terms_[kTerms];
};

template <class Element, int kBits, int kIndex>
class BlockGemmWarp {
 public:
  __device__ explicit BlockGemmWarp(const BlockGemmParams& params) : p_(params) {
    const auto [tile_row, tile_column] = p_.column_tiles.divide(blockIdx.x);
    const TileCoord tile = swizzle_tile({tile_row, tile_column}, p_.row_tiles, p_.column_tiles);
    row_ = tile.row * kRows;
    rows_ = min(kRows, p_.m - row_);
    strip_ = tile.column * kStrips;
    stages_ = __shfl_sync(kFullMask, memory_of_warp(warp_index()), 0);
    own_codes_ =
        kept(p_.weights.codes + strip_ * p_.weights.strip_bytes + lane_index() * kChunkBytes);
    own_scales_ = kept(own_values(p_.weights.scales));
    own_row_ = kept(p_.a + (row_ + first_own_row()) * p_.a_pitch + own_row_byte());
  }

  __device__ void run() {
    const int first_slab = uniform_warp_index();
    if (!p_.has_constant_weights) grid_dependency_sync();
#pragma unroll 1
    for (int stage = 0, slab = first_slab; stage < kStages && slab < slabs(); ++stage) {
      load_weights(slab, stage_address(stage), has_zeros());
      slab += warps();
    }
    prefetch_params(p_);
    grid_dependency_sync();
#pragma unroll 1
    for (int stage = 0, slab = first_slab; stage < kStages; ++stage, slab += warps()) {
      if (slab < slabs()) load_rows(slab, stage_address(stage));
      cp_async_commit();
    }
    if (has_zeros()) {
      multiply_slabs<true>(first_slab);
    } else {
      multiply_slabs<false>(first_slab);
    }
    share_sums();
    __syncthreads();
    write_results();
  }

 private:
  using Half = typename RowTerms<Element, 1>::Half;

  static constexpr BlockTile kTile = kBlockTiles[kIndex];
  static constexpr int kRows = kTile.rows;
  static constexpr int kColumns = kTile.columns;
  static constexpr int kStrips = kTile.strips();
  static constexpr int kStages = kTile.stages;
  static constexpr int kSumPitch = kTile.sum_pitch();
  static constexpr int kScalesOffset = kTile.code_bytes(kBits);
  static constexpr int kZerosOffset = kScalesOffset + kTile.value_bytes();
  static constexpr int kStepBytes = step_bytes(kBits);
  static constexpr int kSlabBytes = kSlabSteps * kStepBytes;  // Of one strip.
  static constexpr int kRowPitch = kSlabRowPitch * sizeof(Element);
  static constexpr int kChunksPerRow = kSlabDepth * sizeof(Element) / kChunkBytes;
  static constexpr int kWarpBytes = kWarpSize * kChunkBytes;  // What one cp.async of a warp copies.

  // Each lane looks after one quad of the scales, and of the zeros, of every two strips.
  static constexpr int kLanesPerStep = kStripColumns / kQuad;
  static constexpr int kLanesPerStrip = kSlabSteps * kLanesPerStep;
  static constexpr int kStripsPerPass = kWarpSize / kLanesPerStrip;

  __device__ static int warps() {
    return blockDim.x / kWarpSize;
  }
  __device__ uint32_t memory_of_warp(int warp) const {
    return shared_address(shared_memory<char>()) + warp * p_.warp_bytes;
  }
  __device__ uint32_t stage_address(int stage) const {
    return stages_ + stage * p_.stage_bytes;
  }
  __device__ int slabs() const {
    return divide_up<unsigned>(p_.k, kSlabDepth);
  }
  __device__ bool has_zeros() const {
    return p_.weights.zeros.data != nullptr;
  }

  __device__ static int first_own_row() {
    return lane_index() / kChunksPerRow;
  }
  __device__ static int own_row_byte() {
    return lane_index() % kChunksPerRow * kChunkBytes;
  }
  __device__ static int block_bytes(const Elements& values) {
    return values.dtype == TENON_FLOAT32 ? kStepValueBytes : kStepValueBytes / 2;
  }

  // 16-bit values fill half of their place, and the other half gets a copy.
  __device__ const char* own_values(const Elements& values) const {
    const int64_t strip = strip_ + lane_index() / kLanesPerStrip;
    const int byte = lane_index() * kChunkBytes & (block_bytes(values) - 1);
    return static_cast<const char*>(values.data) + strip * p_.weights.blocks * block_bytes(values) +
           byte;
  }

  __device__ void load_weights(int slab, uint32_t stage, bool with_zeros) const {
    const BlockWeights& weights = p_.weights;
    const uint32_t target = stage + lane_index() * kChunkBytes;
    const char* source = own_codes_ + int64_t{slab} * kSlabBytes;
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip, source += weights.strip_bytes) {
#pragma unroll
      for (int byte = 0; byte < kSlabBytes; byte += kWarpBytes) {
        cp_async(target + strip * kSlabBytes + byte, source + byte, kChunkBytes);
      }
    }
    const int step = slab * kSlabSteps + lane_index() % kLanesPerStrip / kLanesPerStep;
    const int block = min(weights.steps_per_block.divide(step).quotient, weights.blocks - 1);
    load_values(own_scales_, block_bytes(weights.scales), block, target + kScalesOffset);
    if (with_zeros) {
      load_values(own_values(weights.zeros), block_bytes(weights.zeros), block,
                  target + kZerosOffset);
    }
  }

  // Every step gets a copy of its block's values, so that multiplying need not know the blocks.
  __device__ void load_values(const char* own, int bytes, int block, uint32_t target) const {
#pragma unroll
    for (int pass = 0; pass < kStrips / kStripsPerPass; ++pass) {
      const unsigned blocks_on = pass * kStripsPerPass * p_.weights.blocks + block;
      cp_async(target + pass * kWarpBytes, own + uint64_t{blocks_on} * static_cast<unsigned>(bytes),
               kChunkBytes);
    }
  }

  // Turns 16-bit values into float32 where they lie.
  __device__ static void widen_values(tenon_dtype dtype, uint32_t address) {
    if (dtype == TENON_FLOAT32) return;
#pragma unroll
    for (int pass = 0; pass < kStrips / kStripsPerPass; ++pass) {
      const uint32_t own = address + pass * kWarpBytes + lane_index() * kChunkBytes;
      const uint2 pairs = in_shared<uint2>(own - lane_index() % kLanesPerStep * sizeof(uint2));
      __syncwarp();
      in_shared<Quad<float>>(own) =
          dtype == TENON_FLOAT16 ? widen_quad<__half>(pairs) : widen_quad<__nv_bfloat16>(pairs);
    }
    __syncwarp();
  }

  // What lies past K becomes zeros.
  __device__ void load_rows(int slab, uint32_t stage) const {
    constexpr int kRowsPerPass = kWarpSize / kChunksPerRow;
    const int byte = slab * kChunksPerRow * kChunkBytes;
    const char* source = own_row_ + byte;
    const uint32_t target = stage + p_.rows_offset + own_row_byte();
    int row = first_own_row();
    // One pass of whole chunks is what decoding needs, and is worth its few instructions.
    if (__builtin_expect(p_.is_a_aligned && rows_ <= kRowsPerPass && slab + 1 < slabs(), true)) {
      if (row < rows_) cp_async(target + row * kRowPitch, source, kChunkBytes);
      return;
    }
    const int bytes = count_before<int>(p_.k * sizeof(Element), byte + own_row_byte(), kChunkBytes);
#pragma unroll 1
    for (; row < rows_; row += kRowsPerPass, source += kRowsPerPass * p_.a_pitch) {
      if (__builtin_expect(p_.is_a_aligned, true)) {
        cp_async(target + row * kRowPitch, source, bytes);
      } else {
        copy_chunk_unaligned(target + row * kRowPitch, source, bytes);
      }
    }
  }

  template <bool kHasZeros>
  __device__ void multiply_slabs(int first_slab) {
#pragma unroll 1
    for (int stage = 0, slab = first_slab; slab < slabs(); slab += warps()) {
      const uint32_t address = stage_address(stage);
      cp_async_wait<kStages - 1>();
      __syncwarp();
      widen_values(p_.weights.scales.dtype, address + kScalesOffset);
      if (kHasZeros) widen_values(p_.weights.zeros.dtype, address + kZerosOffset);
      multiply_steps<kHasZeros>(address);
      __syncwarp();
      if (const int next = slab + kStages * warps(); next < slabs()) {
        load_weights(next, address, kHasZeros);
        load_rows(next, address);
      }
      cp_async_commit();
      stage = stage + 1 == kStages ? 0 : stage + 1;
    }
  }

  template <bool kHasZeros>
  __device__ void multiply_steps(uint32_t stage) {
    constexpr int kUnrolled = kRows == kMmaRows ? kSlabSteps : 1;
    if constexpr (std::is_same_v<Element, float>) {
      if (!p_.may_round_a) {
#pragma unroll kUnrolled
        for (int step = 0; step < kSlabSteps; ++step) {
          multiply_step<kHasZeros, 3>(stage, step);
        }
        return;
      }
    }
#pragma unroll kUnrolled
    for (int step = 0; step < kSlabSteps; ++step) {
      multiply_step<kHasZeros, 1>(stage, step);
    }
  }

  // Zeros need not be whole, so their share is taken from the sums: a product with ones gives the
  // sum of each row, in the same places as the others.
  template <bool kHasZeros, int kTerms>
  __device__ void multiply_step(uint32_t stage, int step) {
    constexpr float kMiddle = 1 << (kBits - 1);
    Fragment codes[kStrips];
    float2 scales[kStrips];
    [[maybe_unused]] float2 zeros[kStrips];
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      const int place = strip * kSlabSteps + step;
      const uint32_t values = stage + place * kStepValueBytes + lane_index() / 4 * sizeof(float2);
      codes[strip] = unpack_step<Half, kBits>(stage + place * kStepBytes);
      scales[strip] = in_shared<float2>(values + kScalesOffset);
      if constexpr (kHasZeros) zeros[strip] = in_shared<float2>(values + kZerosOffset);
    }
#pragma unroll
    for (int fragment = 0; fragment < kRows / kMmaRows; ++fragment) {
      // Rows that a lacks repeat its last, and their results are dropped.
      const int row = min(fragment * kMmaRows + lane_index() / 4, rows_ - 1);
      const int k = step * kStepDepth + lane_index() % 4 * kQuad;
      const RowTerms<Element, kTerms> terms(stage + p_.rows_offset + row * kRowPitch +
                                            k * sizeof(Element));
      [[maybe_unused]] Accumulators row_sums = {};
      if constexpr (kHasZeros) {
        const uint32_t ones = pack_pair<Half>(1, 1);
        terms.multiply(row_sums, {ones, ones, ones, ones});
      }
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        Accumulators sums = {};
        terms.multiply(sums, codes[strip]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if constexpr (kHasZeros) {
            sums[i] += (kMiddle - (i < 2 ? zeros[strip].x : zeros[strip].y)) * row_sums[i];
          }
          acc_[fragment][strip][i] += sums[i] * (i < 2 ? scales[strip].x : scales[strip].y);
        }
      }
    }
  }

  // The sums overwrite the warp's stages, as [row][column].
  __device__ void share_sums() const {
#pragma unroll
    for (int fragment = 0; fragment < kRows / kMmaRows; ++fragment) {
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        const int row = fragment * kMmaRows + lane_index() % 4 * 2 + i % 2;
        const int column = i / 2 * 8 + lane_index() / 4;
        if (row >= rows_) continue;
        in_shared<float>(stages_ + (row * kSumPitch + column) * sizeof(float)) =
            acc_[fragment][i / 4][i % 4];
      }
    }
  }

  __device__ static void add(Quad<float>& total, const Quad<float>& term) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      total[i] += term[i];
    }
  }

  __device__ void write_results() const {
    constexpr int kQuadsPerRow = kColumns / kQuad;
    const GemmOutput& output = p_.output;
    const int own_column = threadIdx.x % kQuadsPerRow * kQuad;
    const int column = strip_ * kStripColumns + own_column;
    const int size = count_before(p_.n, column, kQuad);
    const auto fetch_addend = [&](const Quads& from, int64_t row_offset) {
      return fetch<float>(from, row_offset + column * from.step, from.data != nullptr ? size : 0);
    };
#pragma unroll 1
    for (int own_row = threadIdx.x / kQuadsPerRow; own_row < rows_;
         own_row += blockDim.x / kQuadsPerRow) {
      const int row = row_ + own_row;
      const uint4 bias = fetch_addend(output.bias, 0);
      const uint4 residual = fetch_addend(output.residual, row * output.residual_pitch);
      const int offset = (own_row * kSumPitch + own_column) * sizeof(float);
      Quad<float> results{};
#pragma unroll 4
      for (int warp = 0; warp < warps(); ++warp) {
        add(results, in_shared<Quad<float>>(memory_of_warp(warp) + offset));
      }
      add(results, decode(output.bias, bias));
      add(results, decode(output.residual, residual));
      with_fast_activation(output.epilogue, [&](auto activate) {
        for (float& result : results.values) {
          result = activate(result);
        }
      });
      store(output.y, row * output.y_pitch + column * output.y.step, size, results);
    }
  }

  const BlockGemmParams& p_;
  int row_, rows_, strip_;
  const char *own_codes_, *own_scales_, *own_row_;  // What the lane copies of the first slab.
  uint32_t stages_;                                 // The address of the warp's own shared memory.
  Accumulators acc_[kRows / kMmaRows][kStrips] = {};
};

template <int kIndex>
constexpr int kMostThreads = kBlockTiles[kIndex].most_warps* kWarpSize;
template <int kIndex>
constexpr int kLargestBlocksPerSm =
    kBlockTiles[kIndex].warps_per_sm / kBlockTiles[kIndex].most_warps;

template <class Element, int kBits, int kIndex>
__global__ void __launch_bounds__(kMostThreads<kIndex>, kLargestBlocksPerSm<kIndex>)
    block_gemm(const __grid_constant__ BlockGemmParams p) {
  if constexpr (kArchitecture >= kAmpere) BlockGemmWarp<Element, kBits, kIndex>(p).run();
}

}  // namespace

Kernel block_gemm_kernel(tenon_dtype dtype, int bits, int tile) {
  static_assert(kBlockTileCount == 2);
  return for_float_type(dtype, [&](auto value) {
    using Element = decltype(value);
    if (bits == 4) {
      return address_of(tile == 0 ? block_gemm<Element, 4, 0> : block_gemm<Element, 4, 1>);
    }
    return address_of(tile == 0 ? block_gemm<Element, 8, 0> : block_gemm<Element, 8, 1>);
  });
}

}  // namespace tenon::cuda
