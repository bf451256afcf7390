// The main loop's arithmetic for the tiled GEMM. A multiplier keeps a tile's accumulators in
// registers, and adds to them the product of one k-tile of a and b. `multiply` may return early,
// and `finish` waits for it. `write` puts the accumulators in a matrix in shared memory.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/loaders.cuh"

namespace tenon::cuda {

// One of kTiles, as constants that device code can use.
template <int kIndex>
struct TileShape {
  static constexpr Tile kTile = kTiles[kIndex];
  static constexpr int kRows = kTile.rows;
  static constexpr int kColumns = kTile.columns;
  static constexpr int kThreads = kTile.threads();
  static constexpr int kStages = kTile.stages(kArchitecture);
  static constexpr int kStageBytes = kTile.stage_bytes();
  static constexpr int kAccPitch = kTile.acc_pitch();
  static constexpr int kWarpsAcross = kTile.warps_across;
  static constexpr int kWarpRows = kRows / kTile.warps_down;
  static constexpr int kWarpColumns = kColumns / kWarpsAcross;

  __device__ static int warp_row() { return warp_index() / kWarpsAcross * kWarpRows; }
  __device__ static int warp_column() { return warp_index() % kWarpsAcross * kWarpColumns; }
};

// Writes a warp's accumulators for a strip of 16 rows to shared memory, from `corner` on.
template <int kPitch, int kCount>
__device__ void write_strip(const Accumulators (&strip)[kCount], float* corner) {
  float* const own = corner + lane_index() / 4 * kPitch + lane_index() % 4 * 2;
#pragma unroll
  for (int j = 0; j < kCount; ++j) {
    *reinterpret_cast<float2*>(own + 8 * j) = {strip[j][0], strip[j][1]};
    *reinterpret_cast<float2*>(own + 8 * kPitch + 8 * j) = {strip[j][2], strip[j][3]};
  }
}

// Multiplies on the tensor cores with mma.sync. Each warp takes a rectangle of the tile.
template <class Element, class Shape>
class MmaSyncMultiplier {
 public:
  using Acc = float;

  static constexpr bool kIsAsynchronous = false;

  __device__ static void fence_loads() {}

  __device__ void multiply(const char* a, const char* b) {
#pragma unroll
    for (int chunk = 0; chunk < kChunksPerKTile; chunk += 2) {
      Fragment left[kStrips];
#pragma unroll
      for (int i = 0; i < kStrips; ++i) {
        left[i] = load(a, Shape::warp_row() + 16 * i, chunk, a_coord());
      }
#pragma unroll
      for (int j = 0; j < kCount; j += 2) {
        const Fragment right = load(b, Shape::warp_column() + 8 * j, chunk, b_coord());
#pragma unroll
        for (int i = 0; i < kStrips; ++i) {
          mma_pair<Element>(acc_[i][j], acc_[i][j + 1], left[i], right);
        }
      }
    }
  }

  __device__ void finish() {}

  __device__ void write(float* tile) const {
#pragma unroll
    for (int i = 0; i < kStrips; ++i) {
      write_strip<Shape::kAccPitch>(
          acc_[i], tile + (Shape::warp_row() + 16 * i) * Shape::kAccPitch + Shape::warp_column());
    }
  }

 private:
  static constexpr int kStrips = Shape::kWarpRows / 16;
  static constexpr int kCount = Shape::kWarpColumns / 8;

  __device__ static Fragment load(const char* stage, int row, int chunk, LdmatrixCoord place) {
    return rounded_for<Element>(ldmatrix(shared_address(stage) + row * kKTileBytes +
                                         swizzled(place.row, chunk + place.chunk)));
  }

  Accumulators acc_[kStrips][kCount] = {};
};

// Multiplies with plain multiply-adds (SIMT). A lane takes every fourth row and every eighth column
// of its warp's rectangle.
template <class Element, class Shape>
class SimtMultiplier {
 public:
  using Acc = std::conditional_t<std::is_same_v<Element, double>, double, float>;

  static constexpr bool kIsAsynchronous = false;

  __device__ static void fence_loads() {}

  __device__ void multiply(const char* a, const char* b) {
#pragma unroll kUnrolledChunks
    for (int chunk = 0; chunk < kChunksPerKTile; ++chunk) {
      Chunk left[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        left[i] = load(a + Shape::warp_row() * kKTileBytes, lane_row() + 4 * i, chunk);
      }
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        const Chunk right =
            load(b + (Shape::warp_column() + 8 * j) * kKTileBytes, lane_column(), chunk);
#pragma unroll
        for (int k = 0; k < kChunkSize; ++k) {
#pragma unroll
          for (int i = 0; i < kRows; ++i) {
            acc_[i][j] += static_cast<Acc>(left[i].values[k]) * static_cast<Acc>(right.values[k]);
          }
        }
      }
    }
  }

  __device__ void finish() {}

  __device__ void write(Acc* tile) const {
    Acc* const own = tile + (Shape::warp_row() + lane_row()) * Shape::kAccPitch +
                     Shape::warp_column() + lane_column();
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        own[4 * i * Shape::kAccPitch + 8 * j] = acc_[i][j];
      }
    }
  }

 private:
  static constexpr int kRows = Shape::kWarpRows / 4;
  static constexpr int kColumns = Shape::kWarpColumns / 8;
  static constexpr int kChunkSize = kChunkBytes / sizeof(Element);
  static constexpr int kUnrolledChunks = std::is_same_v<Element, float> ? kChunksPerKTile : 2;

  struct alignas(kChunkBytes) Chunk {
    Element values[kChunkSize];
  };

  // Shared memory serves a wide load twice as fast if lanes that are 1, or 2, apart share it.
  __device__ static int lane_row() {
    return lane_index() % 2 + lane_index() / 16 * 2;
  }
  __device__ static int lane_column() {
    return lane_index() / 2 % 8;
  }
  __device__ static Chunk load(const char* stage, int row, int chunk) {
    return *reinterpret_cast<const Chunk*>(stage + swizzled(row, chunk));
  }

  Acc acc_[kRows][kColumns] = {};
};

}  // namespace tenon::cuda
