// Chooses the attention kernel for a node, and fills in its parameters.
#include "backends/cuda_plugin/kernels/attention/attention.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "backends/cuda_plugin/kernels/attention/decode.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kLeastHeadDim = 32;
constexpr int kMostHeadDim = 128;
constexpr double kLeastLateScale = 1e-6;
constexpr std::int64_t kMostRows = std::int64_t{1} << 30;

std::int64_t head_dim_of(const tenon_node& node) {
  return std::max(node.inputs[0].shape[3], node.inputs[2].shape[3]);
}

std::int64_t block_count(const tenon_operand& q, const AttentionShape& shape) {
  return q.shape[0] * q.shape[1] * divide_up(q.shape[2], shape.queries());
}

Heads heads_of(const tenon_operand& operand, int alignment) {
  if (!is_present(operand)) return {};
  Heads heads{elements_of(operand),
              has_aligned_runs(operand, 3, alignment) &&
                  is_aligned(operand.data, alignment * size_of(operand.dtype)),
              static_cast<int>(operand.shape[3])};
  for (int d = 0; d < operand.rank; ++d) {
    heads.strides[d] = stride_of(operand, d);
  }
  return heads;
}

KeyCounts key_counts_of(const tenon_node& node) {
  const tenon_operand& counts = node.inputs[backend::kKeyCounts];
  return {static_cast<const std::int64_t*>(elements_of(counts).data), stride_of(counts, 0)};
}

bool has_aligned_factors(const tenon_node& node) {
  return std::all_of(node.inputs, node.inputs + 3, [](const tenon_operand& operand) {
    return heads_of(operand, elements_per_chunk(operand)).is_aligned;
  });
}

Kernel kernel_for(const tenon_node& node, const AttentionShape& shape) {
  return attention_kernel(node.inputs[0].dtype, shape,
                          is_present(node.inputs[backend::kKeyCounts]));
}

AttentionShape choose_shape(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& q = node.inputs[0];
  const int head_dim = std::bit_ceil<unsigned>(std::max<int>(head_dim_of(node), kLeastHeadDim));
  const AttentionShape by_queries{size_of(q.dtype), head_dim, WorkSplit::kQueries};
  if (q.shape[2] <= kQueriesPerWarp || 2 * block_count(q, by_queries) <= gpu.multiprocessors) {
    return {by_queries.element_bytes, head_dim, WorkSplit::kKeys};
  }
  const AttentionShape with_wgmma{by_queries.element_bytes, head_dim, WorkSplit::kWgmma};
  const bool suits_wgmma = gpu.has_wgmma && q.shape[2] > by_queries.queries() &&
                           has_aligned_factors(node) && kernel_for(node, with_wgmma) != nullptr;
  return suits_wgmma ? with_wgmma : by_queries;
}

}  // namespace

bool query_attention(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& q = node.inputs[0];
  const tenon_zero_rows zero_rows = node.params.attention->zero_rows;
  if (head_dim_of(node) > kMostHeadDim ||
      std::max(q.shape[2], node.inputs[1].shape[2]) > kMostRows || zero_rows < TENON_ZERO_NO_ROWS ||
      zero_rows > TENON_ZERO_NAN_ROWS) {
    return false;
  }
  for (int i = 0; i < 3; ++i) {
    backend::want_unit_inner_stride(node.inputs[i], needs.inputs[i]);
  }
  const tenon_operand& mask = node.inputs[3];
  if (stride_of(mask, 3) != 0) backend::want_unit_inner_stride(mask, needs.inputs[3]);
  if (mask.dtype != q.dtype) backend::want_dtype(mask, needs.inputs[3], TENON_FLOAT32);
  const AttentionShape shape = choose_shape(gpu, node);
  if (kernel_for(node, shape) == nullptr || shape.shared_bytes() > gpu.shared_bytes) return false;
  if (const auto decode = choose_decode_shape(gpu, node, shape.head_dim)) {
    needs.workspace_bytes = decode_workspace_bytes(node, *decode);
  }
  return true;
}

void emit_attention(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_attention_params& attention = *node.params.attention;
  const tenon_operand& q = node.inputs[0];
  const tenon_operand& k = node.inputs[1];
  const AttentionShape shape = choose_shape(gpu, node);
  const tenon_operand& mask = node.inputs[3];
  const bool scales_late =
      !is_present(mask) && attention.scale >= kLeastLateScale && attention.scale <= 1;
  const int chunk = elements_per_chunk(q);
  const AttentionParams params{
      heads_of(q, chunk),
      heads_of(k, chunk),
      heads_of(node.inputs[2], chunk),
      heads_of(mask, 1),
      heads_of(node.outputs[0], chunk),
      key_counts_of(node),
      static_cast<int>(q.shape[2]),
      static_cast<int>(k.shape[2]),
      FastDivmod<int>(divide_up(q.shape[2], shape.queries())),
      FastDivmod<int>(q.shape[1]),
      FastDivmod<int>(q.shape[1] / k.shape[1]),
      stride_of(mask, 3) == 0 ? 0 : static_cast<int>(k.shape[2] - 1),
      static_cast<float>(scales_late ? 1 : attention.scale),
      static_cast<float>((scales_late ? attention.scale : 1) * std::numbers::log2e),
      attention.causal != 0,
      attention.zero_rows,
      commands.reverses_row_order(),
      static_cast<int>(q.shape[0])};
  const auto decode = choose_decode_shape(gpu, node, shape.head_dim);
  if (decode && has_aligned_factors(node))
    return add_decode_attention(node, *decode, params, commands);
  Launch launch{kernel_for(node, shape), block_count(q, shape), shape.threads(),
                shape.shared_bytes()};
  if (launch.blocks <= gpu.multiprocessors) limit_to_one_block_per_sm(gpu, launch);
  commands.add(launch, params);
}

}  // namespace tenon::cuda
