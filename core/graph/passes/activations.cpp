#include "core/graph/passes/activations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/term.hpp"
#include "core/node/expression.hpp"
#include "core/ops/functions.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// Enough for every spelling in use, and a bound on the search.
constexpr int kProductDepth = 2;
constexpr int kPolynomialDepth = 6;

using Cubic = std::array<double, 4>;  // The coefficients of 1, x, x^2 and x^3.

constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Cubic kErfArgument = {0, 1 / std::numbers::sqrt2, 0, 0};
constexpr Cubic kTanhArgument = {0, kTanhScale, 0, kTanhScale * 0.044715};

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> as_cubic(const Term& term, const Tensor& x, int depth) {
  if (term.is_stored_as(x)) return Cubic{0, 1, 0, 0};
  if (const auto number = term.number()) return Cubic{*number, 0, 0, 0};
  if (depth == 0) return std::nullopt;
  if (const auto scaled = as_scaled(term)) {
    const auto rest = as_cubic(scaled->term, x, depth - 1);
    return rest ? multiply(*rest, {scaled->number, 0, 0, 0}) : std::nullopt;
  }
  if (!term.is(TENON_OP_ADD) && !term.is(TENON_OP_MUL)) return std::nullopt;

  auto a = as_cubic(term[0], x, depth - 1);
  const auto b = as_cubic(term[1], x, depth - 1);
  if (!a || !b) return std::nullopt;
  if (term.is(TENON_OP_MUL)) return multiply(*a, *b);
  for (std::size_t i = 0; i < a->size(); ++i) {
    // Like terms could cancel, and leave behind a rounding that the activation does not have.
    if ((*a)[i] != 0 && (*b)[i] != 0) return std::nullopt;
    (*a)[i] += (*b)[i];
  }
  return a;
}

// Whether a constant is `expected`, but for having been rounded to the type.
bool is_near(double constant, double expected, DType dtype) {
  double tolerance = dtype == TENON_FLOAT64 ? 1e-14 : 1e-6;
  if (is_half(dtype)) tolerance = std::ldexp(1.0, 1 - traits_of(dtype).digits);
  return std::abs(constant - expected) <= tolerance * expected;
}

bool is_cubic(const Term& term, const Tensor& x, const Cubic& expected) {
  const auto cubic = as_cubic(term, x, kPolynomialDepth);
  const auto agree = [&](double own, double wanted) { return is_near(own, wanted, x.dtype); };
  return cubic && std::ranges::equal(*cubic, expected, agree);
}

// A product, taken apart but for `x`.
struct Factors {
  double coefficient = 1;
  int power_of_x = 0;
  std::vector<Term> others;

  void add(const Term& term, const Tensor& x, int depth) {
    if (term.is_stored_as(x)) {
      ++power_of_x;
    } else if (const auto scaled = depth > 0 ? as_scaled(term) : std::nullopt) {
      coefficient *= scaled->number;
      add(scaled->term, x, depth - 1);
    } else if (depth > 0 && term.is(TENON_OP_MUL)) {
      add(term[0], x, depth - 1);
      add(term[1], x, depth - 1);
    } else {
      others.push_back(term);
    }
  }
};

// min(max(term, 0), number)
std::optional<WithNumber> as_clipped(const Term& gate) {
  if (!gate.is(TENON_OP_MIN) || !gate[0].is(TENON_OP_MAX) || gate[0][1].number() != 0)
    return std::nullopt;
  const auto bound = gate[1].number();
  return bound ? std::optional(WithNumber{gate[0][0], *bound}) : std::nullopt;
}

// Exporters clip either x + 3 at 6 or x / 6 + 1 / 2 at 1.
bool is_hard_swish(const Term& result, const Tensor& x) {
  Factors factors;
  factors.add(result, x, kProductDepth);
  if (factors.power_of_x != 1 || factors.others.size() != 1) return false;
  const auto clipped = as_clipped(factors.others.front());
  if (!clipped || (clipped->number != 1 && clipped->number != 6)) return false;
  const double bound = clipped->number;
  return is_near(factors.coefficient, 1 / bound, x.dtype) &&
         is_cubic(clipped->term, x, {bound / 2, bound / 6, 0, 0});
}

