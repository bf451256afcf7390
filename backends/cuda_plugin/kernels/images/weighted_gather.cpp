// Sets up weighted gathers.
#include "backends/cuda_plugin/kernels/images/weighted_gather.hpp"

#include <cstdint>

#include "backends/common/images.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

bool query_weighted_gather(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  // Up to a bilinear warp's worth of reads, neighbouring positions share their lines of each plane.
  constexpr double kLeastReadsToTranspose = 6;
  backend::want_channel_vectors(node, needs, kLeastReadsToTranspose);
  return backend::is_known_gather(node);
}

void emit_weighted_gather(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const ChannelLayout channels(x, y, /*allows_vectors=*/true);
  const Indexer positions(backend::gather_positions(node));
  const bool has_inner_channels = channels.x_stride == 1;
  WeightedGatherParams params{.x = x.data,
                              .y = y.data,
                              .channels = channels,
                              .sums = node.params.weighted_gather->combiner == TENON_COMBINE_SUM,
                              .rank = x.rank - 2,
                              .positions = positions,
                              .has_inner_channels = has_inner_channels,
                              .inner_count = FastDivmod<std::int64_t>(
                                  has_inner_channels ? channels.groups : positions.count)};
  for (int d = 0; d < params.rank; ++d) {
    const tenon_operand& indices = backend::tap_indices(node, d);
    const tenon_operand& weights = backend::tap_weights(node, d);
    params.tables[d] = {static_cast<const std::int32_t*>(indices.data),
                        weights.data,
                        stride_of(indices, 0),
                        stride_of(weights, 0),
                        stride_of(x, 2 + d),
                        static_cast<int>(indices.shape[0]),
                        static_cast<int>(x.shape[2 + d])};
  }
  commands.add({weighted_gather_kernel(x.dtype, channels.loads_vectors),
                divide_up(positions.count * channels.groups, kBlockSize), kBlockSize},
               params);
}

}  // namespace tenon::cuda
