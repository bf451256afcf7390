// The 8-bit GEMM, for quantised matmuls and for convolutions as implicit GEMMs, from Ampere on.
//
// A block computes one tile of one group. Its threads load k-tiles with cp.async, several stages
// ahead, and multiply them with mma.m16n8k32. The rows of a are summed too, if any column of the
// tile has a zero point. The sums then pass through shared memory to the epilogue.
#include "backends/cuda_plugin/kernels/gemm/loaders.cuh"
#include "backends/cuda_plugin/kernels/quantized/integer.cuh"
#include "backends/cuda_plugin/kernels/quantized/shared.cuh"

namespace tenon::cuda {
namespace {

using IntegerAccumulators = uint32_t[4];

#define TENON_INTEGER_MMA(a_type)                                               \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." a_type                           \
      ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3])                  \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b0), "r"(b1))

template <bool kHasSignedA>
__device__ void integer_mma(IntegerAccumulators& acc, const Fragment& a, uint32_t b0, uint32_t b1) {
  if constexpr (kHasSignedA) {
    TENON_INTEGER_MMA("s8");
  } else {
    TENON_INTEGER_MMA("u8");
  }
}

#undef TENON_INTEGER_MMA

// Gathers the rows of a. Taps in the padding hold a_zero, and what rounds up a tap or K holds 0.
template <int kRows>
class RowLoader {
  using Shape = LoaderShape<kRows, kBlockSize>;

 public:
  __device__ RowLoader(const IntegerParams& p, int group, int first_row) : image_(p.image) {
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      windows_[pass] = PixelWindow(p, first_row + Shape::row(pass), group * p.group_bytes);
    }
  }

  __device__ void load(int k_tile, uint32_t target, uint32_t padding) const {
    const auto [tap, chunk] =
        image_.chunks_per_tap.divide(k_tile * kChunksPerKTile + Shape::chunk());
    const auto [tap_y, tap_x] = image_.window_width.divide(tap);
    const int down = tap_y * image_.height.dilation;
    const int across = tap_x * image_.width.dilation;
    const int64_t offset = PixelWindow::distance(image_, down, across) + chunk * kChunkBytes;
    const int bytes = tap_y < image_.window_height
                          ? min(image_.channel_bytes - chunk * kChunkBytes, kChunkBytes)
                          : 0;
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const bool is_inside = windows_[pass].is_inside(image_, down, across);
      if (is_inside || padding == 0) {
        cp_async(target + Shape::place(pass), windows_[pass].corner() + offset,
                 is_inside ? bytes : 0);
      } else {
        in_shared<uint4>(target + Shape::place(pass)) = padding_chunk(padding, bytes);
      }
    }
  }

 private:
  __device__ static uint4 padding_chunk(uint32_t padding, int bytes) {
    const auto word = [&](int i) {
      return __funnelshift_lc(padding, 0, 8 * max(bytes - 4 * i, 0));
    };
    return {word(0), word(1), word(2), word(3)};
  }

  const Im2colImage& image_;
  PixelWindow windows_[Shape::kPasses];
};

// Sums the rows of a. A thread takes the chunks that it loaded.
template <int kRows>
class RowSums {
  using Shape = LoaderShape<kRows, kBlockSize>;

 public:
  __device__ void add(uint32_t stage, bool is_signed) {
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const auto words = in_shared<Quad<uint32_t>>(stage + Shape::place(pass));
      uint32_t& sum = sums_[pass];
      for (const uint32_t word : words.values) {
        sum = is_signed ? __dp4a(static_cast<int>(word), int{kEveryByte}, static_cast<int>(sum))
                        : __dp4a(word, kEveryByte, sum);
      }
    }
  }

  __device__ void write(uint32_t* totals) const {
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const uint32_t total =
          warp_reduce(sums_[pass], kChunksPerKTile, [](uint32_t a, uint32_t b) { return a + b; });
      if (Shape::chunk() == 0) totals[Shape::row(pass)] = total;
    }
  }

 private:
  uint32_t sums_[Shape::kPasses] = {};
};

template <int kIndex>
class IntegerGemmBlock {
 public:
  __device__ explicit IntegerGemmBlock(const IntegerGemmParams& params) : p_(params) {
    const auto [tile_row, tile_column] = p_.column_tiles.divide(blockIdx.x);
    const auto [group, row_in_group] = p_.row_tiles.divide(tile_row);
    const TileCoord tile = swizzle_tile({row_in_group, tile_column}, p_.row_tiles, p_.column_tiles);
    group_ = group;
    row_ = tile.row * kRows;
    column_ = group * p_.n + tile.column * kColumns;
    columns_left_ = p_.n - tile.column * kColumns;
  }