// x > 0 ? x : x * slope
std::optional<double> leaky_slope(const Term& result, const Tensor& x) {
  if (!result.is(TENON_OP_SELECT) || !result[1].is_stored_as(x)) return std::nullopt;
  const Term test = result[0];
  if (!test.is(TENON_OP_LESS) || test[0].number() != 0 || !test[1].is_stored_as(x))
    return std::nullopt;
  const Term leak = result[2];
  return leak.is(TENON_OP_MUL) && leak[0].is_stored_as(x) ? leak[1].number() : std::nullopt;
}

// The three smooth activations are x times a gate.
std::optional<tenon_opcode> activation_of(const Term& result, const Tensor& x) {
  Factors factors;
  factors.add(result, x, kProductDepth);
  if (factors.power_of_x != 1 || factors.others.size() != 1) return std::nullopt;
  const Term& gate = factors.others.front();
  if (factors.coefficient == 1 && gate.is(TENON_OP_SIGMOID) && gate[0].is_stored_as(x)) {
    return TENON_OP_SILU;
  }

  const auto shifted = as_shifted(gate);
  if (factors.coefficient != 0.5 || !shifted || shifted->number != 1) return std::nullopt;
  const Term& curve = shifted->term;
  if (curve.is(TENON_OP_ERF) && is_cubic(curve[0], x, kErfArgument)) return TENON_OP_GELU;
  if (curve.is(TENON_OP_TANH) && is_cubic(curve[0], x, kTanhArgument)) return TENON_OP_GELU_TANH;
  return std::nullopt;
}

void collect_stored_factors(const Term& term, int depth, std::vector<Tensor>& found) {
  if (term.tensor().defined()) found.push_back(term.tensor());
  if (depth == 0 || !(term.is(TENON_OP_MUL) || term.is(TENON_OP_DIV))) return;
  collect_stored_factors(term[0], depth - 1, found);
  collect_stored_factors(term[1], depth - 1, found);
}

// Far cheaper than the search for a whole activation, which most nodes are thus spared.
bool follows_a_curve(const Dataflow& flow, int position, int depth) {
  const ElementwiseProgram* program = flow[position].as<ElementwiseProgram>();
  if (!program) return false;
  const auto is_curve = [](const tenon_instruction& instruction) {
    const tenon_opcode opcode = instruction.opcode;
    return opcode == TENON_OP_SIGMOID || opcode == TENON_OP_ERF || opcode == TENON_OP_TANH ||
           opcode == TENON_OP_MIN;
  };
  const auto comes_from_curve = [&](const Tensor& input) {
    const Dataflow::Positions& writers = flow.writers(input);
    return writers.size() == 1 && follows_a_curve(flow, writers.front(), depth - 1);
  };
  return std::ranges::any_of(*program, is_curve) ||
         (depth > 0 && std::ranges::any_of(flow[position].inputs, comes_from_curve));
}

// One node of one input, so that a product can take it over.
std::optional<Node> as_one_node(const Node& last, const Term& result, const Tensor& x) {
  ProgramBuilder builder;
  const std::array input{builder.load(x)};
  const Tensor& output = last.outputs.front();
  if (const auto opcode = activation_of(result, x)) {
    const char* label = *opcode == TENON_OP_SILU ? "silu" : "gelu";
    return builder.finish(label, compute(*opcode, input.front()), output);
  }
  const bool is_one_node = last.inputs.size() == 1 && same_view(last.inputs.front(), x);
  if (is_one_node || !is_hard_swish(result, x)) return std::nullopt;
  const Function& hard_swish = find_function(TENON_FN_HARDSWISH);
  return builder.finish(hard_swish.name, hard_swish.formula(input), output);
}

bool recognize_activation_at(Dataflow& flow, int position) {
  if (!follows_a_curve(flow, position, kProductDepth + 1)) return false;
  const Term result = Term::result_of(flow, position);
  std::vector<Tensor> candidates;
  collect_stored_factors(result, kProductDepth, candidates);
  for (const Tensor& x : candidates) {
    if (auto node = as_one_node(flow[position], result, x))
      return flow.try_replace(position, std::move(*node));
  }
  return false;
}

}  // namespace

std::optional<tenon_epilogue> piecewise_activation(const Term& result, const Tensor& x) {
  if (is_hard_swish(result, x)) return tenon_epilogue{TENON_ACTIVATION_HARD_SWISH};
  const auto slope = leaky_slope(result, x);
  return slope ? std::optional(tenon_epilogue{TENON_ACTIVATION_LEAKY_RELU, *slope}) : std::nullopt;
}

void recognize_activations(Dataflow& flow) {
  flow.rewrite(recognize_activation_at);
}

}  // namespace tenon::core
