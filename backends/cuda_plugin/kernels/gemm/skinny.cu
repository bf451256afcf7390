// The GEMM for 16-bit factors with many rows and a K of up to 32, such as the pointwise
// convolutions of a mobile network. These are bound by memory, and would leave most of a
// pipeline's tiles and k-tiles empty.
//
// A warp computes 32 by 32 outputs with mma.sync, with no shared memory and no barrier. Its lanes
// load chunks of both factors straight into their fragments: that reorders K, but alike for a and
// b. Neighbouring warps share rows of a, and all share b, through the L1 cache.
#include "backends/cuda_plugin/kernels/gemm/octet_epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/skinny.hpp"

namespace tenon::cuda {
namespace {

template <class Element>
class SkinnyTile {
 public:
  __device__ SkinnyTile(const SkinnyParams& p, int tile) : gemm_(p.gemm) {
    const auto [tile_row, tile_column] = p.column_tiles.divide(tile);
    const auto [matrix, row_in_matrix] = p.row_tiles.divide(tile_row);
    at_ = gemm_.batch.offsets(matrix);
    row_ = row_in_matrix * kSkinnyRows + lane_index() / 4;
    column_ = tile_column * kOctetBlockColumns;
  }

  __device__ void start_from_bias() {
    OctetBias bias;
    bias.load(gemm_.output.bias, at_[kBias], column_ + octet_column(), gemm_.n);
    for (OctetBlock& strip : strips_) {
      bias.start(strip);
    }
  }

  __device__ void multiply() {
    uint4 a[kLaneRows];
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      a[i] = own_chunk(gemm_.a, at_[kOperandA], row(i), gemm_.m);
    }
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      const int column = column_ + dealt_column(8 * j + lane_index() / 4);
      const uint4 b = own_chunk(gemm_.b, at_[kOperandB], column, gemm_.n);
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        const uint4& upper = a[2 * strip];
        const uint4& lower = a[2 * strip + 1];
        mma<Element>(strips_[strip][j], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
        mma<Element>(strips_[strip][j], {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
      }
    }
  }

  __device__ void write() {
    const GemmOutput& output = gemm_.output;
    const int column = column_ + octet_column();
    if (column >= gemm_.n) return;
    if (output.residual.data != nullptr) {
#pragma unroll
      for (int i = 0; i < kLaneRows; ++i) {
        const int64_t offset = at_[kResidual] + row(i) * output.residual_pitch + column;
        const uint4 octet = exists(i) ? octet_at<Element>(output.residual, offset) : uint4{};
        add_octet<Element>(strips_[i / 2], i % 2, octet);
      }
    }
    activate_octets(strips_, output.epilogue);
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const int64_t offset = at_[kOperandY] + row(i) * output.y_pitch + column;
      if (exists(i))
        octet_at<Element>(output.y, offset) = pack_octet<Element>(strips_[i / 2], i % 2);
    }
  }

 private:
  static constexpr int kLaneRows = kSkinnyRows / kOctetRowsApart;
  static constexpr int kStrips = kLaneRows / 2;
  static constexpr int kFragments = kOctetBlockColumns / 8;

  __device__ int row(int i) const {
    return row_ + i * kOctetRowsApart;
  }
  __device__ bool exists(int i) const {
    return row(i) < static_cast<int>(gemm_.m);
  }

  // The lane's chunk of a row of a or a column of b. Past the last of `count`, that one stands in.
  __device__ uint4 own_chunk(const Factor& factor, int64_t offset, int index, int count) const {
    const int k = lane_index() % 4 * kOctet;
    if (k >= gemm_.k) return {};
    return reinterpret_cast<const uint4&>(
        element<Element>(factor.elements, offset + min(index, count - 1) * factor.pitch + k));
  }

  const GemmParams& gemm_;
  Offsets<kGemmOperands> at_;
  int row_, column_;  // The lane's first row, and the tile's first column.
  OctetBlock strips_[kStrips];
};

constexpr int kSkinnyBlocksPerSm = 5;

template <class Element>
__global__ void __launch_bounds__(kSkinnyWarps* kWarpSize, kSkinnyBlocksPerSm)
    skinny_gemm(const __grid_constant__ SkinnyParams p) {
  if constexpr (kHasMma<Element>) {
    const int index = blockIdx.x * kSkinnyWarps + uniform_warp_index();
    if (index >= p.tiles) return grid_dependency_sync();
    SkinnyTile<Element> tile(p, index);
    if (!p.has_constant_bias) grid_dependency_sync();
    tile.start_from_bias();
    grid_dependency_sync();
    tile.multiply();
    tile.write();
  }
}

}  // namespace

Kernel skinny_gemm_kernel(tenon_dtype dtype) {
  return dtype == TENON_FLOAT16 ? address_of(skinny_gemm<__half>)
                                : address_of(skinny_gemm<__nv_bfloat16>);
}

}  // namespace tenon::cuda
