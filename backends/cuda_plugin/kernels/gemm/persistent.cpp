// Sets up the launch of the persistent GEMM.
#include "backends/cuda_plugin/kernels/gemm/persistent.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {
namespace {

// Whether pairs of blocks should share their loads of b. Rows that start within a 32-byte sector
// halve TMA's speed, so that multicast pays. But an odd number of tile rows leaves some blocks
// idle, which may add a wave.
bool gains_from_multicast(const GpuInfo& gpu, const GemmParams& gemm, const PersistentTile& shape) {
  constexpr int kElementsPerSector = 16;
  constexpr double kGain = 1.4;
  if (gpu.max_cluster_size < 2) return false;
  if (gemm.a.pitch % kElementsPerSector == 0 && gemm.b.pitch % kElementsPerSector == 0) {
    return false;
  }
  const auto waves = [&](int blocks) {
    const std::int64_t tiles =
        divide_up(gemm.m, blocks * kSpecializedRows) * divide_up(gemm.n, shape.columns);
    return divide_up(tiles, gpu.multiprocessors / blocks);
  };
  return gemm.m > kSpecializedRows && waves(2) < kGain * waves(1);
}

}  // namespace

bool tma_can_move_output(const GemmParams& gemm) {
  const GemmOutput& output = gemm.output;
  const auto suits = [&](const Quads& matrix, std::int64_t pitch) {
    return matrix.dtype == gemm.a.elements.dtype && tma_can_move_matrix(matrix, pitch);
  };
  // Rows must be whole chunks, so that no store reaches into a gap between them.
  return gemm.n % (kBoxColumns / kChunksPerKTile) == 0 && suits(output.y, output.y_pitch) &&
         (output.residual.dtype == TENON_DTYPE_NONE ||
          suits(output.residual, output.residual_pitch));
}

void add_persistent_gemm(const GpuInfo& gpu, const GemmParams& gemm, const Im2colImage* image,
                         int tile, CommandList& commands) {
  const PersistentTile& shape = kPersistentTiles[tile];
  const GemmOutput& output = gemm.output;
  const std::int64_t m = gemm.m;
  const std::int64_t n = gemm.n;
  const int blocks = image == nullptr && gains_from_multicast(gpu, gemm, shape) ? 2 : 1;
  PersistentParams params{make_factor_maps(gemm, image,
                                           {.rows = kSpecializedRows,
                                            .columns = shape.columns / blocks,
                                            .has_short_edges = blocks == 1})};
  params.is_multicast = blocks == 2;
  params.has_residual = output.residual.data != nullptr;
  if (params.has_residual) {
    params.residual = make_tensor_map(output.residual.data, m, n, output.residual_pitch, kBoxRows);
  }
  params.y = make_tensor_map(output.y.data, m, n, output.y_pitch, kBoxRows);
  params.row_tiles = FastDivmod<int>(divide_up(m, blocks * kSpecializedRows));
  params.column_tiles = FastDivmod<int>(divide_up(n, shape.columns));
  params.k_tiles = divide_up(gemm.k, kBoxColumns);
  params.n = n;
  params.reverses_rows = commands.reverses_row_order();
  params.bias = output.bias;
  params.epilogue = output.epilogue;

  const int tiles = params.row_tiles.value * params.column_tiles.value;
  commands.add({persistent_gemm_kernel(output.y.dtype, tile),
                std::min(tiles, gpu.multiprocessors / blocks) * blocks, kSpecializedThreads,
                shape.shared_bytes(), blocks},
               params);
}

}  // namespace tenon::cuda
