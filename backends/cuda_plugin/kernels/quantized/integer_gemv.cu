// The 8-bit matmul for a few rows or small weights, where the time goes on latency. It quantises a
// float32 a as it reads it, and for up to 8 rows finds their range too, so that one launch does
// all.
//
// A block computes 8 rows by 32 columns, with the weights as the A operand of mma.m16n8k32. Its
// warps take slabs of K in turn, straight from global memory into registers: a lane has 16
// neighbouring k of each factor, since the order of a sum's terms does not matter. They add up
// their sums with atomics, which is exact.
#include "backends/cuda_plugin/kernels/quantized/integer.cuh"

namespace tenon::cuda {
namespace {

// What is marked maybe_unused is unused in the code for Turing, where the kernel is empty.

constexpr int kStrips = kIntegerGemvColumns / kStripColumns;
constexpr int kQuadsPerRow = kIntegerGemvColumns / kQuad;
constexpr int kSumPitch = kIntegerGemvColumns + kQuad;  // Padded against bank conflicts.
[[maybe_unused]] constexpr int kLaneDepth = kChunkBytes;

using Words = Quad<uint32_t>;

struct Totals {
  ColumnTerms terms[kQuad][kQuadsPerRow];
  uint32_t sums[kIntegerGemvRows][kSumPitch];  // The row's own sum follows its columns'.
  Quantizer of_y;
};

// The mma of int8 weights with uint8 rows.
[[maybe_unused]] __device__ void multiply(uint32_t (&acc)[4], const Words& upper,
                                          const Words& lower, const Words& rows, int first) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3])
      : "r"(upper[first]), "r"(lower[first]), "r"(upper[first + 1]), "r"(lower[first + 1]),
        "r"(rows[first]), "r"(rows[first + 1]));
}

// Element is float, or a byte. Either becomes uint8, an int8 by growing 128 larger.
template <class Element>
class IntegerGemvWarp {
 public:
  __device__ IntegerGemvWarp(const IntegerGemvParams& params, Totals& totals)
      : p_(params), totals_(totals) {
    const auto [tile_column, tile_row] = p_.row_tiles.divide(blockIdx.x);
    row_ = tile_row * kIntegerGemvRows;
    column_ = tile_column * kIntegerGemvColumns;
  }

  __device__ void run() {
    const int first_slab = uniform_warp_index() * kIntegerGemvSlab;
    if (!p_.has_constant_b) grid_dependency_sync();
    load_weights(first_slab);
    for (int i = threadIdx.x; i < kIntegerGemvRows * kSumPitch; i += blockDim.x) {
      totals_.sums[i / kSumPitch][i % kSumPitch] = 0;
    }
    __syncthreads();
    prefetch_params(p_);
    grid_dependency_sync();
    Rows rows = load_rows(first_slab);
    ColumnOperands operands;
    if (warp_index() == 0) operands = {p_.output, min(column_ + lane_index(), p_.n - 1)};
    if (threadIdx.x == blockDim.x - 1) totals_.of_y = Quantizer(p_.output.of_y);
    const ScaleAndZero of_a = quantization_of_a(rows, first_slab);
    if (warp_index() == 0) {
      totals_.terms[lane_index() % kQuad][lane_index() / kQuad] = operands.with(of_a);
    }

    const Quantizer quantizer(of_a, false);
#pragma unroll 1
    for (int slab = first_slab;;) {
      multiply_slab(own_k(slab) < p_.k ? as_bytes(rows, quantizer) : Words{});
      slab += turn();
      if (slab >= p_.k) break;
      load_weights(slab);
      rows = load_rows(slab);
    }
    write_results();
  }

 private:
  static constexpr bool kHasFloats = std::is_same_v<Element, float>;

  struct Rows {
    Quad<std::conditional_t<kHasFloats, float, uint32_t>> quads[sizeof(Element)];
  };

  __device__ static int turn() {
    return blockDim.x / kWarpSize * kIntegerGemvSlab;
  }
  __device__ static int own_k(int slab) {
    return slab + lane_index() % 4 * kLaneDepth;
  }

  // Past the end of a factor its last rows, columns or k are repeated, and have no effect.
  __device__ int k_to_read(int slab) const {
    return min(own_k(slab), p_.k - kLaneDepth);
  }

  __device__ void load_weights(int slab) {
#pragma unroll
    for (int i = 0; i < 2 * kStrips; ++i) {
      const int64_t column = min(column_ + 8 * i + lane_index() / 4, p_.n - 1);
      weights_[i] = *reinterpret_cast<const Words*>(p_.b + column * p_.k + k_to_read(slab));
    }
  }

