#include "core/node/expression.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cstring>
#include <limits>

#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

tenon_instruction make_instruction(tenon_opcode opcode, DType type, std::size_t operand = 0) {
  return {.opcode = opcode,
          .type = static_cast<std::uint8_t>(type),
          .operand = static_cast<std::uint16_t>(operand)};
}

bool is_one(Expression x) {
  const tenon_instruction& instruction = x.instruction();
  if (instruction.opcode != TENON_OP_CONSTANT) return false;
  return is_floating(x.type()) ? instruction.constant.real == 1 : instruction.constant.integer == 1;
}

bool is_constant_of(const tenon_instruction& constant, DType dtype) {
  if (!is_floating(constant.type) || !is_floating(dtype)) return false;
  return Scalar(constant.constant.real).converted("constant", dtype).real() ==
         constant.constant.real;
}

Expression combine(tenon_opcode opcode, ExpressionOrNumber a, ExpressionOrNumber b) {
  const Expression left = a.expression.builder ? a.expression : b.expression.constant(a.number);
  const Expression right = b.expression.builder ? b.expression : a.expression.constant(b.number);
  return compute(opcode, left, right);
}

// Which instructions the last one depends on.
std::bitset<256> find_used(const ElementwiseProgram& program) {
  std::bitset<256> used;
  used[program.size() - 1] = true;
  for (std::size_t i = program.size(); i-- > 0;) {
    if (!used[i]) continue;
    for (const std::uint8_t argument : arguments_of(program[i]))
      used[argument] = true;
  }
  return used;
}

}  // namespace

bool same_instruction(const tenon_instruction& a, const tenon_instruction& b) {
  static_assert(sizeof(tenon_instruction) == 16, "without padding, equal bytes mean equal meaning");
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): constants compare by their bits.
  return std::memcmp(&a, &b, sizeof a) == 0;
}

const tenon_instruction& Expression::instruction() const {
  return builder->instructions()[position];
}

Expression Expression::constant(const Scalar& value) const {
  return builder->constant(value, type());
}

Expression ProgramBuilder::add(const tenon_instruction& instruction) {
  const auto known = std::find_if(program_.begin(), program_.end(), [&](const auto& other) {
    return same_instruction(other, instruction);
  });
  const auto position = known - program_.begin();
  if (position > std::numeric_limits<std::uint8_t>::max()) {
    fail(TENON_ERROR_INTERNAL, "an elementwise program is too long");
  }
  if (known == program_.end()) program_.push_back(instruction);
  return {this, static_cast<std::uint8_t>(position)};
}

Expression ProgramBuilder::load(const Tensor& tensor) {
  const auto known = std::find_if(inputs_.begin(), inputs_.end(),
                                  [&](const Tensor& input) { return same_view(input, tensor); });
  const std::size_t operand = known - inputs_.begin();
  if (known == inputs_.end()) inputs_.push_back(tensor);
  return add(make_instruction(TENON_OP_LOAD, widened(tensor.dtype), operand));
}

Expression ProgramBuilder::constant(const Scalar& value, DType type) {
  tenon_instruction instruction = make_instruction(TENON_OP_CONSTANT, type);
  const Scalar exact = value.converted("constant", type);
  if (is_floating(type)) {
    instruction.constant.real = exact.real();
  } else {
    instruction.constant.integer = exact.integer();
  }
  return add(instruction);
}

