// The derivative of an elementwise program is another program. Each element depends only on its own
// inputs, so the cotangent can be carried forwards from an input like a tangent. That way a select
// comes last, and hides whatever its other branch gives, infinities included.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "core/autodiff/rules.hpp"
#include "core/node/expression.hpp"
#include "core/node/recording.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

using std::numbers::pi;

// Null where it is zero.
using Tangent = std::optional<Expression>;

Expression square(Expression x) {
  return x * x;
}

Expression only_where(Expression condition, Expression x) {
  return choose(condition, x, x.constant(0));
}

// The derivative of digamma: a reflection, a recurrence, and then the asymptotic series.
Expression trigamma(Expression x) {
  constexpr int kSteps = 8;
  constexpr std::array kBernoulli = {-691.0 / 2730, 5.0 / 66,  -1.0 / 30,
                                     1.0 / 42,      -1.0 / 30, 1.0 / 6};
  const Expression is_reflected = x < 0.5;
  Expression z = choose(is_reflected, 1 - x, x);
  Expression sum = z.constant(0);
  for (int step = 0; step < kSteps; ++step, z = z + 1)
    sum = sum + 1 / square(z);

  const Expression inverse = 1 / z;
  Expression series = z.constant(7.0 / 6);
  for (const double number : kBernoulli)
    series = series * square(inverse) + number;
  sum = sum + inverse * (1 + inverse * (0.5 + inverse * series));

  const Expression turns = choose(is_reflected, x - compute(TENON_OP_ROUND, x), x.constant(0.5));
  return choose(is_reflected, square(pi / compute(TENON_OP_SIN, pi * turns)) - sum, sum);
}

Expression gelu_slope(Expression x) {
  const Expression cdf = 0.5 + 0.5 * compute(TENON_OP_ERF, x * (1 / std::numbers::sqrt2));
  return cdf + x * compute(TENON_OP_EXP, -0.5 * square(x)) * (1 / std::sqrt(2 * pi));
}

Expression gelu_tanh_slope(Expression x) {
  constexpr double kCubic = 0.044715;
  const double scale = std::sqrt(2 / pi);
  const Expression inner = compute(TENON_OP_TANH, scale * x * (1 + kCubic * square(x)));
  const Expression inner_slope = (1 - square(inner)) * scale * (1 + 3 * kCubic * square(x));
  return 0.5 * (1 + inner + x * inner_slope);
}

// The tangent of y = opcode(x), if that of x is t.
Tangent unary_tangent(tenon_opcode opcode, Expression x, Expression y, Expression t) {
  switch (opcode) {
    case TENON_OP_CAST: return cast(t, y.type());
    case TENON_OP_NARROW: return t;
    case TENON_OP_NEG: return -t;
    case TENON_OP_ABS: return t * compute(TENON_OP_SIGN, x);
    case TENON_OP_RELU: return choose(x <= 0, t.constant(0), t);
    case TENON_OP_SIGN:
    case TENON_OP_FLOOR:
    case TENON_OP_CEIL:
    case TENON_OP_ROUND:
    case TENON_OP_TRUNC: return std::nullopt;
    case TENON_OP_SQRT: return t / (2 * y);
    case TENON_OP_RSQRT: return t * (-0.5 * y * square(y));
    case TENON_OP_EXP: return t * y;
    case TENON_OP_EXPM1: return t * compute(TENON_OP_EXP, x);
    case TENON_OP_LOG: return t / x;
    case TENON_OP_LOG1P: return t / (1 + x);
    case TENON_OP_SIN: return t * compute(TENON_OP_COS, x);
    case TENON_OP_COS: return -t * compute(TENON_OP_SIN, x);
    case TENON_OP_TAN: return t * (1 + square(y));
    case TENON_OP_ASIN: return t * compute(TENON_OP_RSQRT, (1 - x) * (1 + x));
    case TENON_OP_ACOS: return -t * compute(TENON_OP_RSQRT, (1 - x) * (1 + x));
    case TENON_OP_ATAN: return t / (1 + square(x));
    case TENON_OP_SINH: return t * compute(TENON_OP_COSH, x);
    case TENON_OP_COSH: return t * compute(TENON_OP_SINH, x);
    case TENON_OP_TANH: return t * (1 - square(y));
    case TENON_OP_ASINH: return t * compute(TENON_OP_RSQRT, square(x) + 1);
    case TENON_OP_ACOSH: return t * compute(TENON_OP_RSQRT, (x - 1) * (x + 1));
    case TENON_OP_ATANH: return t / ((1 - x) * (1 + x));
    case TENON_OP_ERF: return t * compute(TENON_OP_EXP, -square(x)) * (2 / std::sqrt(pi));
    case TENON_OP_LGAMMA: return t * compute(TENON_OP_DIGAMMA, x);
    case TENON_OP_DIGAMMA: return t * trigamma(x);
    case TENON_OP_SIGMOID: return t * (y * (1 - y));
    case TENON_OP_SOFTPLUS: return t * compute(TENON_OP_SIGMOID, x);
    case TENON_OP_SILU: {
      const Expression gate = compute(TENON_OP_SIGMOID, x);
      return t * (gate * (1 + x * (1 - gate)));
    }
    case TENON_OP_GELU: return t * gelu_slope(x);
    case TENON_OP_GELU_TANH: return t * gelu_tanh_slope(x);
    default: fail(TENON_ERROR_UNSUPPORTED, "grad: opcode ", int{opcode}, " has no derivative");
  }
}

