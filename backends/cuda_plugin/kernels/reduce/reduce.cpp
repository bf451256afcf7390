// The choice among the kernels for a reduction.
#include <algorithm>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"
#include "backends/cuda_plugin/kernels/narrow_rows.hpp"
#include "backends/cuda_plugin/kernels/reduce/columns.hpp"

namespace tenon::cuda {
namespace {

Pass pass_over(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  return {gpu, node.params.reduce->combiner, merge_dimensions({&x, &y}, 0, y.rank),
          merge_dimensions({&x}, y.rank, x.rank)};
}

bool try_to_add_short_rows(const GpuInfo& gpu, const Pass& pass, const Elements& x,
                           const Elements& y, CommandList& commands) {
  const Dimensions<2>& kept = pass.kept();
  const Dimensions<1>& reduced = pass.reduced();
  if (total_type(x.dtype) != TENON_FLOAT32 || kept.rank > 1 || reduced.rank > 1 ||
      reduced.strides[0][0] != 1 || reduced.count > kLongestShortReduce) {
    return false;
  }
  const ShortReduceParams params{.x = x,
                                 .y = y,
                                 .x_pitch = kept.strides[0][0],
                                 .y_pitch = kept.strides[1][0],
                                 .rows = kept.count,
                                 .length = static_cast<int>(reduced.count),
                                 .combiner = pass.combiner()};
  if (are_many_narrow_rows(gpu, x, params.rows, params.length, params.x_pitch)) {
    commands.add(narrow_rows_launch(narrow_reduce_kernel(), params.rows, params.length), params);
    return true;
  }
  if (params.length < 2 * kQuad || !pass.fills_gpu()) return false;
  const auto [lanes, quads] = *std::ranges::find_if(kShortRowShares, [&](ShortRowShare share) {
    return share.lanes * share.quads_per_lane >= params.length / kQuad;
  });
  const Kernel kernel = short_reduce_kernel(lanes, quads, finds_positions(params.combiner));
  const int rows_per_block = kShortReduceThreads / lanes * short_rows_at_once(quads);
  commands.add({kernel, divide_up(params.rows, rows_per_block), kShortReduceThreads}, params);
  return true;
}

// Whether the kernels of map_reduce.hpp take the place of the general one. If so, sets their needs.
bool suits_map_reduce(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  return total_type(node.inputs[0].dtype) == TENON_FLOAT32 && query_map_reduce(gpu, node, needs);
}

}  // namespace

bool query_reduce(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const Pass pass = pass_over(gpu, node);
  const auto columns = ColumnsFirst::in_place_of(gpu, pass, node.inputs[0].dtype);
  if (!columns && suits_map_reduce(gpu, node, needs)) return true;
  needs.workspace_bytes = columns ? columns->workspace_bytes() : pass.workspace_bytes();
  return pass.combiner() >= TENON_COMBINE_SUM && pass.combiner() <= TENON_COMBINE_MEAN;
}

void emit_reduce(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const Elements x = elements_of(node.inputs[0]);
  const Elements y = elements_of(node.outputs[0]);
  const Pass pass = pass_over(gpu, node);
  if (try_to_add_short_rows(gpu, pass, x, y, commands)) return;
  if (const auto columns = ColumnsFirst::in_place_of(gpu, pass, x.dtype)) {
    return columns->add(x, y, node.workspace, commands);
  }
  if (tenon_needs unused{}; suits_map_reduce(gpu, node, unused)) {
    return emit_map_reduce(gpu, node, commands);
  }
  pass.add_all(x, y, pass.reduced().count, node.workspace, commands);
}

}  // namespace tenon::cuda