Expression ProgramBuilder::emit(tenon_instruction instruction,
                                std::span<const Expression> arguments) {
  const tenon_opcode opcode = instruction.opcode;
  if (opcode == TENON_OP_CAST && arguments[0].type() == instruction.type) return arguments[0];
  if (arguments.size() == 2 && (opcode == TENON_OP_MUL || opcode == TENON_OP_DIV)) {
    if (is_one(arguments[1])) return arguments[0];
    if (is_one(arguments[0]) && opcode == TENON_OP_MUL) return arguments[1];
  }

  instruction.argument_count = static_cast<std::uint8_t>(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    instruction.arguments[i] = arguments[i].position;
  return add(instruction);
}

Expression ProgramBuilder::include(const ElementwiseProgram& program,
                                   std::span<const Expression> inputs) {
  std::vector<Expression> values;
  for (const tenon_instruction& instruction : std::span(program).first(program.size() - 1)) {
    std::array<Expression, 3> arguments;
    for (int i = 0; i < instruction.argument_count; ++i)
      arguments[i] = values[instruction.arguments[i]];
    values.push_back(instruction.opcode == TENON_OP_LOAD
                         ? inputs[instruction.operand]
                         : emit(instruction, {arguments.data(), instruction.argument_count}));
  }
  return values[program.back().arguments[0]];
}

bool ProgramBuilder::is_held_by(Expression x, DType dtype) const {
  std::bitset<256> is_held;
  for (std::size_t i = 0; i <= x.position; ++i) {
    const tenon_instruction& instruction = program_[i];
    const auto holds = [&](int argument) { return is_held[instruction.arguments[argument]]; };
    switch (instruction.opcode) {
      case TENON_OP_LOAD: is_held[i] = inputs_[instruction.operand].dtype == dtype; break;
      case TENON_OP_NARROW: is_held[i] = instruction.operand == dtype; break;
      case TENON_OP_CONSTANT: is_held[i] = is_constant_of(instruction, dtype); break;
      case TENON_OP_CAST: is_held[i] = program_[instruction.arguments[0]].type == TENON_BOOL; break;
      case TENON_OP_SELECT: is_held[i] = holds(1) && holds(2); break;
      case TENON_OP_MIN:
      case TENON_OP_MAX: is_held[i] = holds(0) && holds(1); break;
      case TENON_OP_RELU: is_held[i] = holds(0); break;
      case TENON_OP_NEG:
      case TENON_OP_ABS: is_held[i] = is_floating(dtype) && holds(0); break;
      default: break;
    }
  }
  return is_held[x.position];
}

Node ProgramBuilder::finish(std::string_view label, Expression result, const Tensor& output) {
  const Expression stored = cast(result, output.dtype);
  emit(make_instruction(TENON_OP_STORE, stored.type()), {&stored, 1});

  const auto used = find_used(program_);
  std::array<std::uint8_t, 256> new_position{};
  std::vector<Tensor> inputs;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < program_.size(); ++i) {
    if (!used[i]) continue;
    tenon_instruction instruction = program_[i];
    for (int argument = 0; argument < instruction.argument_count; ++argument)
      instruction.arguments[argument] = new_position[instruction.arguments[argument]];
    if (instruction.opcode == TENON_OP_LOAD) {
      inputs.push_back(std::move(inputs_[instruction.operand]));
      instruction.operand = static_cast<std::uint16_t>(inputs.size() - 1);
    }
    new_position[i] = static_cast<std::uint8_t>(kept);
    program_[kept++] = instruction;
  }
  program_.resize(kept);
  return {std::string(label), std::move(program_), std::move(inputs), {output}};
}

Expression compute(tenon_opcode opcode, Expression a) {
  return a.builder->emit(make_instruction(opcode, a.type()), {&a, 1});
}

Expression compute(tenon_opcode opcode, Expression a, Expression b) {
  const bool compares = opcode >= TENON_OP_EQUAL && opcode <= TENON_OP_LESS_EQUAL;
  const DType type = compares ? TENON_BOOL : a.type();
  return a.builder->emit(make_instruction(opcode, type), std::array{a, b});
}

Expression choose(Expression condition, Expression if_true, Expression if_false) {
  return condition.builder->emit(make_instruction(TENON_OP_SELECT, if_true.type()),
                                 std::array{condition, if_true, if_false});
}

Expression cast(Expression x, DType dtype) {
  return x.builder->emit(make_instruction(TENON_OP_CAST, widened(dtype)), {&x, 1});
}

Expression narrow(Expression x, DType dtype) {
  const Expression wide = cast(x, dtype);
  if (wide.type() == dtype || x.builder->is_held_by(wide, dtype)) return wide;
  return x.builder->emit(make_instruction(TENON_OP_NARROW, wide.type(), dtype), {&wide, 1});
}

Expression operator-(Expression x) {
  return compute(TENON_OP_NEG, x);
}
Expression operator!(Expression x) {
  return compute(TENON_OP_NOT, x);
}
Expression operator+(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_ADD, a, b);
}
Expression operator-(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_SUB, a, b);
}
Expression operator*(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_MUL, a, b);
}
Expression operator/(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_DIV, a, b);
}
Expression operator<(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_LESS, a, b);
}
Expression operator<=(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_LESS_EQUAL, a, b);
}
Expression operator>(ExpressionOrNumber a, ExpressionOrNumber b) {
  return b < a;
}
Expression operator>=(ExpressionOrNumber a, ExpressionOrNumber b) {
  return b <= a;
}
Expression operator&(Expression a, Expression b) {
  return compute(TENON_OP_AND, a, b);
}
Expression operator|(Expression a, Expression b) {
  return compute(TENON_OP_OR, a, b);
}
Expression equal(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_EQUAL, a, b);
}
Expression not_equal(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_NOT_EQUAL, a, b);
}
Expression min(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_MIN, a, b);
}
Expression max(ExpressionOrNumber a, ExpressionOrNumber b) {
  return combine(TENON_OP_MAX, a, b);
}

Node conversion(std::string_view label, const Tensor& target, const Tensor& source) {
  ProgramBuilder builder;
  return builder.finish(label, builder.load(source), target);
}

}  // namespace tenon::core
