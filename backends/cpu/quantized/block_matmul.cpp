// Products with block-quantised weights. If the node allows it, the activations are rounded to int8
// and meet the codes in integer dot products. Otherwise one or two rows turn the codes into floats
// as they use them, and more rows have cache blocks dequantised for the float micro-kernel.
#include <algorithm>
#include <numeric>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/quantized/block_weights.hpp"
#include "backends/cpu/quantized/macro_tiles.hpp"
#include "backends/cpu/runtime/scratch.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kDepthUnit = 16;  // It divides every block size.

struct BlockProduct {
  explicit BlockProduct(const tenon_node& node)
      : size{node.outputs[0].shape[0], node.inputs[BlockInput::kA].shape[1],
             node.outputs[0].shape[1]},
        left(data_of<const float>(node.inputs[BlockInput::kA])),
        left_pitch(node.inputs[BlockInput::kA].strides[0]),
        weights(node),
        destination{data_of<float>(node.outputs[0]),
                    node.outputs[0].strides[0],
                    data_of<const float>(node.inputs[BlockInput::kBias]),
                    data_of<const float>(node.inputs[BlockInput::kResidual]),
                    stride_from_end(node.inputs[BlockInput::kResidual], -2),
                    node.params.block_matmul->epilogue},
        workspace(static_cast<std::byte*>(node.workspace)) {}

  // Calls multiply(tile, panel, sums) for each panel of each macro-tile, and stores the tiles.
  template <class Multiply>
  void run_macro_tiles(const Scratch<float>& scratch, const Multiply& multiply) const {
    for_each_macro_tile(size, scratch.lanes(), [&](const MacroTile& tile, int lane) {
      alignas(kCacheLine) float sums[kMacroRows * kMacroColumns];
      for (int column = 0; column < tile.columns; column += kLineColumns) {
        const std::int64_t index = (tile.first_column + column) / kLineColumns;
        multiply(tile, weights.panel(index, 0, size.depth, scratch.of(lane, workspace)),
                 sums + column);
      }
      const Destination<float> to = destination.at(tile.first_row, tile.first_column);
      quantized_routines().store_sums(sums, tile.rows, tile.columns, to);
      finish_activation(to, tile);
    });
  }

  ProductSize size;
  const float* left;
  std::int64_t left_pitch;
  BlockWeights weights;
  Destination<float> destination;
  std::byte* workspace;
};

// The workspace holds the threads' scratch, the groups' scales, and then the integers.
class RoundedBlockMatmul {
 public:
  explicit RoundedBlockMatmul(const tenon_node& node)
      : given_(node),
        scratch_(given_.weights.scratch_size(), given_.size.most_tasks()),
        group_size_(std::gcd(node.params.block_matmul->block_size, kLongestGroup)),
        groups_(ceil_div(given_.size.depth, group_size_)) {}

  std::uint64_t workspace_bytes() const {
    return scratch_.bytes() + scale_bytes() + given_.size.rows * groups_ * group_size_;
  }

  void run() const {
    const QuantizedRoutines& vector = quantized_routines();
    std::byte* const scales = given_.workspace + scratch_.bytes();
    const RoundedRows left{reinterpret_cast<std::int8_t*>(scales + scale_bytes()),
                           reinterpret_cast<GroupScale*>(scales), groups_, group_size_};
    const std::int64_t depth = given_.size.depth;
    parallel_ranges(given_.size.rows, 3 * depth, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        vector.round_row(given_.left + row * given_.left_pitch, depth, left.from(row));
      }
    });
    given_.run_macro_tiles(
        scratch_, [&](const MacroTile& tile, const BlockPanel& panel, float* to) {
          vector.multiply_rounded(left.from(tile.first_row), tile.rows, panel, to);
        });
  }

 private:
  std::uint64_t scale_bytes() const {
    return whole_lines<GroupScale>(given_.size.rows * groups_) * sizeof(GroupScale);
  }

  BlockProduct given_;
  Scratch<float> scratch_;
  int group_size_;
  std::int64_t groups_;
};

class ThinBlockMatmul {
 public:
  static bool suits(const tenon_node& node) {
    const tenon_operand& a = node.inputs[BlockInput::kA];
    return a.shape[0] <= 2 && a.shape[1] % kDepthUnit == 0;
  }

  explicit ThinBlockMatmul(const tenon_node& node)
      : given_(node), scratch_(given_.weights.scratch_size(), given_.size.most_tasks()) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    const auto multiply_row = quantized_routines().multiply_row;
    given_.run_macro_tiles(
        scratch_, [&](const MacroTile& tile, const BlockPanel& panel, float* to) {
          for (int row = 0; row < tile.rows; ++row) {
            multiply_row(given_.left + (tile.first_row + row) * given_.left_pitch,
                         given_.size.depth, panel, to + row * kMacroColumns);
          }
        });
  }

 private:
  BlockProduct given_;
  Scratch<float> scratch_;
};

