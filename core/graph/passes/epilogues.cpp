#include <algorithm>
#include <optional>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/activations.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/ranges.hpp"
#include "core/graph/remap.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// An operation on the result so far, and its other argument if it has one.
struct ChainedOp {
  tenon_opcode opcode;
  Tensor tensor;
  std::optional<double> number;
  bool is_before_add = false;
};

// The follower's program as operations that each build on the last, starting from `result`.
std::optional<std::vector<ChainedOp>> as_chain(const Node& follower, const Tensor& result) {
  const ElementwiseProgram& program = *follower.as<ElementwiseProgram>();
  const auto is_result = [&](std::size_t i) {
    return program[i].opcode == TENON_OP_LOAD &&
           follower.inputs[program[i].operand].storage == result.storage;
  };
  std::vector<ChainedOp> chain;
  std::optional<std::size_t> latest;
  for (std::size_t i = 0; i < program.size(); ++i) {
    const tenon_instruction& instruction = program[i];
    if (is_result(i) && latest) return std::nullopt;
    if (is_result(i)) latest = i;
    if (instruction.opcode <= TENON_OP_CONSTANT) continue;

    const auto arguments = arguments_of(instruction);
    if (arguments.size() > 2 || std::count(arguments.begin(), arguments.end(), latest) != 1) {
      return std::nullopt;
    }
    if (!chain.empty()) chain.back().is_before_add = instruction.opcode == TENON_OP_ADD;
    ChainedOp& op = chain.emplace_back(ChainedOp{instruction.opcode});
    if (arguments.size() == 2) {
      const std::size_t other = arguments[arguments[0] == latest ? 1 : 0];
      if (is_result(other)) return std::nullopt;
      if (program[other].opcode == TENON_OP_LOAD)
        op.tensor = follower.inputs[program[other].operand];
      if (program[other].opcode == TENON_OP_CONSTANT) op.number = program[other].constant.real;
    }
    latest = i;
  }
  return chain;
}

// The tensor as a list along `dim`, if it repeats along all others; otherwise undefined.
Tensor only_along(const Tensor& tensor, int dim) {
  if (!tensor.defined()) return {};
  for (int other = 0; other < tensor.rank(); ++other) {
    if (other != dim && tensor.shape[other] > 1 && tensor.strides[other] != 0) return {};
  }
  return {tensor.storage, tensor.dtype, {tensor.shape[dim]}, {tensor.strides[dim]}, tensor.offset};
}

bool extend_normalization(Node& node, const ChainedOp& op) {
  const Tensor row = only_along(op.tensor, node.outputs.front().rank() - 1);
  if (!row.defined() || node.inputs[kShift].defined()) return false;
  if (op.opcode == TENON_OP_ADD) {
    node.inputs[kShift] = row;
    return true;
  }
  if (op.opcode != TENON_OP_MUL || node.inputs[kScale].defined()) return false;
  node.inputs[kScale] = row;
  return true;
}

// A product adds its bias and then its residual, in float32 or wider. Two constants are never
// summed beforehand, since one may be there to round, or be an epsilon that the other would
// swallow.
bool add_term(const Constants& constants, Node& node, const Tensor& term) {
  if (!term.defined() || node.inputs[kResidual].defined()) return false;
  const Tensor row = only_along(term, node.channel_dim());
  const bool has_bias = node.inputs[kBias].defined();
  // Nor may a constant skip the 16-bit rounding that follows a bias.
  if (has_bias && constants.contains(term) && is_half(node.inputs[kLeft].dtype)) return false;
  if (row.defined() && !has_bias) {
    node.inputs[kBias] = row;
  } else {
    node.inputs[kResidual] = term;
  }
  return true;
}

// A constant factor for each channel, as of a batch normalisation, goes into constant weights.
// Unless something is added too, a sum that cancels would lose the sign that the factor gives it.
bool scale_weights(Constants& constants, Node& node, const Tensor& factor, bool is_shifted) {
  const Tensor row = only_along(factor, node.channel_dim());
  Tensor& weights = node.inputs[kRight];
  Tensor& bias = node.inputs[kBias];
  if (!row.defined() || row.dtype != weights.dtype || is_half(row.dtype)) return false;
  if (!constants.is_foldable(row) || !constants.is_foldable(weights)) return false;
  if (node.inputs[kResidual].defined() || !(bias.defined() || is_shifted)) return false;
  if (bias.defined() && !(constants.is_foldable(bias) && is_ordinary_addend(constants, bias)))
    return false;

  const int window_dims = node.is<tenon_matmul_params>() ? 0 : weights.rank() - 1;
  const Tensor aligned = view(row, row.shape + Shape::filled(window_dims, 1));
  if (!can_scale(constants, weights, aligned, node.precision)) return false;
  weights = constants.derive([&] { return weights * aligned; });
  if (bias.defined()) bias = constants.derive([&] { return bias * row; });
  return true;
}

bool add_activation(tenon_epilogue& epilogue, const ChainedOp& op) {
  switch (op.opcode) {
    case TENON_OP_RELU: epilogue.activation = TENON_ACTIVATION_RELU; return true;
    case TENON_OP_GELU: epilogue.activation = TENON_ACTIVATION_GELU; return true;
    case TENON_OP_GELU_TANH: epilogue.activation = TENON_ACTIVATION_GELU_TANH; return true;
    case TENON_OP_SILU: epilogue.activation = TENON_ACTIVATION_SILU; return true;
    default: return false;
  }
}

