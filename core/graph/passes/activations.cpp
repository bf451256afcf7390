#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/term.hpp"
#include "core/node/expression.hpp"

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

// Whether the term is `expected` of x, but for constants that were rounded to the type of x.
bool is_cubic(const Term& term, const Tensor& x, const Cubic& expected) {
  const auto cubic = as_cubic(term, x, kPolynomialDepth);
  if (!cubic) return false;
  double tolerance = x.dtype == TENON_FLOAT64 ? 1e-14 : 1e-6;
  if (is_half(x.dtype)) tolerance = std::ldexp(1.0, 1 - traits_of(x.dtype).digits);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs((*cubic)[i] - expected[i]) <= tolerance * expected[i])) return false;
  }
  return true;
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

// All three activations are x times a gate.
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
    return opcode == TENON_OP_SIGMOID || opcode == TENON_OP_ERF || opcode == TENON_OP_TANH;
  };
  const auto comes_from_curve = [&](const Tensor& input) {
    const Dataflow::Positions& writers = flow.writers(input);
    return writers.size() == 1 && follows_a_curve(flow, writers.front(), depth - 1);
  };
  return std::ranges::any_of(*program, is_curve) ||
         (depth > 0 && std::ranges::any_of(flow[position].inputs, comes_from_curve));
}

bool recognize_activation_at(Dataflow& flow, int position) {
  if (!follows_a_curve(flow, position, kProductDepth + 1)) return false;
  const Term result = Term::result_of(flow, position);
  std::vector<Tensor> candidates;
  collect_stored_factors(result, kProductDepth, candidates);
  for (const Tensor& x : candidates) {
    const auto opcode = activation_of(result, x);
    if (!opcode) continue;
    ProgramBuilder builder;
    const Expression value = compute(*opcode, builder.load(x));
    const char* label = *opcode == TENON_OP_SILU ? "silu" : "gelu";
    return flow.try_replace(position, builder.finish(label, value, flow[position].outputs.front()));
  }
  return false;
}

}  // namespace

void recognize_activations(Dataflow& flow) {
  flow.rewrite(recognize_activation_at);
}

}  // namespace tenon::core