// A task dequantises some columns, a part of the depth at a time, and passes its rows over them.
class DequantizingMatmul {
 public:
  explicit DequantizingMatmul(const tenon_node& node)
      : given_(node),
        depths_(Split::at_most(given_.size.depth, kBlockDepth, kDepthUnit)),
        block_depth_(round_up(depths_.size(0), kDepthUnit)),
        column_unit_(std::max(kLineColumns, routines<float>().panel_width)),
        block_columns_(std::max<std::int64_t>(block_size() / block_depth_ / column_unit_, 1) *
                       column_unit_),
        scratch_(block_depth_ * block_columns_ + given_.weights.scratch_size(),
                 given_.size.most_tasks()) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    const std::int64_t threads = std::min(thread_count(), scratch_.lanes());
    const std::int64_t wanted = threads == 1 ? 1 : threads * kTasksPerThread;
    const std::int64_t row_parts = ceil_div(given_.size.rows, kBlockRows);
    const std::int64_t column_parts =
        std::max(ceil_div(given_.size.columns, block_columns_), ceil_div(wanted, row_parts));
    const Split columns(given_.size.columns, round_up(column_parts, threads), column_unit_);
    const Split rows(given_.size.rows, std::max(row_parts, ceil_div(threads, columns.parts())),
                     kStripRows);
    parallel_for(rows.parts() * columns.parts(), scratch_.lanes(),
                 [&](std::int64_t task, int lane) {
                   const std::int64_t row = task / columns.parts();
                   const std::int64_t column = task % columns.parts();
                   run_block(rows.begin(row), rows.size(row), columns.begin(column),
                             columns.size(column), scratch_.of(lane, given_.workspace));
                 });
  }

 private:
  static constexpr std::int64_t kBlockDepth = 384;
  static constexpr std::int64_t kBlockRows = 48 * kStripRows;
  static constexpr std::int64_t kFewRows = 8 * kStripRows;
  static constexpr std::int64_t kTasksPerThread = 4;

  // In floats. Few rows use each weight so briefly that it must stay in the first-level cache.
  std::int64_t block_size() const { return given_.size.rows <= kFewRows ? 6 << 10 : 24 << 10; }

  void run_block(std::int64_t first_row, std::int64_t rows, std::int64_t first_column,
                 std::int64_t columns, float* scratch) const {
    const auto multiply_strip = routines<float>().multiply_strip;
    const Split strips = Split::at_most(rows, kStripRows);
    for (std::int64_t part = 0; part < depths_.parts(); ++part) {
      dequantize(part, first_column, columns, scratch);
      // The epilogue waits for the last part.
      Destination<float> to = given_.destination.at(first_row, first_column);
      if (part + 1 < depths_.parts()) to = {.y = to.y, .pitch = to.pitch};
      to.accumulates = part > 0;
      const Segment segment{depths_.begin(part), depths_.size(part)};
      Strip<float> strip{.segments = &segment,
                         .segment_count = 1,
                         .panels = scratch,
                         .panel_depth = block_depth_,
                         .columns = columns};
      for (std::int64_t s = 0; s < strips.parts(); ++s) {
        strip.row_count = static_cast<int>(strips.size(s));
        for (int i = 0; i < strip.row_count; ++i) {
          strip.rows[i] = given_.left + (first_row + strips.begin(s) + i) * given_.left_pitch;
        }
        strip.destination = to.at(strips.begin(s), 0);
        strip.continues_below = s + 1 < strips.parts();
        multiply_strip(strip);
      }
    }
  }

  // The float panels may be wider or narrower than those of the codes.
  void dequantize(std::int64_t part, std::int64_t first_column, std::int64_t columns,
                  float* scratch) const {
    const Panels<float> panels(scratch, block_depth_, columns);
    const int width = routines<float>().panel_width;
    const int step = std::min(width, kLineColumns);
    BlockPanel codes{};
    for (std::int64_t column = 0; column < columns; column += step) {
      if (column % kLineColumns == 0) {
        codes = given_.weights.panel((first_column + column) / kLineColumns, depths_.begin(part),
                                     depths_.end(part), scratch + block_depth_ * block_columns_);
      }
      const Panel<float> panel = panels[column / width];
      const std::int64_t skipped = column - panel.first;
      quantized_routines().dequantize(
          codes, {.first_depth = depths_.begin(part),
                  .depth = round_up(depths_.size(part), kDepthUnit),
                  .first_column = static_cast<int>(column % kLineColumns),
                  .columns = static_cast<int>(std::min<std::int64_t>(step, panel.width - skipped)),
                  .to = panel.data + skipped,
                  .pitch = panel.width});
    }
  }

  BlockProduct given_;
  Split depths_;
  std::int64_t block_depth_;
  std::int64_t column_unit_;
  std::int64_t block_columns_;
  Scratch<float> scratch_;
};

bool accept_block_matmul(const tenon_node& node, tenon_needs& needs) {
  for (const int input : {BlockInput::kA, BlockInput::kBias, BlockInput::kResidual}) {
    backend::want_dtype(node.inputs[input], needs.inputs[input], TENON_FLOAT32);
    backend::want_unit_inner_stride(node.inputs[input], needs.inputs[input]);
  }
  backend::want_dtype(node.outputs[0], needs.outputs[0], TENON_FLOAT32);
  backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
  want_block_weights(node, needs);
  const tenon_block_matmul_params& params = *node.params.block_matmul;
  return (params.bits == 4 || params.bits == 8) &&
         backend::is_known_activation(params.epilogue.activation);
}

const Kernel& choose_block_matmul(const tenon_node& node) {
  if (node.params.block_matmul->allows_int8 != 0 &&
      !backend::is_present(node.inputs[BlockInput::kLevels])) {
    return always<RoundedBlockMatmul>(node);
  }
  return ThinBlockMatmul::suits(node) ? always<ThinBlockMatmul>(node)
                                      : always<DequantizingMatmul>(node);
}

}  // namespace

const Family kBlockMatmul = {accept_block_matmul, choose_block_matmul};

}  // namespace tenon::cpu