// The share of t that a minimum or maximum passes on from `own`. As in PyTorch, a tie is split
// between two tensors, and a clamp to a number passes all of it.
Expression tangent_if_chosen(Expression loses, Expression own, Expression other, Expression t) {
  const bool is_clamp = other.instruction().opcode == TENON_OP_CONSTANT;
  return choose(loses, t.constant(0), is_clamp ? t : choose(equal(own, other), 0.5 * t, t));
}

// The tangent of y = opcode(a, b), if that of a is t and that of b is zero.
Expression left_tangent(tenon_opcode opcode, Expression a, Expression b, Expression t) {
  switch (opcode) {
    case TENON_OP_ADD:
    case TENON_OP_SUB:
    case TENON_OP_FMOD: return t;
    case TENON_OP_MUL: return t * b;
    case TENON_OP_DIV: return t / b;
    case TENON_OP_POW: {
      // 0^0 does not vary with its base. The exponent is kept from -1 for the next derivative too.
      const Expression is_flat = equal(a, 0) & equal(b, 0);
      return t * b * compute(TENON_OP_POW, a, choose(is_flat, b.constant(0), b - 1));
    }
    case TENON_OP_MIN: return tangent_if_chosen(b < a, a, b, t);
    case TENON_OP_MAX: return tangent_if_chosen(a < b, a, b, t);
    case TENON_OP_ATAN2: {
      const Expression radius_squared = square(a) + square(b);
      return only_where(not_equal(radius_squared, 0), t * b / radius_squared);
    }
    default: fail(TENON_ERROR_UNSUPPORTED, "grad: opcode ", int{opcode}, " has no derivative");
  }
}

// The same, if that of a is zero and that of b is t.
Expression right_tangent(tenon_opcode opcode, Expression a, Expression b, Expression y,
                         Expression t) {
  switch (opcode) {
    case TENON_OP_SUB: return -t;
    case TENON_OP_DIV: return -t * (y / b);
    case TENON_OP_FMOD: return -t * compute(TENON_OP_ROUND, (a - y) / b);
    case TENON_OP_POW:
      return only_where(not_equal(a, 0) | (b < 0), t * y * compute(TENON_OP_LOG, a));
    case TENON_OP_ATAN2: return -left_tangent(opcode, b, a, t);
    default: return left_tangent(opcode, b, a, t);  // The others are symmetric.
  }
}

struct Dual {
  Expression value;
  Tangent tangent;
};

Tangent tangent_of(const tenon_instruction& instruction, std::span<const Dual> x, Expression y) {
  const tenon_opcode opcode = instruction.opcode;
  const auto varies = [](const Dual& argument) { return argument.tangent.has_value(); };
  if (!is_floating(instruction.type) || std::ranges::none_of(x, varies)) return std::nullopt;
  if (x.size() == 1) return unary_tangent(opcode, x[0].value, y, *x[0].tangent);
  if (opcode == TENON_OP_SELECT) {
    const Expression zero = y.constant(0);
    return choose(x[0].value, x[1].tangent.value_or(zero), x[2].tangent.value_or(zero));
  }
  const auto& [a, a_tangent] = x[0];
  const auto& [b, b_tangent] = x[1];
  if (!b_tangent) return left_tangent(opcode, a, b, *a_tangent);
  const Expression right = right_tangent(opcode, a, b, y, *b_tangent);
  return a_tangent ? left_tangent(opcode, a, b, *a_tangent) + right : right;
}

