// The multistage tiled GEMM, for any floating type on any GPU. It is chosen for aligned factors
// that TMA cannot load.
//
// A block computes one tile of y over one split of K. All its threads load k-tiles with cp.async,
// several stages ahead, and multiply them with wgmma, mma.sync or plain multiply-adds. The
// accumulators then pass through shared memory to the epilogue.
#pragma once

#include <utility>

#include "backends/cuda_plugin/kernels/gemm/tile_epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/wgmma.cuh"

namespace tenon::cuda {

template <class Element, class Shape>
using Multiplier = std::conditional_t<
    kHasWgmma && sizeof(Element) == 2 && Shape::kRows >= kWarpgroupRows,
    WgmmaMultiplier<Element, Shape>,
    std::conditional_t<
        kHasMma<Element>, MmaSyncMultiplier<Element, Shape>,
        SimtMultiplier<std::conditional_t<std::is_same_v<Element, Tf32>, float, Element>, Shape>>>;

// The tile, its matrix and the split of K that a block takes as the work with this index.
struct WorkTile {
  __device__ WorkTile(const TiledParams& p, int index) {
    const auto [tile, own_split] = p.splits.divide(index);
    const auto [tile_row, tile_column] = p.column_tiles.divide(tile);
    const auto [own_matrix, row_in_matrix] = p.row_tiles.divide(tile_row);
    const TileCoord place = swizzle_tile({row_in_matrix, tile_column}, p.row_tiles, p.column_tiles);
    split = own_split;
    matrix = own_matrix;
    row = place.row;
    column = place.column;
  }

  int split, matrix, row, column;
};

template <class Element, class Shape, template <class, int, int> class LoaderA>
__global__ void __launch_bounds__(Shape::kThreads, sizeof(Element) == 2 ? 2 : 1)
    tiled_gemm(const __grid_constant__ TiledParams p) {
  using Math = Multiplier<Element, Shape>;
  constexpr int kAhead = Shape::kStages - 1;
  const GemmParams& gemm = p.gemm;
  const WorkTile own(p, blockIdx.x);
  const Offsets at = gemm.batch.offsets(own.matrix);
  const int row = own.row * Shape::kRows;
  const int column = own.column * Shape::kColumns;
  const int first_k_tile = own.split * p.k_tiles_per_split;
  const int k_tiles = min(p.k_tiles_per_split, p.k_tiles - first_k_tile);

  const LoaderA<Element, Shape::kRows, Shape::kThreads> a(p, gemm.a, at[kOperandA], row, gemm.m);
  const MatrixLoader<Element, Shape::kColumns, Shape::kThreads> b(p, gemm.b, at[kOperandB], column,
                                                                  gemm.n);
  TileEpilogue<typename Math::Acc, Shape, sizeof(Element) == 2> epilogue(p, at, row, column,
                                                                         own.split);
  const auto a_stage = [](int stage) { return shared_memory<char>() + stage * Shape::kStageBytes; };
  const auto b_stage = [&](int stage) { return a_stage(stage) + Shape::kRows * kKTileBytes; };

  // A constant b is loaded while the kernel that makes a is still running.
  if (!p.has_constant_b) grid_dependency_sync();
#pragma unroll 1
  for (int k_tile = 0; k_tile < min(kAhead, k_tiles); ++k_tile) {
    b.load(first_k_tile + k_tile, shared_address(b_stage(k_tile)));
  }
  if (p.has_constant_bias) epilogue.fetch_bias();
  grid_dependency_sync();
#pragma unroll 1
  for (int k_tile = 0; k_tile < kAhead; ++k_tile) {
    if (k_tile < k_tiles) a.load(first_k_tile + k_tile, shared_address(a_stage(k_tile)));
    cp_async_commit();
  }
  if (!p.has_constant_bias) epilogue.fetch_bias();
  epilogue.fetch_first_residuals();

  Math math;
  int stage = 0;
  int free_stage = kAhead;
#pragma unroll 1
  for (int k_tile = 0; k_tile < k_tiles; ++k_tile) {
    cp_async_wait<kAhead - 1>();
    Math::fence_loads();
    __syncthreads();
    const auto load_ahead = [&] {
      if (k_tile + kAhead < k_tiles) {
        a.load(first_k_tile + k_tile + kAhead, shared_address(a_stage(free_stage)));
        b.load(first_k_tile + k_tile + kAhead, shared_address(b_stage(free_stage)));
      }
      cp_async_commit();
    };
    if constexpr (!Math::kIsAsynchronous) load_ahead();
    math.multiply(a_stage(stage), b_stage(stage));
    if constexpr (Math::kIsAsynchronous) load_ahead();
    math.finish();
    free_stage = stage;
    stage = stage == kAhead ? 0 : stage + 1;
  }

  __syncthreads();  // The accumulators overwrite the pipeline's stages.
  math.write(shared_memory<typename Math::Acc>());
  epilogue.write(shared_memory<typename Math::Acc>());
}

// The tiled kernel for one element type, or null unless `tile` is among kIndices. Each type is
// instantiated in a file of its own, so that they compile in parallel.
template <class Element, int... kIndices>
Kernel find_tiled_kernel(int tile, bool is_im2col) {
  return for_exact_size<kIndices...>(tile, [&](auto index) {
    using Shape = TileShape<decltype(index)::value>;
    return is_im2col ? address_of(tiled_gemm<Element, Shape, Im2colLoader>)
                     : address_of(tiled_gemm<Element, Shape, MatrixLoader>);
  });
}

}  // namespace tenon::cuda