  __device__ void run() {
    const RowLoader<kRows> a(p_, group_, row_);
    // A constant b is loaded while the kernel that makes a is still running.
    if (!p_.has_constant_b) grid_dependency_sync();
#pragma unroll 1
    for (int k_tile = 0; k_tile < min(kAhead, p_.k_tiles); ++k_tile) {
      load_columns(k_tile, b_stage(k_tile));
    }
    prefetch_params(p_);
    grid_dependency_sync();
    const uint32_t padding = padding_word(p_);
#pragma unroll 1
    for (int k_tile = 0; k_tile < kAhead; ++k_tile) {
      if (k_tile < p_.k_tiles) a.load(k_tile, a_stage(k_tile), padding);
      cp_async_commit();
    }
    // Only the smallest tile has registers to spare for this during the main loop.
    if constexpr (kPasses == 1) fetch_residuals(first_result_row());
    const bool has_zeros = fill_header();

    RowSums<kRows> row_sums;
    int stage = 0;
    int free_stage = kAhead;
#pragma unroll 1
    for (int k_tile = 0; k_tile < p_.k_tiles; ++k_tile) {
      cp_async_wait<kAhead - 1>();
      __syncthreads();
      if (k_tile + kAhead < p_.k_tiles) {
        a.load(k_tile + kAhead, a_stage(free_stage), padding);
        load_columns(k_tile + kAhead, b_stage(free_stage));
      }
      cp_async_commit();
      if (p_.output.of_a.is_signed) {
        multiply<true>(stage);
      } else {
        multiply<false>(stage);
      }
      if (has_zeros) row_sums.add(a_stage(stage), p_.output.of_a.is_signed);
      free_stage = stage;
      stage = stage == kAhead ? 0 : stage + 1;
    }

    row_sums.write(header().row_sums);
    __syncthreads();  // The sums overwrite the pipeline's stages.
    share_sums();
    if constexpr (kPasses > 1) fetch_residuals(first_result_row());
    __syncthreads();
    write_results();
  }

 private:
  static constexpr IntegerTile kTile = kIntegerTiles[kIndex];
  static constexpr int kRows = kTile.rows;
  static constexpr int kColumns = kTile.columns;
  static constexpr int kWarpsDown = kTile.warps_down;
  static constexpr int kWarpsAcross = kTile.warps_across;
  static constexpr int kWarpsDeep = kTile.warps_deep;
  static constexpr int kAhead = kTile.stages - 1;
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kSumPitch = kTile.sum_pitch();
  static_assert(kWarpsDown * kWarpsAcross * kWarpsDeep * kWarpSize == kBlockSize);

  // A warp's share, in fragments of 16 rows and in pairs of fragments of 8 columns.
  static constexpr int kFragmentsDown = kRows / kWarpsDown / 16;
  static constexpr int kPairsAcross = kColumns / kWarpsAcross / 16;

  // In the epilogue a thread takes one quad of columns, in every kRowsPerPass-th row.
  static constexpr int kQuadsPerRow = kColumns / kQuad;
  static constexpr int kRowsPerPass = kBlockSize / kQuadsPerRow;
  static constexpr int kPasses = kRows / kRowsPerPass;
  static constexpr int kBatch = kPasses < 4 ? kPasses : 4;

  struct Header {
    ColumnTerms terms[kQuad][kQuadsPerRow];  // In this order, neighbouring threads read neighbours.
    uint32_t row_sums[kRows];
    Quantizer quantizer;
  };
  static_assert(sizeof(Header) <= kIntegerHeaderBytes && kIntegerHeaderBytes % kKTileBytes == 0);

  __device__ static Header& header() {
    return *shared_memory<Header>();
  }
  __device__ static char* stages() {
    return shared_memory<char>() + kIntegerHeaderBytes;
  }
  __device__ static uint32_t a_stage(int stage) {
    return shared_address(stages()) + stage * kStageBytes;
  }
  __device__ static uint32_t b_stage(int stage) {
    return a_stage(stage) + kRows * kKTileBytes;
  }
  __device__ static uint32_t* sum_at(int layer, int row, int column) {
    return reinterpret_cast<uint32_t*>(stages()) + (layer * kRows + row) * kSumPitch + column;
  }

  __device__ static int warp_row() {
    return warp_index() % kWarpsDown * kFragmentsDown * 16;
  }
  __device__ static int warp_column() {
    return warp_index() / kWarpsDown % kWarpsAcross * kPairsAcross * 16;
  }
  __device__ static int warp_layer() {
    return kWarpsDeep == 1 ? 0 : warp_index() / (kWarpsDown * kWarpsAcross);
  }
  __device__ static int first_result_row() {
    return threadIdx.x / kQuadsPerRow;
  }
  __device__ static int result_column() {
    return threadIdx.x % kQuadsPerRow * kQuad;
  }

  __device__ int results_in(int row) const {
    return row_ + row < p_.m ? count_before(columns_left_, result_column(), kQuad) : 0;
  }
  __device__ IntegerEpilogue epilogue() const {
    return {p_.output, column_ + result_column()};
  }

