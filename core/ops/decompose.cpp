#include "core/ops/decompose.hpp"

#include <algorithm>
#include <vector>

#include "core/node/needs.hpp"
#include "core/node/recording.hpp"
#include "core/ops/block_matmul.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/forest.hpp"
#include "core/ops/fourier.hpp"
#include "core/ops/images/pool.hpp"
#include "core/ops/images/resample.hpp"
#include "core/ops/images/weighted_gather.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/normalize.hpp"
#include "core/ops/numerical/factorizations.hpp"
#include "core/ops/quantized.hpp"
#include "core/ops/reduce.hpp"
#include "core/ops/selection.hpp"
#include "core/ops/volume_convolution.hpp"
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

// Stores the terms, in the type that they were computed in, and then reduces them.
void spell_map_reduce(const Node& node, const MapReduce& params) {
  const Tensor& output = node.outputs.front();
  const DType type = params.program.back().type;
  const Tensor terms = empty(node.inputs.front().shape, type, output.device());
  const Tensor totals = output.dtype == type ? output : empty(output.shape, type, output.device());
  dispatch({node.label, params.program, node.inputs, {terms}});
  dispatch({node.label, tenon_reduce_params{params.combiner}, {terms}, {totals}});
  if (output.dtype != type) dispatch(conversion(node.label, output, totals));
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

void spell_group_normalize(const Node& node, const tenon_group_normalize_params& params) {
  const Tensor& x = node.inputs[kNormalized];
  const Tensor rows =
      reshape(x, {x.size(0), params.groups, x.shape.slice(1).product() / params.groups});
  Tensor y = empty(x.shape, widened(x.dtype), x.device());
  dispatch({node.label,
            tenon_normalize_params{params.epsilon, true},
            {rows, {}, {}},
            {view(y, rows.shape)}});
  for (const GroupInput input : {kGroupWeight, kGroupBias, kGroupScale, kGroupShift}) {
    if (!node.inputs[input].defined()) continue;
    Tensor term = node.inputs[input];
    while (term.rank() < x.rank())
      term = unsqueeze(term, -1);
    y = input == kGroupWeight || input == kGroupScale ? y * term : y + term;
  }
  copy(node.outputs.front(), activate(y, params.epilogue));
}

void spell_convolution(const Node& node, const tenon_convolution_params& params) {
  constexpr int kVolumeRank = 5;
  if (node.outputs.front().rank() == kVolumeRank) return spell_volume_convolution(node, params);
  split_epilogue(node);
}

// Hides from row i of the scores the keys after first_query + i.
Tensor with_causal_mask(const Tensor& scores, int64_t first_query) {
  // Counted from the first query, the positions that decide are small enough to be exact as floats.
  const Tensor keys = to(iota(scores.size(-1), scores.device()) - first_query, scores.dtype);
  const Tensor queries = to(iota(scores.size(-2), scores.device()), scores.dtype);
  return map("attention", {scores, keys, unsqueeze(queries, 1)}, scores.dtype,
             [](Expressions x) { return choose(x[1] <= x[2], x[0], x[0].constant(-kInfinity)); });
}

// The key counts of an attention node, clamped, as [B, 1, 1, 1, 1].
Tensor clamped_key_counts(const Node& node) {
  const Tensor capacity = as_tensor(node.inputs[kKey].size(2), node.device());
  const Tensor counts = apply(TENON_FN_CLAMP, {node.inputs[kKeyCounts], 0, capacity});
  return view(counts, {counts.size(0), 1, 1, 1, 1});
}

// Replaces the elements whose position along `dim`, which is -1 or -2, is not below `ends`.
Tensor cut_off(const Tensor& x, int dim, const Tensor& ends, double filler) {
  const Tensor positions = iota(x.size(dim), x.device());
  const Tensor along_dim = dim == -1 ? positions : unsqueeze(positions, 1);
  return where(apply(TENON_FN_LT, {along_dim, ends}), x, filler);
}

// Hides the keys past the counts. With a causal mask, `later_queries` come after the last row of
// the scores, and each query sees one key fewer than the next.
Tensor with_key_counts(const Tensor& scores, Tensor counts, bool causal, Size later_queries) {
  if (causal) {
    const Size rows = scores.size(-2);
    counts = counts + unsqueeze(count_from(1 - rows - later_queries, rows, scores.device()), 1);
  }
  return cut_off(scores, -1, counts, -kInfinity);
}

Tensor attention_weights(const Tensor& scores, tenon_zero_rows zero_rows) {
  if (zero_rows != TENON_ZERO_NO_ROWS && is_differentiating()) {
    // A row of NaN would reach the gradient even where it is masked, so none is computed.
    const Tensor best = along_rows(TENON_REDUCE_AMAX, scores);
    const Tensor is_kept = zero_rows == TENON_ZERO_NAN_ROWS
                               ? apply(TENON_FN_ISFINITE, {best})
                               : apply(TENON_FN_NE, {best, -kInfinity});
    return where(is_kept, softmax(where(is_kept, scores, 0), -1), 0);
  }
  Tensor weights = softmax(scores, -1);
  if (zero_rows == TENON_ZERO_MASKED_ROWS) {
    const Tensor best = along_rows(TENON_REDUCE_AMAX, scores);
    return where(apply(TENON_FN_EQ, {best, -kInfinity}), 0, weights);
  }
  if (zero_rows == TENON_ZERO_NAN_ROWS) return where(apply(TENON_FN_ISNAN, {weights}), 0, weights);
  return weights;
}

// a times b in the widened type. Factors of 16 bits keep them, if the backend can multiply those
// into a wider result.
Tensor wide_product(const Tensor& a, const Tensor& b) {
  if (is_half(b.dtype)) {
    const Shape batch = a.shape.slice(0, a.rank() - 2);
    Tensor result = empty(batch + Shape{a.size(-2), b.size(-1)}, TENON_FLOAT32, a.device());
    const Tensor right = expand(b, batch + b.shape.slice(batch.size()));
    Node product{"matmul", tenon_matmul_params{}, {a, right, {}, {}}, {result}};
    product.inputs[kLeft].dtype = b.dtype;
    if (Needs(product).is_supported()) {
      product.inputs[kLeft] = to(a, b.dtype);
      dispatch(product);
      return result;
    }
  }
  return matmul(wide(a), wide(b));
}

// Takes the queries a block at a time, so that memory is linear in the length.
void spell_attention(const Node& node, const tenon_attention_params& params) {
  constexpr int64_t kScoresPerBlock = 1 << 22;
  constexpr int64_t kLeastQueriesPerBlock = 128;  // Fewer would make the products slow.

  // Grouped-query attention: the heads that share a key get a dimension of their own, along which
  // the key is broadcast.
  const Size groups = node.inputs[kKey].size(1);
  const auto grouped = [&](const Tensor& x) {
    return view(x, {x.size(0), groups, x.size(1) / groups, x.size(2), x.size(3)});
  };
  const Tensor& queries = node.inputs[kQuery];
  const Tensor keys = transpose(grouped(node.inputs[kKey]), -1, -2);
  const Tensor counts = node.inputs[kKeyCounts].defined() ? clamped_key_counts(node) : Tensor();
  Tensor values = grouped(node.inputs[kValue]);
  if (counts.defined()) values = cut_off(values, -2, counts, 0);  // Zero times NaN is not zero.
  const Size scores_per_query = queries.size(0) * queries.size(1) * keys.size(-1);
  Size block = queries.size(2);
  if (scores_per_query * block > kScoresPerBlock) {
    block = std::max(kScoresPerBlock / scores_per_query.fixed(), kLeastQueriesPerBlock);
  }

  for (Size first = 0; first < queries.size(2); first += block) {
    const auto rows_of = [&](const Tensor& x) {
      return slice(grouped(x), 3, first, first + block);
    };
    Tensor scores = wide_product(rows_of(queries), keys) * params.scale;
    if (node.inputs[kMask].defined())
      scores = to(scores + rows_of(node.inputs[kMask]), scores.dtype);
    if (counts.defined()) {
      const Size later_queries = queries.size(2) - first - scores.size(-2);
      scores = with_key_counts(scores, counts, params.causal != 0, later_queries);
    } else if (params.causal) {
      scores = with_causal_mask(scores, first.fixed());
    }
    copy(rows_of(node.outputs.front()),
         wide_product(attention_weights(scores, params.zero_rows), values));
  }
}

// A scatter of whole slices. If they do not all fit, every index is put out of range.
void spell_append(const Node& node, const tenon_append_params& params) {
  const Tensor& x = node.inputs[0];
  const Tensor& target = node.outputs.front();
  const Size count = x.size(params.axis);
  const Size size = target.size(params.axis);
  Device& device = x.device();
  const Tensor last_start = as_tensor(size - count, device);
  const Tensor positions =
      map(node.label, {node.inputs[1], iota(count, device), last_start, as_tensor(size, device)},
          TENON_INT64, [](Expressions in) {
            const Expression fits = (in[0] >= 0) & (in[0] <= in[2]);
            return choose(fits, in[0] + in[1], max(in[0], in[3]));
          });
  const OriginScope origin([&] { return node.label; });
  index_scatter(target, params.axis, positions, x, TENON_COMBINE_ASSIGN);
}

}  // namespace

