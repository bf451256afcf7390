// The quantised kinds of node, on public tensors. <tenon/plugin/node.h> has their contracts.
// Optional operands are left undefined, and each function writes to a result that exists.
#pragma once

#include <tenon/plugin.h>
#include <tenon/tenon.hpp>

#pragma GCC visibility push(default)
namespace tenon::internal {

struct IntegerOperands {
  Tensor a, b, bias, residual, b_scale, b_zero, offset, a_scale, a_zero, y_scale, y_zero;
};

struct BlockOperands {
  Tensor a, codes, bias, residual, scales, zeros, levels;
};

void quantized_matmul(const IntegerOperands& in, const tenon_quantized_matmul_params& params,
                      const Tensor& y);
void quantized_convolution(const IntegerOperands& in,
                           const tenon_quantized_convolution_params& params, const Tensor& y);
void block_matmul(const BlockOperands& in, const tenon_block_matmul_params& params,
                  const Tensor& y);

}  // namespace tenon::internal
#pragma GCC visibility pop