  __device__ void load_columns(int k_tile, uint32_t target) const {
    using Shape = LoaderShape<kColumns, kBlockSize>;
    const int byte = k_tile * kKTileBytes + Shape::chunk() * kChunkBytes;
    const char* source = p_.b + int64_t{column_ + Shape::row(0)} * p_.b_pitch + byte;
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const bool exists = byte < p_.b_pitch && Shape::row(pass) < columns_left_;
      cp_async(target + Shape::place(pass), source, exists ? kChunkBytes : 0);
      source += int64_t{Shape::kRowsPerPass} * p_.b_pitch;
    }
  }

  // Returns whether any column has a zero point.
  __device__ bool fill_header() const {
    bool has_zero = false;
    if (threadIdx.x < kColumns) {
      const int own_column = min(static_cast<int>(threadIdx.x), columns_left_ - 1);
      const ColumnOperands operands(p_.output, column_ + own_column);
      const ColumnTerms terms = operands.with(read(p_.output.of_a));
      header().terms[threadIdx.x % kQuad][threadIdx.x / kQuad] = terms;
      has_zero = terms.zero != 0;
    }
    if (threadIdx.x == kBlockSize - 1) header().quantizer = Quantizer(p_.output.of_y);
    return __syncthreads_or(has_zero);
  }

  template <bool kHasSignedA>
  __device__ void multiply(int stage) {
#pragma unroll
    for (int step = 0; step < kChunksPerKTile / 2; step += kWarpsDeep) {
      const int chunk = 2 * (step + warp_layer());
      const uint32_t rows =
          a_stage(stage) + swizzled(warp_row() + a_coord().row, chunk + a_coord().chunk);
      const uint32_t columns =
          b_stage(stage) + swizzled(warp_column() + b_coord().row, chunk + b_coord().chunk);
      Fragment b[kPairsAcross];
#pragma unroll
      for (int j = 0; j < kPairsAcross; ++j) {
        b[j] = ldmatrix(columns + j * 16 * kKTileBytes);
      }
#pragma unroll
      for (int i = 0; i < kFragmentsDown; ++i) {
        const Fragment a = ldmatrix(rows + i * 16 * kKTileBytes);
#pragma unroll
        for (int j = 0; j < kPairsAcross; ++j) {
          integer_mma<kHasSignedA>(acc_[i][2 * j], a, b[j].words[0], b[j].words[1]);
          integer_mma<kHasSignedA>(acc_[i][2 * j + 1], a, b[j].words[2], b[j].words[3]);
        }
      }
    }
  }

  __device__ void share_sums() const {
    const int row = warp_row() + lane_index() / 4;
    const int column = warp_column() + lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < kFragmentsDown; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * kPairsAcross; ++j) {
        uint32_t* const upper = sum_at(warp_layer(), row + 16 * i, column + 8 * j);
        *reinterpret_cast<uint2*>(upper) = {acc_[i][j][0], acc_[i][j][1]};
        *reinterpret_cast<uint2*>(upper + 8 * kSumPitch) = {acc_[i][j][2], acc_[i][j][3]};
      }
    }
  }

  __device__ void fetch_residuals(int first) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowsPerPass;
      residuals_[i] = epilogue().fetch_residual(row_ + row, results_in(row));
    }
  }

  __device__ static Quad<uint32_t> sums_of(int row, const ColumnTerms (&terms)[kQuad]) {
    Quad<uint32_t> sums;
    const uint32_t row_sum = header().row_sums[row];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      sums[i] = -terms[i].zero * row_sum;
    }
#pragma unroll
    for (int layer = 0; layer < kWarpsDeep; ++layer) {
      const auto part = *reinterpret_cast<Quad<uint32_t>*>(sum_at(layer, row, result_column()));
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        sums[i] += part[i];
      }
    }
    return sums;
  }

  __device__ void write_results() {
    ColumnTerms terms[kQuad];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      terms[i] = header().terms[i][threadIdx.x % kQuadsPerRow];
    }
    const Quantizer quantizer = header().quantizer;
    const int end = min(kRows, p_.m - row_);
#pragma unroll 1
    for (int first = first_result_row(); first < end; first += kBatch * kRowsPerPass) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int row = first + i * kRowsPerPass;
        epilogue().write(row_ + row, results_in(row), sums_of(row, terms), terms, residuals_[i],
                         quantizer);
      }
      if (kPasses > kBatch && first + kBatch * kRowsPerPass < end) {
        fetch_residuals(first + kBatch * kRowsPerPass);
      }
    }
  }

  const IntegerGemmParams& p_;
  int group_, row_, column_, columns_left_;
  IntegerAccumulators acc_[kFragmentsDown][2 * kPairsAcross] = {};
  uint4 residuals_[kBatch];
};

template <int kIndex>
__global__ void __launch_bounds__(kBlockSize, 2)
    integer_gemm(const __grid_constant__ IntegerGemmParams p) {
  if constexpr (kArchitecture >= kAmpere) IntegerGemmBlock<kIndex>(p).run();
}

}  // namespace

Kernel integer_gemm_kernel(int tile) {
  static_assert(kIntegerTileCount == 4);
  return for_least_size<0, 1, 2, 3>(
      tile, [](auto index) { return address_of(integer_gemm<decltype(index)::value>); });
}

}  // namespace tenon::cuda
