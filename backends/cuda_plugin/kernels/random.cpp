#include "backends/cuda_plugin/kernels/random.hpp"

#include "backends/common/operands.hpp"
#include "backends/common/philox.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"

namespace tenon::cuda {

bool query_random(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  needs.workspace_bytes = sizeof(std::uint64_t);
  const tenon_distribution distribution = node.params.random->distribution;
  return distribution >= TENON_RANDOM_UNIFORM && distribution <= TENON_RANDOM_BITS;
}

void emit_random(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const tenon_operand& y = node.outputs[0];
  const RandomParams params{y.data, backend::element_count(y), node.params.random->distribution,
                            static_cast<unsigned long long*>(node.outputs[1].data),
                            static_cast<std::uint64_t*>(node.workspace)};
  const std::int64_t threads =
      divide_up(params.count * size_of(y.dtype), sizeof(backend::PhiloxBlock));
  const std::int64_t blocks = divide_up(threads, kBlockSize);
  if (blocks > 1) commands.add({take_draw_kernel(), 1, 1}, params);
  commands.add({random_kernel(y.dtype), blocks, kBlockSize}, params);
}

}  // namespace tenon::cuda
