// The host half of each family of kernels: a query where it has wishes or limits, and a planner.
#pragma once

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/plan.hpp"

namespace tenon::cuda {

using Query = bool(const Card& card, const tenon_node& node, tenon_needs& needs);
using Planner = void(const Card& card, const tenon_node& node, Plan& plan);

Query query_attention, query_convolution, query_custom, query_elementwise, query_matmul, query_pool,
    query_random, query_reduce, query_rows, query_scan, query_scatter, query_sort;

Planner plan_attention, plan_convolution, plan_copy, plan_custom, plan_elementwise, plan_gather,
    plan_matmul, plan_normalize, plan_pack, plan_pool, plan_random, plan_reduce, plan_scan,
    plan_scatter, plan_softmax, plan_sort, plan_transfer;

// A matmul and the normalisation after it, as one kernel. False if they are better apart.
bool plan_normalized_matmul(const Card& card, const tenon_node& node, const tenon_node& next,
                            Plan& plan);

}  // namespace tenon::cuda
