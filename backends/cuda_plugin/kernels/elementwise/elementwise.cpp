// Chooses the kernels for an elementwise program: a generated one and, until that is compiled, the
// simple one if it can, then the quad interpreter, and otherwise the scalar interpreter.
#include "backends/cuda_plugin/kernels/elementwise/elementwise.hpp"

#include <bit>
#include <optional>

#include "backends/common/node_dimensions.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/generated/launch.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kMostSharedBytes = 48 << 10;
// Up to this many threads for each multiprocessor, a thread takes one quad. Beyond it, several.
constexpr int kEnoughThreads = 512;
// The prefetch distance in elements: half of those that a multiprocessor works on at once.
constexpr int kLeadPerMultiprocessor = 8192;

std::span<const tenon_instruction> instructions_of(const tenon_node& node) {
  const tenon_elementwise_params& program = *node.params.elementwise;
  return {program.instructions, static_cast<std::size_t>(program.instruction_count)};
}

// A node's program, with the dimensions of its operands merged.
struct Operands {
  explicit Operands(const tenon_node& node)
      : program(bind_program(*node.params.elementwise, node)),
        layout(backend::node_dimensions(node, 0, node.outputs[0].rank)) {}

  // The part from `first` to `end` along a dimension.
  Operands slice(int dimension, std::int64_t first, std::int64_t end) const {
    Operands part = *this;
    part.layout.shape[dimension] = end - first;
    part.layout.count = layout.count / layout.shape[dimension] * (end - first);
    for (int i = 0; i < program.operand_count; ++i) {
      const auto [data, dtype] = program.operands[i];
      const std::int64_t bytes = first * layout.strides[i][dimension] * size_of(dtype);
      part.program.operands[i].data = static_cast<char*>(data) + bytes;
    }
    return part;
  }

  BoundProgram program;
  ProgramLayout layout;
};

// The dimension along which some operand reaches furthest, if offsets might not fit an int.
std::optional<int> dimension_to_split(const ProgramLayout& layout) {
  if (reach_of(layout) <= kLongestReach) return std::nullopt;
  int furthest = 0;
  for (int d = 1; d < layout.rank; ++d) {
    if (reach_along(layout, d) > reach_along(layout, furthest)) furthest = d;
  }
  return furthest;
}

FlatOperand flatten(const Operands& operands, int i) {
  const ProgramLayout& layout = operands.layout;
  const std::int64_t* const strides = layout.strides[i];
  const std::int64_t step = strides[layout.rank - 1];
  FlatOperand flat{operands.program.operands[i], FlatOperand::Access::kEach,
                   static_cast<std::uint32_t>(step)};
  bool jumps_between_quads = true;
  bool stays_aligned = is_aligned(flat.data, kQuad * size_of(flat.dtype));
  std::int64_t period = 1;
  for (int d = layout.rank - 1; d > 0; --d) {
    period *= layout.shape[d];
    const std::int64_t distance = strides[d - 1] - layout.shape[d] * strides[d];
    if (distance == 0) continue;
    flat.jumps[flat.jump_count++] = {FastDivmod<int>(period), static_cast<std::uint32_t>(distance)};
    jumps_between_quads = jumps_between_quads && period % kQuad == 0;
    stays_aligned = stays_aligned && distance % kQuad == 0;
  }
  if (jumps_between_quads && step == 0) flat.access = FlatOperand::Access::kRepeated;
  if (jumps_between_quads && step == 1 && stays_aligned) flat.access = FlatOperand::Access::kQuads;
  return flat;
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
  const tenon_instruction& operation = program[last];
  if (last < inputs) return inputs == 1;
  return SimpleOpcodes::contains(operation.opcode) && operation.argument_count == inputs &&
         operation.arguments[0] == 0 && (inputs == 1 || operation.arguments[1] == 1);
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
                            FastDivmod<int>(row_size / kQuad)};
  return is_vector ? std::optional(params) : std::nullopt;
}