bool add_bound(tenon_epilogue& epilogue, tenon_opcode opcode, double bound) {
  if (bound != bound) return false;
  if (epilogue.activation == TENON_ACTIVATION_NONE) {
    epilogue = {TENON_ACTIVATION_CLAMP, -kInfinity, kInfinity};
  }
  if (epilogue.activation != TENON_ACTIVATION_CLAMP || epilogue.high != kInfinity) return false;
  if (opcode == TENON_OP_MIN) epilogue.high = bound;
  if (opcode == TENON_OP_MAX) epilogue.low = std::max(epilogue.low, bound);
  return true;
}

bool extend_product(Constants& constants, Node& node, const ChainedOp& op) {
  tenon_epilogue& epilogue = *node.epilogue();
  if (op.opcode == TENON_OP_MIN || op.opcode == TENON_OP_MAX) {
    return op.number && add_bound(epilogue, op.opcode, *op.number);
  }
  if (epilogue.activation != TENON_ACTIVATION_NONE) return false;
  if (op.opcode == TENON_OP_ADD) return add_term(constants, node, op.tensor);
  if (op.opcode == TENON_OP_MUL) return scale_weights(constants, node, op.tensor, op.is_before_add);
  return add_activation(epilogue, op);
}

bool extend(Constants& constants, Node& node, ChainedOp op) {
  // A uniform bias or weight arrives as a number.
  const bool scales_normalization = op.opcode == TENON_OP_MUL && !node.epilogue();
  if (op.number && (op.opcode == TENON_OP_ADD || scales_normalization)) {
    const Tensor& output = node.outputs.front();
    const Tensor number = constants.derive(
        [&] { return full({}, *op.number, widened(output.dtype), output.device()); });
    op.tensor = expand(number, output.shape);
  }
  return node.epilogue() ? extend_product(constants, node, op) : extend_normalization(node, op);
}

bool extend_by_program(Constants& constants, Node& node, const Node& follower,
                       const Tensor& result) {
  const auto chain = as_chain(follower, result);
  return chain && !chain->empty() && std::ranges::all_of(*chain, [&](const ChainedOp& op) {
           return extend(constants, node, op);
         });
}

// Quantised products take fewer floating types than others do.
bool has_allowed_types(const Node& node) {
  if (!node.epilogue() || is_floating(node.inputs[kRight].dtype)) return true;
  const auto is_allowed = [&](const Tensor& x) {
    const bool takes_halves = node.is<tenon_block_matmul_params>();
    return !x.defined() || (takes_halves ? widened(x.dtype) : x.dtype) == TENON_FLOAT32;
  };
  return is_allowed(node.outputs.front()) && is_allowed(node.inputs[kBias]) &&
         is_allowed(node.inputs[kResidual]);
}

// Whether the node at `position` adds what one program made, for another that no epilogue can hold,
// as where biased scores are masked. Left out of the product, the three fuse into one.
bool links_two_programs(const Dataflow& flow, int position) {
  const Tensor& sum = flow[position].outputs.front();
  if (flow.readers(sum).size() != 1) return false;
  const Node& next = flow[flow.readers(sum).front()];
  if (!next.is<ElementwiseProgram>() || as_chain(next, sum)) return false;
  return std::ranges::any_of(flow[position].inputs, [&](const Tensor& addend) {
    const auto source = flow.producer(addend, position);
    return source && flow[*source].is<ElementwiseProgram>() && flow.readers(addend).size() == 1;
  });
}

bool absorb_follower(Dataflow& flow, int position) {
  const Node& leader = flow[position];
  const Tensor& result = leader.outputs.front();
  if (!leader.is_product() && !leader.is<tenon_normalize_params>()) return false;
  if (!is_floating(result.dtype) || flow.readers(result).size() != 1) return false;
  const int reader = flow.readers(result).front();
  if (flow.producer(result, reader) != position || !flow.can_delay(position, reader)) return false;

  const std::vector<Tensor>& inputs = flow[reader].inputs;
  const auto seen = std::find_if(inputs.begin(), inputs.end(), [&](const Tensor& input) {
    return input.storage == result.storage;
  });
  const auto follower = reindex(flow[reader], *seen, result);
  if (!follower || links_two_programs(flow, reader)) return false;

  Node extended = leader;
  extended.outputs = follower->outputs;
  if (const auto piecewise = piecewise_activation(Term::result_of(flow, reader), *seen)) {
    if (!leader.epilogue() || leader.epilogue()->activation != TENON_ACTIVATION_NONE) return false;
    *extended.epilogue() = *piecewise;
  } else if (!extend_by_program(flow.draft().constants, extended, *follower, result)) {
    return false;
  }
  if (!has_allowed_types(extended) || !flow.try_replace(reader, std::move(extended))) return false;
  flow.remove(position);
  return true;
}

}  // namespace

void absorb_epilogues(Dataflow& flow) {
  flow.rewrite(absorb_follower);
}

}  // namespace tenon::core
