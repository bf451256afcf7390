// Chooses how a generated kernel runs an elementwise program or a copy: see write_map.cpp. Sizes
// count only by a few classes, so that new shapes find kernels that exist.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>

#include "backends/cuda_plugin/kernels/generated/launch.hpp"

namespace tenon::cuda {
namespace {

// Up to this many elements, a kernel is quickest with a thread for each.
constexpr int kMostUnvectorised = 1 << 16;
// From this many vectors on, more threads would not be resident, so each takes several vectors.
constexpr int kLeastUnrolled = 1 << 18;
constexpr int kBytesInFlight = 32;
constexpr int kMapWarps = 4;

constexpr int kElementsPerTileThread = 16;
constexpr int kLeastTiled = 1 << 16;
constexpr int kUsualTileRows = 64;
constexpr int kLeastTileSide = 8;
constexpr int kMostTileBytes = 48 << 10;

std::span<const std::int64_t> strides_of(const ProgramLayout& layout, int i) {
  return std::span(layout.strides[i]).first(layout.rank);
}

bool is_broadcast(const ProgramLayout& layout, int i) {
  return std::ranges::count(strides_of(layout, i), 0) > 0;
}

bool is_dense(const ProgramLayout& layout, int i) {
  std::int64_t stride = 1;
  for (int d = layout.rank - 1; d >= 0; --d) {
    if (layout.strides[i][d] != stride) return false;
    stride *= layout.shape[d];
  }
  return true;
}

// The size of the widest elements that go to or from memory. Broadcast ones come from the cache.
int widest_element(const BoundProgram& program, const ProgramLayout& layout) {
  int bytes = 1;
  for (int i = 0; i < program.operand_count; ++i) {
    if (!is_broadcast(layout, i)) bytes = std::max(bytes, size_of(program.operands[i].dtype));
  }
  return bytes;
}

// The most neighbours along an axis, up to `limit`, that one access of operand i can move.
int width_along(const BoundProgram& program, const ProgramLayout& layout, int i, int axis,
                int limit) {
  if (layout.strides[i][axis] != 1) return 1;
  limit = common_alignment(limit, layout.shape[axis]);
  return aligned_width(layout, i, axis, aligned_width(program.operands[i], limit));
}

void set_grid(GeneratedLaunch& launch, MapSizes sizes, std::int64_t blocks, bool backwards) {
  sizes.first_block = backwards ? static_cast<int>(blocks) - 1 : 0;
  sizes.block_step = backwards ? -1 : 1;
  launch.set_head(sizes);
  launch.set_blocks(blocks);
}

GeneratedLaunch plan_flat(const BoundProgram& program, const ProgramLayout& layout,
                          bool backwards) {
  const int last = layout.rank - 1;
  const auto width_of = [&](int i, int limit) {
    return is_dense(layout, i) ? aligned_width(program.operands[i], limit)
                               : width_along(program, layout, i, last, limit);
  };
  // Stores coalesce only if each is a whole vector.
  const int element_bytes = widest_element(program, layout);
  int vector = layout.count <= kMostUnvectorised ? 1 : kChunkBytes / element_bytes;
  for (int i = program.input_count; i < program.operand_count; ++i) {
    vector = width_of(i, vector);
  }

  GeneratedLaunch launch(KernelForm::kMap, program);
  launch.add_axes(layout);
  KernelSpec& spec = launch.spec();
  spec.warps = kMapWarps;
  spec.vector = vector;
  spec.run = layout.rank == 1 ? vector : common_alignment(vector, layout.shape[last]);
  spec.has_tail = layout.count % vector != 0;
  for (int i = 0; i < program.operand_count; ++i) {
    if (is_dense(layout, i)) spec.operands[i].layout = OperandLayout::kDense;
    spec.operands[i].width = width_of(i, vector);
  }
  constexpr int kMostUnroll = 8;
  const std::int64_t vectors = layout.count / vector;
  const int wanted = std::clamp(kBytesInFlight / (vector * element_bytes), 1, kMostUnroll);
  spec.unroll = vectors < kLeastUnrolled ? 1 : limit_unroll(spec, wanted);
  set_grid(launch, {.count = static_cast<int>(layout.count)},
           divide_up(vectors, spec.threads() * spec.unroll), backwards);
  return launch;
}

bool is_transposed(const ProgramLayout& layout, int input, int axis) {
  return layout.strides[input][axis] == 1 && std::abs(layout.strides[input][layout.rank - 1]) > 1;
}

// An axis other than the last along which an input is contiguous, if tiles might pay.
std::optional<int> find_transposed_axis(const BoundProgram& program, const ProgramLayout& layout) {
  const int last = layout.rank - 1;
  if (layout.count < kLeastTiled || layout.shape[last] < kLeastTileSide) return std::nullopt;
  for (int i = 0; i < program.input_count; ++i) {
    for (int axis = 0; axis < last; ++axis) {
      if (is_transposed(layout, i, axis) && layout.shape[axis] >= kLeastTileSide) return axis;
    }
  }
  return std::nullopt;
}

ProgramLayout with_axis_before_last(ProgramLayout layout, int axis) {
  const auto move_axis = [&](std::int64_t* values) {
    std::rotate(values + axis, values + axis + 1, values + layout.rank - 1);
  };
  move_axis(layout.shape);
  std::ranges::for_each(layout.strides, move_axis);
  return layout;
}

// For a layout whose last two axes are the rows and columns. Empty if tiles would be mostly unused.
std::optional<GeneratedLaunch> plan_tiled(const BoundProgram& program, const ProgramLayout& layout,
                                          bool backwards) {
  const int row_axis = layout.rank - 2;
  const int column_axis = layout.rank - 1;
  const auto rows = static_cast<unsigned>(layout.shape[row_axis]);
  const auto columns = static_cast<unsigned>(layout.shape[column_axis]);
  const int element_bytes = widest_element(program, layout);

  GeneratedLaunch launch(KernelForm::kTiledMap, program);
  KernelSpec& spec = launch.spec();
  spec.warps = element_bytes <= 2 ? 2 * kMapWarps : kMapWarps;
  const unsigned area = spec.threads() * kElementsPerTileThread;
  const unsigned usual_rows = std::min<unsigned>(std::bit_ceil(rows), kUsualTileRows);
  const unsigned tile_columns = std::min(std::bit_ceil(columns), area / usual_rows);
  spec.tile_column_bits = std::countr_zero(tile_columns);
  spec.tile_row_bits = std::countr_zero(area / tile_columns);

  ProgramLayout tiles = layout;
  tiles.shape[row_axis] = divide_up(rows, spec.tile_rows());
  tiles.shape[column_axis] = divide_up(columns, spec.tile_columns());
  const std::int64_t tiles_per_matrix = tiles.shape[row_axis] * tiles.shape[column_axis];
  const std::int64_t matrix_size = std::int64_t{rows} * columns;
  if (4 * matrix_size < tiles_per_matrix * area) return std::nullopt;
  launch.add_axes(tiles);

  spec.vector = std::min(kChunkBytes / element_bytes, kElementsPerTileThread);
  for (int i = program.input_count; i < program.operand_count; ++i) {
    spec.vector = width_along(program, layout, i, column_axis, spec.vector);
  }
  int shared_bytes = 0;
  for (int i = 0; i < program.operand_count; ++i) {
    OperandSpec& operand = spec.operands[i];
    operand.width = width_along(program, layout, i, row_axis, kElementsPerTileThread);
    const bool fits = shared_bytes + tile_bytes(spec, operand) <= kMostTileBytes;
    if (i < program.input_count && is_transposed(layout, i, row_axis) && fits) {
      operand.layout = OperandLayout::kTransposed;
      shared_bytes += tile_bytes(spec, operand);
    } else {
      operand.width = width_along(program, layout, i, column_axis, spec.vector);
    }
  }
  set_grid(launch, {.rows = static_cast<int>(rows), .columns = static_cast<int>(columns)},
           layout.count / matrix_size * tiles_per_matrix, backwards);
  return launch;
}

}  // namespace

GeneratedLaunch plan_map(const BoundProgram& program, const ProgramLayout& layout, bool backwards) {
  if (const std::optional<int> axis = find_transposed_axis(program, layout)) {
    const auto tiled = plan_tiled(program, with_axis_before_last(layout, *axis), backwards);
    if (tiled) return *tiled;
  }
  return plan_flat(program, layout, backwards);
}

}  // namespace tenon::cuda
