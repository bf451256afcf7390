// The host half of each family of kernels. A query accepts a node and states its needs, and an
// emitter appends the commands that run it.
#pragma once

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

using Query = bool(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs);
using Emitter = void(const GpuInfo& gpu, const tenon_node& node, CommandList& commands);

Query query_attention, query_block_matmul, query_convolution, query_custom, query_elementwise,
    query_integer_product, query_map_reduce, query_matmul, query_pool, query_random, query_reduce,
    query_rows, query_scan, query_scatter, query_sort;

Emitter emit_append, emit_attention, emit_block_matmul, emit_convolution, emit_copy, emit_custom,
    emit_elementwise, emit_gather, emit_integer_product, emit_map_reduce, emit_matmul,
    emit_normalize, emit_pack, emit_pool, emit_random, emit_reduce, emit_scan, emit_scatter,
    emit_softmax, emit_sort, emit_transfer;

// In kernels/selection and kernels/signal.
Query query_compact, query_fft, query_suppress, query_top_k;
Emitter emit_compact, emit_fft, emit_suppress, emit_top_k;
// In kernels/images.
Query query_resample, query_weighted_gather;
Emitter emit_resample, emit_weighted_gather;

// In kernels/group_norm.
Query query_group_normalize;
Emitter emit_group_normalize;

// In kernels/linalg.
Query query_cholesky, query_lu, query_solve_triangular;
Emitter emit_cholesky, emit_lu, emit_solve_triangular;

// In kernels/recurrent.
Query query_recurrent;
Emitter emit_recurrent;

// Emits a matmul that emit_fused_gemv did not take, and in the same kernel the normalisation after
// it, if they can be fused and are faster so. Returns how many of the two it took.
std::size_t emit_matmul_norm(const GpuInfo& gpu, const tenon_node& node, const tenon_node& next,
                             CommandList& commands);

// Emits the first nodes as one tensor-core GEMV, and returns how many it took: none, unless they
// begin with a matmul that suits it, or with the RMS normalisation of its rows.
std::size_t emit_fused_gemv(const GpuInfo& gpu, Nodes nodes, CommandList& commands);

// The same for the megakernel: none, unless they begin with several layers of a decoder, for one
// token.
std::size_t emit_megakernel(const GpuInfo& gpu, Nodes nodes, CommandList& commands);

// The same for the rotary kernel: none, unless they are a rotary embedding and appends.
std::size_t emit_rotary(Nodes nodes, CommandList& commands);

}  // namespace tenon::cuda
