#include "backends/cuda_plugin/kernels/elementwise.hpp"

#include <optional>

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kMostSharedBytes = 48 << 10;
constexpr int kEnoughThreads = 512;  // For a multiprocessor. Only beyond that does each take more.
constexpr int kLanesOfLongRow = 8 * kWarpSize;

using Layout = Dimensions<TENON_MAX_OPERANDS>;

std::span<const tenon_instruction> instructions_of(const tenon_node& node) {
  const tenon_elementwise_params& program = *node.params.elementwise;
  return {program.instructions, static_cast<std::size_t>(program.instruction_count)};
}

bool has_only_bools_and(tenon_dtype type, const tenon_node& node) {
  return std::ranges::all_of(instructions_of(node), [&](const tenon_instruction& instruction) {
    return instruction.type == type || instruction.type == TENON_BOOL;
  });
}

Layout describe_operands(const tenon_node& node, ElementwiseParams& params) {
  static constexpr tenon_operand kAbsent{};
  const tenon_operand* operands[TENON_MAX_OPERANDS];
  for (int i = 0; i < TENON_MAX_OPERANDS; ++i) {
    const int output = i - node.input_count;
    operands[i] = output < 0 ? &node.inputs[i] : &kAbsent;
    if (output >= 0 && output < node.output_count) operands[i] = &node.outputs[output];
  }
  const Layout layout = merge_dimensions(operands, 0, node.outputs[0].rank);
  for (int i = 0; i < TENON_MAX_OPERANDS; ++i) {
    params.operands[i] = quads_of(elements_of(*operands[i]), layout, i);
  }
  return layout;
}

int quads_per_thread(const Card& card, const Layout& layout, int most) {
  const std::int64_t row_quads = divide_up(layout.shape[layout.rank - 1], kQuad);
  const bool has_plenty = layout.count / kQuad > card.multiprocessors * kEnoughThreads;
  return has_plenty && 2 * row_quads > most ? most : 1;
}

void share_out_rows(Layout layout, int quads, ElementwiseParams& params) {
  const bool is_aligned = std::ranges::all_of(
      params.operands, [](const Quads& operand) { return operand.is_vector || operand.step == 0; });
  const int last = layout.rank - 1;
  const std::int64_t row_size = layout.shape[last];
  std::int64_t lanes = divide_up(row_size, quads * kQuad);
  // Whole warps keep the later turns as aligned as the first.
  if (lanes > kLanesOfLongRow) lanes = round_up(lanes, kWarpSize);
  params.run_size = is_aligned ? kQuad : 1;
  params.turn_size = lanes * params.run_size;
  params.whole_turns = row_size / params.turn_size;
  params.last_turn_size = row_size % params.turn_size;

  layout.shape[last] = lanes;
  layout.count = layout.count / row_size * lanes;
  for (auto& strides : layout.strides) {
    strides[last] *= params.run_size;
  }
  params.threads = Indexer(layout);
}

// Whether the program loads its inputs in order, applies at most one opcode to them in that order,
// and stores the result.
bool is_simple(const tenon_node& node) {
  const std::span program = instructions_of(node);
  const int inputs = node.input_count;
  const int last = static_cast<int>(program.size()) - 2;  // Before the store.
  if (node.output_count != 1 || inputs < 1 || last > inputs || last < inputs - 1) return false;
  for (int i = 0; i <= last; ++i) {
    const bool loads = program[i].opcode == TENON_OP_LOAD && program[i].operand == i;
    if (program[i].type != TENON_FLOAT32 || (i < inputs && !loads)) return false;
  }
  if (program.back().arguments[0] != last) return false;
  const tenon_instruction& step = program[last];
  if (last < inputs) return inputs == 1;
  return is_simple_opcode(step.opcode) && step.argument_count == inputs && step.arguments[0] == 0 &&
         (inputs == 1 || step.arguments[1] == 1);
}

std::optional<SimpleParams> describe_simple(const tenon_node& node) {
  constexpr std::int64_t kMostQuads = std::int64_t{1} << 30;
  const tenon_operand& y = node.outputs[0];
  const std::int64_t row_size = y.shape[y.rank - 1];
  const std::int64_t quads = element_count(y) / kQuad;
  if (!is_simple(node) || y.rank > 2 || row_size % kQuad != 0 || quads > kMostQuads) return {};

  bool is_vector = true;
  const auto rows_of = [&](const tenon_operand& operand) {
    is_vector = is_vector && quads_of(operand, -1).is_vector;
    return SimpleOperand{elements_of(operand), stride_of(operand, 0)};
  };
  const bool is_binary = node.input_count == 2;
  const SimpleParams params{rows_of(node.inputs[0]),
                            is_binary ? rows_of(node.inputs[1]) : SimpleOperand{},
                            rows_of(y),
                            instructions_of(node).rbegin()[1].opcode,
                            static_cast<int>(quads),
                            Divisor<int>(row_size / kQuad)};
  return is_vector ? std::optional(params) : std::nullopt;
}

void add_interpreter(Kernel kernel, int bytes_per_thread, const ElementwiseParams& params,
                     Plan& plan) {
  int threads = kMostInterpreterThreads;
  while (threads * bytes_per_thread > kMostSharedBytes) {
    threads /= 2;
  }
  const std::int64_t blocks = divide_up(params.threads.count, threads);
  plan.add({kernel, blocks, threads, threads * bytes_per_thread}, params);
}

}  // namespace

bool query_elementwise(const Card& /*card*/, const tenon_node& node, tenon_needs& /*needs*/) {
  const std::span instructions = instructions_of(node);
  return std::all_of(instructions.begin(), instructions.end(), [](const auto& instruction) {
    return backend::is_known_opcode(instruction.opcode);
  });
}

void plan_elementwise(const Card& card, const tenon_node& node, Plan& plan) {
  if (const std::optional<SimpleParams> simple = describe_simple(node)) {
    const int blocks = divide_up(simple->quads, kSimpleThreads * kSimpleQuadsPerThread);
    return plan.add({simple_kernel(), blocks, kSimpleThreads}, *simple);
  }
  ElementwiseParams params{node.params.elementwise->instruction_count};
  const Layout layout = describe_operands(node, params);
  for (const tenon_dtype type : {TENON_FLOAT32, TENON_FLOAT64, TENON_INT64}) {
    if (!has_only_bools_and(type, node)) continue;
    const int slots = translate_for_type(node, type, params.steps);
    const int quad_bytes = kQuad * size_of(type);
    const int quads = quads_per_thread(card, layout, kMostSlotBytes / quad_bytes);
    share_out_rows(layout, quads, params);
    return add_interpreter(interpret_quads_kernel(type, quads), slots * quads * quad_bytes, params,
                           plan);
  }
  const int slots = translate_for_bits(node, params.steps);
  params.threads = Indexer(layout);
  add_interpreter(interpret_any_kernel(), slots * sizeof(std::uint64_t), params, plan);
}

}  // namespace tenon::cuda