  __device__ Rows load_rows(int slab) const {
    const int64_t row = min(row_ + lane_index() / 4, p_.m - 1);
    return *reinterpret_cast<const Rows*>(static_cast<const Element*>(p_.a) + row * p_.a_pitch +
                                          k_to_read(slab));
  }

  __device__ ScaleAndZero quantization_of_a(const Rows& first_rows, int first_slab) const {
    if constexpr (kHasFloats) {
      if (p_.range_count > 0) return quantization_for(join_all(p_.ranges, p_.range_count));
      if (p_.output.of_a.scale == nullptr) {
        Range range = range_of(first_rows);
#pragma unroll 1
        for (int slab = first_slab + turn(); slab < p_.k; slab += turn()) {
          range = join(range, range_of(load_rows(slab)));
        }
        return quantization_for(join_in_block(range));
      }
    }
    const ScaleAndZero given = read(p_.output.of_a);
    return {given.scale, given.zero + (p_.output.of_a.is_signed ? kUnsignedOffset : 0)};
  }

  __device__ static Range range_of(const Rows& rows) {
    Range range{};
    for (const Quad<float>& quad : rows.quads) {
      range = join(range, quad);
    }
    return range;
  }

  __device__ Words as_bytes(const Rows& rows, const Quantizer& quantizer) const {
    Words words;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if constexpr (kHasFloats) {
        words[i] = quantizer(rows.quads[i]);
      } else {
        words[i] = rows.quads[0][i] ^ (p_.output.of_a.is_signed ? kUnsignedOffset * kEveryByte : 0);
      }
    }
    return words;
  }

  __device__ void multiply_slab(const Words& rows) {
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      multiply(acc_[strip], weights_[2 * strip], weights_[2 * strip + 1], rows, 0);
      multiply(acc_[strip], weights_[2 * strip], weights_[2 * strip + 1], rows, 2);
    }
    for (const uint32_t word : rows.values) {
      row_sum_ = __dp4a(word, kEveryByte, row_sum_);
    }
  }

  __device__ void write_results() const {
    const int own_row = threadIdx.x / kQuadsPerRow;
    const int own_quad = threadIdx.x % kQuadsPerRow;
    const bool has_results = own_row < kIntegerGemvRows && row_ + own_row < p_.m;
    const int size = has_results ? count_before(p_.n, column_ + own_quad * kQuad, kQuad) : 0;
    const IntegerEpilogue epilogue(p_.output, column_ + own_quad * kQuad);
    const uint4 residual = has_results ? epilogue.fetch_residual(row_ + own_row, size) : uint4{};
#pragma unroll
    for (int i = 0; i < 4 * kStrips; ++i) {
      atomicAdd(&totals_.sums[lane_index() % 4 * 2 + i % 2][i / 2 * 8 + lane_index() / 4],
                acc_[i / 4][i % 4]);
    }
    atomicAdd(&totals_.sums[lane_index() / 4][kIntegerGemvColumns], row_sum_);
    __syncthreads();
    if (!has_results) return;

    const uint32_t* const totals = totals_.sums[own_row];
    ColumnTerms terms[kQuad];
    Words sums;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      terms[i] = totals_.terms[i][own_quad];
      sums[i] = totals[own_quad * kQuad + i] - terms[i].zero * totals[kIntegerGemvColumns];
    }
    epilogue.write(row_ + own_row, size, sums, terms, residual, totals_.of_y);
  }

  const IntegerGemvParams& p_;
  Totals& totals_;
  int row_, column_;
  Words weights_[2 * kStrips];  // Of every eighth column.
  uint32_t acc_[kStrips][4] = {};
  uint32_t row_sum_ = 0;
};

template <class Element>
__global__ void __launch_bounds__(kMostIntegerGemvWarps* kWarpSize)
    integer_gemv(const __grid_constant__ IntegerGemvParams p) {
  static_assert(kIntegerGemvColumns == kWarpSize);
  static_assert(kLeastIntegerGemvWarps * kWarpSize == kIntegerGemvRows * kQuadsPerRow);
  if constexpr (kArchitecture >= kAmpere) {
    __shared__ Totals totals;
    IntegerGemvWarp<Element>(p, totals).run();
  }
}

}  // namespace

Kernel integer_gemv_kernel(bool has_floats) {
  return address_of(has_floats ? integer_gemv<float> : integer_gemv<std::uint8_t>);
}

}  // namespace tenon::cuda
