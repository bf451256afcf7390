#include "backends/cuda_plugin/kernels/dispatch.hpp"

#include <string>

#include "backends/common/failure.hpp"
#include "backends/cuda_plugin/kernels/bundle/bundle.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"

namespace tenon::cuda {
namespace {

struct Family {
  Planner* plan;
  Query* query;  // Null if it takes any node as it is.
};

Family family_of(tenon_node_kind kind) {
  switch (kind) {
    case TENON_NODE_COPY: return {plan_copy};
    case TENON_NODE_ELEMENTWISE: return {plan_elementwise, query_elementwise};
    case TENON_NODE_REDUCE: return {plan_reduce, query_reduce};
    case TENON_NODE_SCAN: return {plan_scan, query_scan};
    case TENON_NODE_MATMUL: return {plan_matmul, query_matmul};
    case TENON_NODE_CONVOLUTION: return {plan_convolution, query_convolution};
    case TENON_NODE_POOL: return {plan_pool, query_pool};
    case TENON_NODE_SOFTMAX: return {plan_softmax, query_rows};
    case TENON_NODE_NORMALIZE: return {plan_normalize, query_rows};
    case TENON_NODE_ATTENTION: return {plan_attention, query_attention};
    case TENON_NODE_GATHER: return {plan_gather};
    case TENON_NODE_SCATTER: return {plan_scatter, query_scatter};
    case TENON_NODE_SORT: return {plan_sort, query_sort};
    case TENON_NODE_RANDOM: return {plan_random, query_random};
    case TENON_NODE_TRANSFER: return {plan_transfer};
    case TENON_NODE_PACK: return {plan_pack};
    case TENON_NODE_CUSTOM: return {plan_custom, query_custom};
    default: return {};
  }
}

}  // namespace

bool query_node(const Card& card, const tenon_node& node, tenon_needs& needs) {
  const Family family = family_of(node.kind);
  return family.plan != nullptr && (family.query == nullptr || family.query(card, node, needs));
}

void plan_node(const Card& card, const tenon_node& node, Plan& plan) {
  const Family family = family_of(node.kind);
  if (family.plan == nullptr) {
    throw backend::Failure(TENON_ERROR_UNSUPPORTED,
                           "no kernel for nodes of kind " + std::to_string(node.kind));
  }
  family.plan(card, node, plan);
}

std::size_t plan_nodes(const Card& card, Nodes nodes, std::size_t first, Plan& plan) {
  if (const Bundle bundle(card, nodes, first); bundle.size() > 0) {
    bundle.add_to(plan);
    return bundle.size();
  }
  const tenon_node& node = *nodes[first];
  const bool is_normalized = node.kind == TENON_NODE_MATMUL && first + 1 < nodes.size() &&
                             nodes[first + 1]->kind == TENON_NODE_NORMALIZE;
  if (is_normalized && plan_normalized_matmul(card, node, *nodes[first + 1], plan)) return 2;
  plan_node(card, node, plan);
  return 1;
}

}  // namespace tenon::cuda
