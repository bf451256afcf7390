#include "backends/cuda_plugin/kernels/product/streamed.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {
namespace {

// Rows that start within a sector halve the copy engine's speed, so that it pays to share its work.
// But an odd row of tiles leaves some blocks idle, which may add a round.
bool gains_from_pairs(const Card& card, const ProductParams& product, const StreamedTile& shape) {
  constexpr int kElementsPerSector = 16;
  constexpr double kGain = 1.4;
  if (card.largest_cluster < 2) return false;
  if (product.a.pitch % kElementsPerSector == 0 && product.b.pitch % kElementsPerSector == 0) {
    return false;
  }
  const auto rounds = [&](int blocks) {
    const std::int64_t tiles =
        divide_up(product.m, blocks * kStreamedRows) * divide_up(product.n, shape.columns);
    return divide_up(tiles, card.multiprocessors / blocks);
  };
  return product.m > kStreamedRows && rounds(2) < kGain * rounds(1);
}

}  // namespace

bool can_stream(const ProductParams& product) {
  const ProductOutput& output = product.output;
  const auto suits = [&](const Quads& matrix, std::int64_t pitch) {
    return matrix.dtype == product.a.elements.dtype && can_map_matrix(matrix, pitch);
  };
  // Whole chunks, so that no store reaches into a gap between rows.
  return product.n % (kBoxColumns / kChunksPerLine) == 0 && suits(output.y, output.y_pitch) &&
         (output.residual.dtype == TENON_DTYPE_NONE ||
          suits(output.residual, output.residual_pitch));
}

void add_streamed(const Card& card, const ProductParams& product, const Image* image, int tile,
                  CommandList& commands) {
  const StreamedTile& shape = kStreamedTiles[tile];
  const ProductOutput& output = product.output;
  const std::int64_t m = product.m;
  const std::int64_t n = product.n;
  const int blocks = image == nullptr && gains_from_pairs(card, product, shape) ? 2 : 1;
  StreamedParams params{map_factors(product, image, kStreamedRows, shape.columns / blocks)};
  params.is_paired = blocks == 2;
  params.has_residual = output.residual.data != nullptr;
  if (params.has_residual) {
    params.residual = map_matrix(output.residual.data, m, n, output.residual_pitch, kBoxRows);
  }
  params.y = map_matrix(output.y.data, m, n, output.y_pitch, kBoxRows);
  params.row_tiles = Divisor<int>(divide_up(m, blocks * kStreamedRows));
  params.column_tiles = Divisor<int>(divide_up(n, shape.columns));
  params.lines = divide_up(product.k, kBoxColumns);
  params.n = n;
  params.goes_back = commands.is_turn_to_go_back();
  params.bias = output.bias;
  params.epilogue = output.epilogue;

  const int tiles = params.row_tiles.value * params.column_tiles.value;
  commands.add({streamed_kernel(output.y.dtype, tile),
                std::min(tiles, card.multiprocessors / blocks) * blocks, kStreamedThreads,
                shape.shared_bytes(), blocks},
               params);
}

}  // namespace tenon::cuda
