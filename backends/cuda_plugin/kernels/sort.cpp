#include "backends/cuda_plugin/kernels/sort.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

SortRows sort_rows_of(const tenon_operand& x, const tenon_operand& values,
                      const tenon_operand& positions, bool descending) {
  return {.x = elements_of(x),
          .step = stride_of(x, -1),
          .descending = descending,
          .length = x.shape[x.rank - 1],
          .starts = Indexer(merge_dimensions({&x, &values, &positions}, 0, x.rank - 1))};
}

std::int64_t sort_workspace_bytes(std::int64_t rows, std::int64_t length) {
  const std::int64_t arrays = std::min<std::int64_t>(divide_up(length, kSortChunk) - 1, 2);
  return arrays * rows * length * sizeof(SortEntry);
}

void add_sort(const SortRows& rows, const tenon_operand& values, const tenon_operand& positions,
              void* workspace, CommandList& commands) {
  SortParams params{.rows = rows,
                    .values = elements_of(values),
                    .positions = static_cast<std::int64_t*>(positions.data),
                    .value_step = stride_of(values, -1),
                    .position_step = stride_of(positions, -1),
                    .kept = positions.shape[positions.rank - 1]};
  const std::int64_t entries = rows.starts.count * rows.length;
  auto* const first = static_cast<SortEntry*>(workspace);

  params.run = std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(rows.length), kSortChunk);
  params.per_row = FastDivmod<std::int64_t>(divide_up(rows.length, params.run));
  params.to = params.run < rows.length ? first : nullptr;
  const std::int64_t padded_entries = rows.starts.count * params.per_row.value * params.run;
  commands.add({sort_runs_kernel(), divide_up(padded_entries, kSortChunk), kSortThreads}, params);

  params.per_row = FastDivmod<std::int64_t>(rows.length);
  for (; params.run < rows.length; params.run *= 2) {
    params.from = std::exchange(params.to, nullptr);
    if (2 * params.run < rows.length) params.to = params.from == first ? first + entries : first;
    commands.add({merge_runs_kernel(), divide_up(entries, kBlockSize), kBlockSize}, params);
  }
}

bool query_sort(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& x = node.inputs[0];
  needs.workspace_bytes =
      sort_workspace_bytes(element_count(x, 0, x.rank - 1), x.shape[x.rank - 1]);
  return true;
}

void emit_sort(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const tenon_operand& values = node.outputs[0];
  const tenon_operand& positions = node.outputs[1];
  add_sort(sort_rows_of(node.inputs[0], values, positions, node.params.sort->descending != 0),
           values, positions, node.workspace, commands);
}

}  // namespace tenon::cuda
