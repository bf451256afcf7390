#include "core/ops/decompose.hpp"

#include <algorithm>
#include <vector>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/normalize.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/overloaded.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

Tensor wide(const Tensor& x) {
  return to(x, widened(x.dtype));
}

Tensor along_rows(tenon_reduction reduction, const Tensor& x) {
  return reduce(reduction, x, {-1}, true);
}

// One node for each instruction that computes.
void split_program(const Node& node, const ElementwiseProgram& program) {
  const auto computes = [](const tenon_instruction& instruction) {
    return instruction.opcode > TENON_OP_CONSTANT;
  };
  if (std::count_if(program.begin(), program.end(), computes) < 2) return;

  const Tensor& output = node.outputs.front();
  std::vector<Tensor> values(program.size());
  for (std::size_t i = 0; i < program.size(); ++i) {
    const tenon_instruction& instruction = program[i];
    if (instruction.opcode == TENON_OP_LOAD) values[i] = node.inputs[instruction.operand];
    if (!computes(instruction)) continue;

    ProgramBuilder builder;
    std::vector<Expression> arguments;
    for (const std::uint8_t argument : arguments_of(instruction)) {
      arguments.push_back(values[argument].defined() ? builder.load(values[argument])
                                                     : builder.emit(program[argument], {}));
    }
    values[i] = empty(output.shape, instruction.type, output.device());
    dispatch(builder.finish(node.label, builder.emit(instruction, arguments), values[i]));
  }
  dispatch(conversion(node.label, output, values[program.back().arguments[0]]));
}

Tensor activate(const Tensor& x, const tenon_epilogue& epilogue) {
  switch (epilogue.activation) {
    case TENON_ACTIVATION_RELU: return apply(TENON_FN_RELU, {x});
    case TENON_ACTIVATION_CLAMP: return apply(TENON_FN_CLAMP, {x, epilogue.low, epilogue.high});
    case TENON_ACTIVATION_GELU: return apply(TENON_FN_GELU, {x});
    case TENON_ACTIVATION_GELU_TANH: return apply(TENON_FN_GELU_TANH, {x});
    case TENON_ACTIVATION_SILU: return apply(TENON_FN_SILU, {x});
    default: return x;
  }
}

void split_epilogue(const Node& node) {
  const Tensor& output = node.outputs.front();
  const DType factor_type = node.inputs[kLeft].dtype;
  Tensor bias = node.inputs[kBias];
  const Tensor& residual = node.inputs[kResidual];
  const bool activates = node.epilogue()->activation != TENON_ACTIVATION_NONE;
  if (!bias.defined() && !residual.defined() && !activates && output.dtype == factor_type) return;

  Tensor sum = empty(output.shape, factor_type, output.device());
  Node bare{node.label, node.params, {node.inputs[kLeft], node.inputs[kRight], {}, {}}, {sum}};
  *bare.epilogue() = {};
  dispatch(bare);

  sum = wide(sum);
  if (bias.defined()) {
    for (int dim = node.channel_dim() + 1; dim < output.rank(); ++dim)
      bias = unsqueeze(bias, -1);
    sum = sum + bias;
  }
  if (residual.defined()) sum = sum + residual;
  copy(output, activate(sum, *node.epilogue()));
}

void spell_softmax(const Node& node, const tenon_softmax_params& params) {
  const Tensor x = wide(node.inputs.front());
  const Tensor shifted = x - along_rows(TENON_REDUCE_AMAX, x);
  const Tensor powers = apply(TENON_FN_EXP, {shifted});
  const Tensor total = along_rows(TENON_REDUCE_SUM, powers);
  copy(node.outputs.front(),
       params.logarithm ? shifted - apply(TENON_FN_LOG, {total}) : powers / total);
}

void spell_normalize(const Node& node, const tenon_normalize_params& params) {
  Tensor x = wide(node.inputs[kNormalized]);
  if (params.center) x = x - along_rows(TENON_REDUCE_MEAN, x);
  x = x * apply(TENON_FN_RSQRT, {along_rows(TENON_REDUCE_MEAN, x * x) + params.epsilon});
  if (node.inputs[kScale].defined()) x = x * node.inputs[kScale];
  if (node.inputs[kShift].defined()) x = x + node.inputs[kShift];
  copy(node.outputs.front(), x);
}

// Hides from row i of the scores the keys after first_query + i.
Tensor with_causal_mask(const Tensor& scores, int64_t first_query) {
  // Counted from the first query, the positions that decide are small enough to be exact as floats.
  const Tensor keys = to(iota(scores.size(-1), scores.device()) - first_query, scores.dtype);
  const Tensor queries = to(iota(scores.size(-2), scores.device()), scores.dtype);
  return map("attention", {scores, keys, unsqueeze(queries, 1)}, scores.dtype,
             [](Expressions x) { return choose(x[1] <= x[2], x[0], x[0].constant(-kInfinity)); });
}

Tensor attention_weights(const Tensor& scores, tenon_zero_rows zero_rows) {
  Tensor weights = softmax(scores, -1);
  if (zero_rows == TENON_ZERO_MASKED_ROWS) {
    const Tensor best = along_rows(TENON_REDUCE_AMAX, scores);
    return where(apply(TENON_FN_EQ, {best, -kInfinity}), 0, weights);
  }
  if (zero_rows == TENON_ZERO_NAN_ROWS) return where(apply(TENON_FN_ISNAN, {weights}), 0, weights);
  return weights;
}

// Takes the queries a block at a time, so that memory is linear in the length.
void spell_attention(const Node& node, const tenon_attention_params& params) {
  constexpr int64_t kScoresPerBlock = 1 << 22;
  constexpr int64_t kLeastQueriesPerBlock = 128;  // Fewer would make the products slow.

  // Grouped-query attention: the heads that share a key get a dimension of their own, along which
  // the key is broadcast.
  const int64_t groups = node.inputs[kKey].size(1);
  const auto grouped = [&](const Tensor& x) {
    return view(x, {x.size(0), groups, x.size(1) / groups, x.size(2), x.size(3)});
  };
  const Tensor& queries = node.inputs[kQuery];
  const Tensor keys = transpose(grouped(wide(node.inputs[kKey])), -1, -2);
  const Tensor values = grouped(wide(node.inputs[kValue]));
  const int64_t scores_per_query = queries.size(0) * queries.size(1) * keys.size(-1);
  const int64_t block = std::max(kScoresPerBlock / scores_per_query, kLeastQueriesPerBlock);

  for (int64_t first = 0; first < queries.size(2); first += block) {
    const auto rows_of = [&](const Tensor& x) {
      return slice(grouped(x), 3, first, first + block);
    };
    Tensor scores = matmul(wide(rows_of(queries)), keys) * params.scale;
    if (node.inputs[kMask].defined()) scores = to(scores + rows_of(node.inputs[kMask]), keys.dtype);
    if (params.causal) scores = with_causal_mask(scores, first);
    copy(rows_of(node.outputs.front()),
         matmul(attention_weights(scores, params.zero_rows), values));
  }
}

}  // namespace

void decompose(const Node& node) {
  std::visit(Overloaded{[&](const ElementwiseProgram& program) { split_program(node, program); },
                        [&](const tenon_matmul_params&) { split_epilogue(node); },
                        [&](const tenon_convolution_params&) { split_epilogue(node); },
                        [&](const tenon_softmax_params& p) { spell_softmax(node, p); },
                        [&](const tenon_normalize_params& p) { spell_normalize(node, p); },
                        [&](const tenon_attention_params& p) { spell_attention(node, p); },
                        [](const auto&) {}},
             node.params);
}

}  // namespace tenon::core