Tensor activate(const Tensor& x, const tenon_epilogue& epilogue) {
  switch (epilogue.activation) {
    case TENON_ACTIVATION_RELU: return apply(TENON_FN_RELU, {x});
    case TENON_ACTIVATION_CLAMP: return apply(TENON_FN_CLAMP, {x, epilogue.low, epilogue.high});
    case TENON_ACTIVATION_GELU: return apply(TENON_FN_GELU, {x});
    case TENON_ACTIVATION_GELU_TANH: return apply(TENON_FN_GELU_TANH, {x});
    case TENON_ACTIVATION_SILU: return apply(TENON_FN_SILU, {x});
    case TENON_ACTIVATION_HARD_SWISH: return apply(TENON_FN_HARDSWISH, {x});
    case TENON_ACTIVATION_LEAKY_RELU: return apply(TENON_FN_LEAKY_RELU, {x, epilogue.low});
    default: return x;
  }
}

void decompose(const Node& node) {
  std::visit(
      Overloaded{[&](const ElementwiseProgram& program) { split_program(node, program); },
                 [&](const MapReduce& p) { spell_map_reduce(node, p); },
                 [&](const tenon_matmul_params&) { split_epilogue(node); },
                 [&](const tenon_convolution_params& p) { spell_convolution(node, p); },
                 [&](const tenon_quantized_matmul_params&) { spell_quantized_product(node); },
                 [&](const tenon_quantized_convolution_params&) { spell_quantized_product(node); },
                 [&](const tenon_block_matmul_params&) { spell_block_matmul(node); },
                 [&](const tenon_forest_params& p) { spell_forest(node, p); },
                 [&](const tenon_fft_params& p) { spell_fft(node, p); },
                 [&](const Cholesky&) { spell_cholesky(node); },
                 [&](const tenon_solve_triangular_params& p) { spell_solve_triangular(node, p); },
                 [&](const Lu&) { spell_lu(node); },
                 [&](const LogGammaDraw&) { copy(node.outputs[0], node.inputs[0]); },
                 [&](const tenon_top_k_params& p) { spell_top_k(node, p); },
                 [&](const tenon_compact_params& p) { spell_compact(node, p); },
                 [&](const tenon_suppress_params& p) { spell_suppress(node, p); },
                 [&](const tenon_pool_params& p) { spell_pool(node, p); },
                 [&](const Resample&) { spell_resample(node); },
                 [&](const tenon_weighted_gather_params& p) { spell_weighted_gather(node, p); },
                 [&](const tenon_softmax_params& p) { spell_softmax(node, p); },
                 [&](const tenon_normalize_params& p) { spell_normalize(node, p); },
                 [&](const tenon_group_normalize_params& p) { spell_group_normalize(node, p); },
                 [&](const tenon_attention_params& p) { spell_attention(node, p); },
                 [&](const tenon_append_params& p) { spell_append(node, p); },
                 [](const auto&) {}},
      node.params);
}

}  // namespace tenon::core
