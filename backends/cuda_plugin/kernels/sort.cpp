#include "backends/cuda_plugin/kernels/sort.hpp"

#include <bit>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

std::int64_t row_count(const tenon_operand& x) {
  return element_count(x, 0, x.rank - 1);
}

std::int64_t padded_length(const tenon_operand& x) {
  return std::bit_ceil<std::uint64_t>(element_count(x) / row_count(x));
}

}  // namespace

std::int64_t sort_workspace_bytes(const tenon_operand& x) {
  return padded_length(x) > kSortChunk ? row_count(x) * padded_length(x) * sizeof(SortEntry) : 0;
}

void add_sort(const tenon_operand& x, const tenon_operand& values, const tenon_operand& positions,
              const SortOptions& options, void* workspace, CommandList& commands) {
  const std::int64_t padded = padded_length(x);
  SortParams params{elements_of(x),
                    elements_of(values),
                    static_cast<std::int64_t*>(positions.data),
                    stride_of(x, -1),
                    stride_of(values, -1),
                    stride_of(positions, -1),
                    options,
                    element_count(x) / row_count(x),
                    std::countr_zero<std::uint64_t>(padded),
                    static_cast<SortEntry*>(workspace)};
  params.rows = Indexer(merge_dimensions({&x, &values, &positions}, 0, x.rank - 1));

  const std::int64_t chunks = divide_up(row_count(x) * padded, kSortChunk);
  for (params.run = std::min<std::int64_t>(padded, kSortChunk); params.run <= padded;
       params.run *= 2) {
    for (params.distance = params.run / 2; params.distance >= kSortChunk; params.distance /= 2) {
      commands.add({sort_across_chunks_kernel(), chunks, kSortThreads}, params);
    }
    commands.add({sort_chunks_kernel(), chunks, kSortThreads}, params);
  }
}

bool query_sort(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  needs.workspace_bytes = sort_workspace_bytes(node.inputs[0]);
  return true;
}

void emit_sort(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  add_sort(node.inputs[0], node.outputs[0], node.outputs[1], {node.params.sort->descending != 0},
           node.workspace, commands);
}

}  // namespace tenon::cuda
