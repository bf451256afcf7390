// Writing elementwise programs as ordinary arithmetic.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/node/node.hpp"
#include "core/tensor/scalar.hpp"

namespace tenon::core {

class ProgramBuilder;

bool same_instruction(const tenon_instruction& a, const tenon_instruction& b);

// A value in a program that is being built. Its type is one that widened() can give.
struct Expression {
  ProgramBuilder* builder = nullptr;
  std::uint8_t position = 0;

  const tenon_instruction& instruction() const;
  DType type() const { return instruction().type; }

  // A number of this value's type.
  Expression constant(const Scalar& value) const;
};

// Builds a program with no repeated or unused instructions, and no identities such as x * 1.
class ProgramBuilder {
 public:
  ProgramBuilder() { program_.reserve(8); }

  // The tensor already has the output's shape.
  Expression load(const Tensor& tensor);
  Expression constant(const Scalar& value, DType type);

  // `instruction` with these arguments in place of its own.
  Expression emit(tenon_instruction instruction, std::span<const Expression> arguments);

  // Runs a whole program on `inputs`, and gives the value that it would have stored.
  Expression include(const ElementwiseProgram& program, std::span<const Expression> inputs);

  const ElementwiseProgram& instructions() const { return program_; }

  // Whether storing `x` as `dtype` is sure to leave it as it is.
  bool is_held_by(Expression x, DType dtype) const;

  // The node that converts `result` to the output's type and stores it. Spends the builder.
  Node finish(std::string_view label, Expression result, const Tensor& output);

 private:
  Expression add(const tenon_instruction& instruction);

  ElementwiseProgram program_;
  std::vector<Tensor> inputs_;
};

// The arguments have one type, as <tenon/plugin/program.h> requires.
Expression compute(tenon_opcode opcode, Expression a);
Expression compute(tenon_opcode opcode, Expression a, Expression b);
Expression choose(Expression condition, Expression if_true, Expression if_false);

// To widened(dtype), keeping any extra range and precision that this has.
Expression cast(Expression x, DType dtype);
// To exactly the value that an element of `dtype` would hold.
Expression narrow(Expression x, DType dtype);

// An expression, or a number that takes the type of the expression that it meets.
struct ExpressionOrNumber {
  ExpressionOrNumber(Expression value) : expression(value) {}
  ExpressionOrNumber(double value) : number(value) {}

  Expression expression;
  double number = 0;
};

Expression operator-(Expression x);
Expression operator!(Expression x);
Expression operator+(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator-(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator*(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator/(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator<(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator<=(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator>(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator>=(ExpressionOrNumber a, ExpressionOrNumber b);
Expression operator&(Expression a, Expression b);
Expression operator|(Expression a, Expression b);
Expression equal(ExpressionOrNumber a, ExpressionOrNumber b);
Expression not_equal(ExpressionOrNumber a, ExpressionOrNumber b);
Expression min(ExpressionOrNumber a, ExpressionOrNumber b);
Expression max(ExpressionOrNumber a, ExpressionOrNumber b);

// Copies between tensors of one shape and device.
Node conversion(std::string_view label, const Tensor& target, const Tensor& source);

}  // namespace tenon::core
