#include "core/ops/block_matmul.hpp"

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/quantize.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {

Tensor block_matmul(const Tensor& x, const BlockWeights& weights, const Tensor& bias,
                    bool allows_int8) {
  constexpr std::string_view op = "block_matmul";
  for (const Tensor& operand : {x, weights.scales, weights.zeros, bias}) {
    if (!operand.defined() || widened(operand.dtype) == TENON_FLOAT32) continue;
    reject(op, "float32, float16 or bfloat16 is wanted, not ", operand);
  }
  const Size columns = weights.codes.size(0);
  const Shape rows = x.shape.slice(0, x.rank() - 1);
  Tensor result = empty(rows + Shape{columns}, x.dtype, x.device());
  dispatch({std::string(op),
            tenon_block_matmul_params{weights.bits, weights.block_size, allows_int8},
            {reshape(x, {rows.product(), x.size(-1)}),
             weights.codes,
             bias,
             {},
             weights.scales,
             weights.zeros,
             weights.levels},
            {view(result, {rows.product(), columns})}});
  return result;
}

void spell_block_matmul(const Node& node) {
  const auto& params = *node.as<tenon_block_matmul_params>();
  const std::vector<Tensor>& in = node.inputs;
  Quantized blocks{unpack_codes(in[kRight], params.bits), unsqueeze(in[kBlockScales], -1)};
  if (in[kBlockLevels].defined()) {
    blocks.values = index_select(in[kBlockLevels], 0, to(blocks.values, TENON_INT32));
  } else if (in[kBlockZeros].defined()) {
    blocks.zero_point = unsqueeze(in[kBlockZeros], -1);
  } else {
    blocks.zero_point = full({}, 1 << (params.bits - 1), TENON_FLOAT32, node.device());
  }
  const Tensor& x = in[kLeft];
  const Tensor weights = narrow(flatten(to(dequantize(blocks), x.dtype), 1), 1, 0, x.size(1));
  dispatch({node.label,
            tenon_matmul_params{params.epilogue},
            {x, transpose(weights, 0, 1), in[kBias], in[kResidual]},
            node.outputs});
}

}  // namespace tenon::core
