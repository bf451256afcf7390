#include "backends/cpu/kernels/byte_casts.hpp"

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {
namespace {

using Instructions = std::span<tenon_instruction>;

// The position of the float32 that an int64 value was cast from, or -1.
int float_behind(Instructions program, int value) {
  const tenon_instruction& cast = program[value];
  const bool is_from_float = cast.opcode == TENON_OP_CAST && cast.type == TENON_INT64 &&
                             program[cast.arguments[0]].type == TENON_FLOAT32;
  return is_from_float ? cast.arguments[0] : -1;
}

void fuse_cast(const tenon_node& node, Instructions program, tenon_instruction& cast) {
  const tenon_instruction& source = program[cast.arguments[0]];
  if (source.opcode == TENON_OP_LOAD && is_byte_integer(node.inputs[source.operand].dtype)) {
    cast = source;
  } else if (source.opcode == TENON_OP_NARROW && is_byte_integer(source.operand)) {
    const int real = float_behind(program, source.arguments[0]);
    if (real < 0) return;
    cast = source;
    cast.arguments[0] = real;
  }
  cast.type = TENON_FLOAT32;
}

void fuse_store(Instructions program, tenon_instruction& store) {
  int value = store.arguments[0];
  // No narrowing of an integer changes the byte that is stored.
  if (program[value].opcode == TENON_OP_NARROW) value = program[value].arguments[0];
  if (const int real = float_behind(program, value); real >= 0) {
    store.arguments[0] = real;
    store.type = TENON_FLOAT32;
  }
}

// Returns how many are left.
int drop_unused(Instructions program) {
  bool is_used[TENON_MAX_INSTRUCTIONS] = {};
  for (int i = static_cast<int>(program.size()) - 1; i >= 0; --i) {
    is_used[i] |= program[i].opcode == TENON_OP_STORE;
    for (int a = 0; is_used[i] && a < program[i].argument_count; ++a) {
      is_used[program[i].arguments[a]] = true;
    }
  }
  std::uint8_t positions[TENON_MAX_INSTRUCTIONS];
  int count = 0;
  for (std::size_t i = 0; i < program.size(); ++i) {
    if (!is_used[i]) continue;
    for (std::uint8_t& argument : std::span(program[i].arguments, program[i].argument_count)) {
      argument = positions[argument];
    }
    positions[i] = count;
    program[count++] = program[i];
  }
  return count;
}

}  // namespace

tenon_elementwise_params fuse_byte_casts(
    const tenon_node& node, std::span<tenon_instruction, TENON_MAX_INSTRUCTIONS> buffer) {
  const auto [given, count] = *node.params.elementwise;
  const auto is_cast = [](const tenon_instruction& step) { return step.opcode == TENON_OP_CAST; };
  if (std::none_of(given, given + count, is_cast)) return *node.params.elementwise;

  const Instructions program = buffer.first(count);
  std::copy_n(given, count, program.begin());
  for (tenon_instruction& instruction : program) {
    if (is_cast(instruction) && instruction.type == TENON_FLOAT32) {
      fuse_cast(node, program, instruction);
    } else if (instruction.opcode == TENON_OP_STORE &&
               is_byte_integer(node.outputs[instruction.operand].dtype)) {
      fuse_store(program, instruction);
    }
  }
  return {program.data(), drop_unused(program)};
}

}  // namespace tenon::cpu
