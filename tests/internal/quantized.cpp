#include "tests/internal/quantized.hpp"

#include <utility>
#include <vector>

#include "core/capi/support.hpp"
#include "core/ops/dispatch.hpp"

namespace tenon::internal {
namespace {

void dispatch_product(const char* label, const core::Params& params,
                      const std::vector<Tensor>& inputs, const Tensor& y) {
  check(core::guarded([&] {
    core::Node node{label, params, {}, {core::optional_from_c(y.handle())}};
    for (const Tensor& input : inputs) {
      node.inputs.push_back(core::optional_from_c(input.handle()));
    }
    core::dispatch(std::move(node));
  }));
}

std::vector<Tensor> listed(const IntegerOperands& in) {
  return {in.a,      in.b,       in.bias,   in.residual, in.b_scale, in.b_zero,
          in.offset, in.a_scale, in.a_zero, in.y_scale,  in.y_zero};
}

}  // namespace

void quantized_matmul(const IntegerOperands& in, const tenon_quantized_matmul_params& params,
                      const Tensor& y) {
  dispatch_product("quantized_matmul", params, listed(in), y);
}

void quantized_convolution(const IntegerOperands& in,
                           const tenon_quantized_convolution_params& params, const Tensor& y) {
  dispatch_product("quantized_convolution", params, listed(in), y);
}

void block_matmul(const BlockOperands& in, const tenon_block_matmul_params& params,
                  const Tensor& y) {
  dispatch_product("block_matmul", params,
                   {in.a, in.codes, in.bias, in.residual, in.scales, in.zeros, in.levels}, y);
}

}  // namespace tenon::internal