Launch interpreter_launch(Kernel kernel, std::int64_t thread_count, int bytes_per_thread) {
  int threads = kMostInterpreterThreads;
  while (threads * bytes_per_thread > kMostSharedBytes) {
    threads /= 2;
  }
  return {kernel, divide_up(thread_count, threads), threads, threads * bytes_per_thread};
}

void add_scalar_interpreter(const Operands& operands, CommandList& commands) {
  const BoundProgram& program = operands.program;
  ScalarInterpreterParams params{static_cast<int>(program.instructions.size()),
                                 Indexer(operands.layout)};
  std::ranges::copy(program.operands, params.operands);
  const int bytes = translate_for_scalars(program, params.instructions) * sizeof(std::uint64_t);
  commands.add(interpreter_launch(interpret_scalars_kernel(), operands.layout.count, bytes),
               params);
}

void add_quad_interpreter(const GpuInfo& gpu, const Operands& operands, tenon_dtype type,
                          CommandList& commands) {
  QuadInterpreterParams params{static_cast<int>(operands.layout.count),
                               gpu.multiprocessors * kLeadPerMultiprocessor};
  const BoundProgram& program = operands.program;
  params.bytecode = translate_for_quads(program, type);
  for (int i = 0; i < program.operand_count; ++i) {
    params.operands[i] = flatten(operands, i);
    if (i >= program.input_count && params.operands[i].access != FlatOperand::Access::kQuads) {
      params.is_interleaved = true;
    }
  }
  const int quad_bytes = kQuad * size_of(type);
  const bool has_plenty = params.count / kQuad > gpu.multiprocessors * kEnoughThreads;
  const bool fits_warp =
      params.bytecode.slot_count * kMostSlotBytes * kWarpSize <= kMostSharedBytes;
  const int quads = has_plenty && fits_warp ? kMostSlotBytes / quad_bytes : 1;
  commands.add(interpreter_launch(interpret_quads_kernel(type, quads),
                                  divide_up(params.count, quads * kQuad * kWarpSize) * kWarpSize,
                                  params.bytecode.slot_count * quads * quad_bytes),
               params);
}

void add_interpreter(const GpuInfo& gpu, const Operands& operands, CommandList& commands) {
  for (const tenon_dtype type : {TENON_FLOAT32, TENON_FLOAT64, TENON_INT64}) {
    if (has_only_bools_and(type, operands.program))
      return add_quad_interpreter(gpu, operands, type, commands);
  }
  add_scalar_interpreter(operands, commands);
}

// `simple` is for the whole node, so it is left out for a part.
void add_program(const GpuInfo& gpu, const Operands& operands,
                 const std::optional<SimpleParams>& simple, CommandList& commands) {
  if (const std::optional<int> d = dimension_to_split(operands.layout)) {
    const std::int64_t size = operands.layout.shape[*d];
    const std::int64_t middle = std::bit_floor<std::uint64_t>(size - 1);  // Keeps the alignment.
    add_program(gpu, operands.slice(*d, 0, middle), std::nullopt, commands);
    return add_program(gpu, operands.slice(*d, middle, size), std::nullopt, commands);
  }
  plan_map(operands.program, operands.layout, commands.reverses_row_order()).add_to(commands, [&] {
    if (!simple) return add_interpreter(gpu, operands, commands);
    const int blocks = divide_up(simple->quads, kSimpleThreads * kSimpleQuadsPerThread);
    commands.add({simple_kernel(), blocks, kSimpleThreads}, *simple);
  });
}

}  // namespace

bool query_elementwise(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& /*needs*/) {
  const std::span instructions = instructions_of(node);
  return std::all_of(instructions.begin(), instructions.end(), [](const auto& instruction) {
    return backend::is_known_opcode(instruction.opcode);
  });
}

void emit_elementwise(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  add_program(gpu, Operands(node), describe_simple(node), commands);
}

}  // namespace tenon::cuda