// The tangent of the stored value, if that of the input `index` is `seed`.
Tangent carry_forwards(const Backward& step, std::size_t index, Expression seed) {
  ProgramBuilder& builder = *seed.builder;
  const auto& program = step.params<ElementwiseProgram>();
  const std::size_t stored = program.back().arguments[0];
  std::vector<Dual> duals;
  for (const tenon_instruction& instruction : std::span(program).first(stored + 1)) {
    if (instruction.opcode == TENON_OP_LOAD) {
      const bool is_seeded = instruction.operand == index;
      duals.push_back({builder.load(step.input(instruction.operand)),
                       is_seeded ? Tangent(cast(seed, instruction.type)) : std::nullopt});
      continue;
    }
    std::vector<Dual> arguments;
    std::vector<Expression> values;
    for (const std::uint8_t argument : arguments_of(instruction))
      values.push_back(arguments.emplace_back(duals[argument]).value);
    // The output saves computing the result again, unless it was rounded.
    const bool is_output = duals.size() == stored && instruction.type == step.output().dtype;
    const Expression y =
        is_output ? builder.load(step.output()) : builder.emit(instruction, values);
    duals.push_back({y, tangent_of(instruction, arguments, y)});
  }
  return duals.back().tangent;
}

// Runs the program once along each dimension that all its inputs broadcast, as after a sum.
Tensor run_without_repeats(Node node) {
  // A longer program leaves no room for its own derivative.
  constexpr std::size_t kMostInstructions = 48;
  const Tensor outline = node.outputs.front();
  Shape shape = Shape::filled(outline.rank(), 1);
  for (const Tensor& input : node.inputs)
    shape = broadcast_shapes(node.label, shape, without_repeats(input).shape);
  for (Tensor& input : node.inputs)
    input.shape = shape;
  const Tensor result = empty(shape, outline.dtype, outline.device());
  node.outputs = {result};

  const bool fits = node.as<ElementwiseProgram>()->size() <= kMostInstructions &&
                    node.inputs.size() < TENON_MAX_OPERANDS;
  fits ? dispatch(std::move(node)) : decompose(node);
  return expand(result, outline.shape);
}

Tensor gradient_for(const Backward& step, std::size_t index) {
  ProgramBuilder builder;
  const Expression cotangent = builder.load(step.cotangent());
  const Tangent gradient = carry_forwards(step, index, cotangent);
  if (!gradient) return {};
  if (gradient->position == cotangent.position) return step.cotangent();
  const Tensor& input = step.input(index);
  const Tensor outline = temporary(input.shape, input.dtype, input.device());
  return run_without_repeats(builder.finish(step.node.label, *gradient, outline));
}

}  // namespace

bool is_affine(const ElementwiseProgram& program) {
  return std::ranges::all_of(program, [&](const tenon_instruction& instruction) {
    const auto is_number = [&](int argument) {
      return program[instruction.arguments[argument]].opcode == TENON_OP_CONSTANT;
    };
    switch (instruction.opcode) {
      case TENON_OP_LOAD:
      case TENON_OP_STORE:
      case TENON_OP_CONSTANT:
      case TENON_OP_NARROW:
      case TENON_OP_SELECT:
      case TENON_OP_NEG:
      case TENON_OP_ADD:
      case TENON_OP_SUB: return true;
      case TENON_OP_CAST: return is_floating(instruction.type);
      case TENON_OP_MUL: return is_number(0) || is_number(1);
      case TENON_OP_DIV: return is_number(1);
      default: return false;
    }
  });
}

void pull_back_program(Backward& step) {
  for (std::size_t i = 0; i < step.gradients.size(); ++i) {
    if (step.wanted[i]) step.gradients[i] = gradient_for(step, i);
  }
}

}  // namespace tenon::core::autodiff
