// A matmul node as the GEMM kernels see it.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

// `b` is the node's second input, with the strides that its data has or will have once packed.
GemmParams describe_matmul(const tenon_node& node, const tenon_operand& b);

// Whether the type and the sizes suit the kernels that need aligned factors.
bool can_tile(const GemmParams& gemm);

// Whether the rows of a and the columns of b are contiguous, and start on chunk boundaries.
bool has_aligned_factors(const tenon_operand& a, const tenon_operand& b);

}  // namespace tenon::cuda
