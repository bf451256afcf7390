#include "backends/cuda_plugin/kernels/scan.hpp"

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kWarpsPerMultiprocessor = 32;
constexpr std::int64_t kLeastPartSize = 2048;

ScanParams describe(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  ScanParams params{quads_of(x, -1), quads_of(y, -1), node.workspace, node.params.scan->combiner};
  params.rows = Indexer(merge_dimensions({&x, &y}, 0, x.rank - 1));
  params.length = element_count(x) / params.rows.count;
  const std::int64_t wanted_parts =
      divide_up(std::int64_t{gpu.multiprocessors} * kWarpsPerMultiprocessor, params.rows.count);
  params.part_size =
      std::max(kLeastPartSize, round_up(divide_up(params.length, wanted_parts), kQuad));
  params.parts = FastDivmod<std::int64_t>(divide_up(params.length, params.part_size));
  return params;
}

}  // namespace

bool query_scan(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const ScanParams params = describe(gpu, node);
  if (params.parts.value > 1) {
    needs.workspace_bytes = params.rows.count * params.parts.value * sizeof(std::int64_t);
  }
  return params.combiner >= TENON_COMBINE_SUM && params.combiner <= TENON_COMBINE_MIN;
}

void emit_scan(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const ScanParams params = describe(gpu, node);
  const std::int64_t warps = params.rows.count * params.parts.value;
  const Launch launch{scan_kernel(backend::widened(params.x.dtype)),
                      divide_up(warps, kBlockSize / kWarpSize), kBlockSize};
  if (params.parts.value > 1) {
    ScanParams totals_only = params;
    totals_only.y = {};
    commands.add(launch, totals_only);
  }
  commands.add(launch, params);
}

}  // namespace tenon::cuda
