// The table from node kinds to families of kernels, and the fusions that a graph may use.
#include "backends/cuda_plugin/kernels/dispatch.hpp"

#include <string>

#include "backends/common/failure.hpp"
#include "backends/cuda_plugin/kernels/attention/packed_mask.hpp"
#include "backends/cuda_plugin/kernels/bundle/bundle.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"

namespace tenon::cuda {
namespace {

struct Family {
  Emitter* emit;
  Query* query;  // Null if the family takes any node as it is.
};

void emit_any_pack(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  if (node.params.pack->format == kPackedMaskFormat) return add_mask_pack(node, commands);
  emit_pack(gpu, node, commands);
}

Family family_of(tenon_node_kind kind) {
  switch (kind) {
    case TENON_NODE_COPY: return {emit_copy};
    case TENON_NODE_ELEMENTWISE: return {emit_elementwise, query_elementwise};
    case TENON_NODE_REDUCE: return {emit_reduce, query_reduce};
    case TENON_NODE_MAP_REDUCE: return {emit_map_reduce, query_map_reduce};
    case TENON_NODE_SCAN: return {emit_scan, query_scan};
    case TENON_NODE_MATMUL: return {emit_matmul, query_matmul};
    case TENON_NODE_CONVOLUTION: return {emit_convolution, query_convolution};
    case TENON_NODE_POOL: return {emit_pool, query_pool};
    case TENON_NODE_RESAMPLE: return {emit_resample, query_resample};
    case TENON_NODE_WEIGHTED_GATHER: return {emit_weighted_gather, query_weighted_gather};
    case TENON_NODE_SOFTMAX: return {emit_softmax, query_rows};
    case TENON_NODE_NORMALIZE: return {emit_normalize, query_rows};
    case TENON_NODE_GROUP_NORMALIZE: return {emit_group_normalize, query_group_normalize};
    case TENON_NODE_ATTENTION: return {emit_attention, query_attention};
    case TENON_NODE_RECURRENT: return {emit_recurrent, query_recurrent};
    case TENON_NODE_GATHER: return {emit_gather};
    case TENON_NODE_SCATTER: return {emit_scatter, query_scatter};
    case TENON_NODE_APPEND: return {emit_append};
    case TENON_NODE_SORT: return {emit_sort, query_sort};
    case TENON_NODE_TOP_K: return {emit_top_k, query_top_k};
    case TENON_NODE_COMPACT: return {emit_compact, query_compact};
    case TENON_NODE_SUPPRESS: return {emit_suppress, query_suppress};
    case TENON_NODE_FFT: return {emit_fft, query_fft};
    case TENON_NODE_CHOLESKY: return {emit_cholesky, query_cholesky};
    case TENON_NODE_SOLVE_TRIANGULAR: return {emit_solve_triangular, query_solve_triangular};
    case TENON_NODE_LU: return {emit_lu, query_lu};
    case TENON_NODE_RANDOM: return {emit_random, query_random};
    case TENON_NODE_TRANSFER: return {emit_transfer};
    case TENON_NODE_PACK: return {emit_any_pack};
    case TENON_NODE_CUSTOM: return {emit_custom, query_custom};
    case TENON_NODE_QUANTIZED_MATMUL:
    case TENON_NODE_QUANTIZED_CONVOLUTION: return {emit_integer_product, query_integer_product};
    case TENON_NODE_BLOCK_MATMUL: return {emit_block_matmul, query_block_matmul};
    default: return {};
  }
}

}  // namespace

bool query_node(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const Family family = family_of(node.kind);
  return family.emit != nullptr && (family.query == nullptr || family.query(gpu, node, needs));
}

void emit_node(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const Family family = family_of(node.kind);
  if (family.emit == nullptr) {
    throw backend::Failure(TENON_ERROR_UNSUPPORTED,
                           "no kernel for nodes of kind " + std::to_string(node.kind));
  }
  family.emit(gpu, node, commands);
}

std::size_t emit_nodes(const GpuInfo& gpu, Nodes nodes, std::size_t first, CommandList& commands) {
  if (const std::size_t taken = emit_megakernel(gpu, nodes.subspan(first), commands)) return taken;
  if (const std::size_t taken = emit_rotary(nodes.subspan(first), commands)) return taken;
  if (const Bundle bundle(gpu, nodes, first); bundle.size() > 0) {
    bundle.add_to(commands);
    return bundle.size();
  }
  if (const std::size_t taken = emit_fused_gemv(gpu, nodes.subspan(first), commands)) return taken;
  const tenon_node& node = *nodes[first];
  const bool is_normalized = node.kind == TENON_NODE_MATMUL && first + 1 < nodes.size() &&
                             nodes[first + 1]->kind == TENON_NODE_NORMALIZE;
  if (is_normalized) return emit_matmul_norm(gpu, node, *nodes[first + 1], commands);
  emit_node(gpu, node, commands);
  return 1;
}

}  // namespace tenon::cuda
