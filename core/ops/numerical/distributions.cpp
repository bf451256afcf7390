// Rejection sampling runs a fixed number of rounds, and keeps the last proposal that it accepts.
// There are so many that fewer than one draw in 10^12 has none accepted, and stays at the mode.
#include "core/ops/numerical/distributions.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <string>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/numerical/assertion.hpp"
#include "core/ops/reduce.hpp"
#include "core/ops/selection.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

enum class Zero { refused, allowed };

// The words of an assertion that name the element at fault.
const char* position_in(const Tensor& x) {
  return x.rank() > 0 ? " at position #" : "";
}

// A parameter in float64, which must be finite and not negative.
Tensor checked_parameter(std::string_view op, std::string_view name, const Tensor& x, Zero zero) {
  require_floating(op, x);
  const Tensor is_valid = map(op, {x}, TENON_BOOL, [&](Expressions in) {
    return (zero == Zero::allowed ? in[0] >= 0 : in[0] > 0) & (in[0] < kInfinity);
  });
  assert_all(is_valid, concat(op, ": the ", name, position_in(x), " is not ",
                              zero == Zero::allowed ? "zero or " : "", "positive and finite"));
  return to(x, TENON_FLOAT64);
}

Tensor uniform_like(const Generator& generator, const Tensor& x) {
  return generator.uniform(x.shape, TENON_FLOAT64);
}

// The logarithm of a uniform number in (0, 1], from one in [0, 1).
Expression log_uniform(Expression uniform) {
  return compute(TENON_OP_LOG, 1 - uniform);
}

double smallest_normal(DType dtype) {
  if (dtype == TENON_FLOAT16) return 0x1p-14;
  return dtype == TENON_FLOAT64 ? std::numeric_limits<double>::min()
                                : std::numeric_limits<float>::min();
}

// The logarithm of a gamma draw, which does not underflow for a small concentration. Marsaglia and
// Tsang's method draws for a concentration that is larger by 2, where it rejects under 2% of its
// proposals, and two uniform factors bring that back down.
Tensor log_gamma_by_rejection(std::string_view op, const Generator& generator,
                              const Tensor& concentration) {
  constexpr int kRounds = 8;
  const Tensor centre = concentration + (2 - 1.0 / 3);
  Tensor log_ratio = full({}, 0, TENON_FLOAT64, centre.device());  // Of the draw to the centre.
  for (int round = 0; round < kRounds; ++round) {
    const Tensor normal = generator.normal(centre.shape, TENON_FLOAT64);
    log_ratio = map(op, {centre, normal, uniform_like(generator, centre), log_ratio}, TENON_FLOAT64,
                    [](Expressions in) {
                      const Expression d = in[0];
                      const Expression z = in[1];
                      const Expression proposal =
                          3 * compute(TENON_OP_LOG1P, z * compute(TENON_OP_RSQRT, d) / 3);
                      const Expression bound =
                          0.5 * z * z + d * (proposal - compute(TENON_OP_EXPM1, proposal));
                      return choose(log_uniform(in[2]) < bound, proposal, in[3]);
                    });
  }
  const Tensor first = uniform_like(generator, centre);
  const Tensor second = uniform_like(generator, centre);
  return map(op, {centre, log_ratio, concentration, first, second}, TENON_FLOAT64,
             [](Expressions in) {
               constexpr double kLeastDivisor = 1e-306;  // Keeps the logarithm finite.
               return compute(TENON_OP_LOG, in[0]) + in[1] + log_uniform(in[3]) / (in[2] + 1) +
                      log_uniform(in[4]) / max(in[2], kLeastDivisor);
             });
}

// Differentiating an accepted proposal would ignore that the chance of accepting it changes too. So
// the draw is made from a constant, and a node of its own gives it a derivative.
Tensor draw_log_gamma(const std::string& op, const Generator& generator,
                      const Tensor& concentration) {
  const Tensor draws = log_gamma_by_rejection(op, generator, stop_gradient(concentration));
  Tensor result = empty_like(draws);
  dispatch({op, LogGammaDraw{}, {draws, concentration}, {result}});
  return result;
}

// Poisson draws are by inversion below this rate, and by rejection from it on.
constexpr double kLargeRate = 10;

// Before step k the state is what remains of a uniform number, in units of the probability of k. If
// that is below 1 the draw is k, which the state then holds as -1 - k.
Tensor poisson_by_inversion(const Generator& generator, const Tensor& rate) {
  constexpr int kSteps = 48;  // At kLargeRate, the chance of so many is below 10^-17.
  constexpr int kStepsPerProgram = 4;
  Tensor state = uniform_like(generator, rate) * apply(TENON_FN_EXP, {rate});
  for (int first = 0; first < kSteps; first += kStepsPerProgram) {
    state = map("poisson", {state, rate}, TENON_FLOAT64, [&](Expressions in) {
      Expression rest = in[0];
      for (int k = first; k < first + kStepsPerProgram; ++k) {
        const Expression next =
            choose(rest < 1, rest.constant(-1 - k), (rest - 1) * (k + 1) / in[1]);
        rest = choose(rest < 0, rest, next);
      }
      return rest;
    });
  }
  return map("poisson", {state}, TENON_FLOAT64,
             [](Expressions in) { return choose(in[0] < 0, -1 - in[0], in[0].constant(kSteps)); });
}

// The logarithm of the probability of k. For a large k its terms would cancel, so Stirling's series
// takes the place of the factorial.
Tensor poisson_log_probability(const Tensor& k, const Tensor& rate) {
  return map("poisson", {k, rate}, TENON_FLOAT64, [](Expressions in) {
    constexpr double kLargeCount = 1e4;
    const Expression count = in[0];
    const Expression direct =
        count * compute(TENON_OP_LOG, in[1]) - in[1] - compute(TENON_OP_LGAMMA, count + 1);
    const Expression excess = count - in[1];
    const Expression deviance = count * compute(TENON_OP_LOG1P, excess / in[1]) - excess;
    const Expression series =
        -deviance - 0.5 * compute(TENON_OP_LOG, 2 * std::numbers::pi * count) - 1 / (12 * count);
    return choose(count < kLargeCount, direct, series);
  });
}

// Hoermann's transformed rejection (PTRS), which rejects at most a quarter of its proposals.
Tensor poisson_by_rejection(const Generator& generator, const Tensor& rate) {
  constexpr int kRounds = 21;
  const Tensor b = 0.931 + 2.53 * apply(TENON_FN_SQRT, {rate});
  const auto a_of = [](Expression width) { return 0.02483 * width - 0.059; };
  const auto margin_of = [](Expression u) { return 0.5 - compute(TENON_OP_ABS, u - 0.5); };

  Tensor draws = apply(TENON_FN_FLOOR, {rate});
  for (int round = 0; round < kRounds; ++round) {
    const Tensor u = uniform_like(generator, rate);
    const Tensor k = map("poisson", {u, b, rate}, TENON_FLOAT64, [&](Expressions in) {
      const Expression slope = 2 * a_of(in[1]) / margin_of(in[0]) + in[1];
      return compute(TENON_OP_FLOOR, slope * (in[0] - 0.5) + in[2] + 0.43);
    });
    const Tensor v = uniform_like(generator, rate);
    enum { kU, kB, kV, kProposal, kLogProbability, kKept };
    draws = map("poisson", {u, b, v, k, poisson_log_probability(k, rate), draws}, TENON_FLOAT64,
                [&](Expressions in) {
                  const Expression margin = margin_of(in[kU]);
                  const Expression hat = (1.1239 + 1.1328 / (in[kB] - 3.4)) /
                                         (a_of(in[kB]) / (margin * margin) + in[kB]);
                  const Expression is_under =
                      compute(TENON_OP_LOG, (1 - in[kV]) * hat) <= in[kLogProbability];
                  return choose(is_under & (in[kProposal] >= 0), in[kProposal], in[kKept]);
                });
  }
  return draws;
}

void assert_rows(const Tensor& holds, const Tensor& weights, std::string_view fault) {
  assert_all(holds,
             concat("multinomial: the weights", weights.rank() > 1 ? " of row # " : " ", fault));
}

}  // namespace

Tensor draw_gamma(const Generator& generator, const Tensor& concentration) {
  const Tensor checked = checked_parameter("gamma", "concentration", concentration, Zero::refused);
  const DType dtype = concentration.dtype;
  const Tensor draws = apply(TENON_FN_EXP, {draw_log_gamma("gamma", generator, checked)});
  // As in PyTorch, a draw is never rounded to the end of its support.
  return to(apply(TENON_FN_MAXIMUM, {draws, smallest_normal(dtype)}), dtype);
}

Tensor draw_beta(const Generator& generator, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shapes("beta", a.shape, b.shape);
  const auto draw_for = [&](std::string_view name, const Tensor& concentration) {
    const Tensor checked = checked_parameter("beta", name, concentration, Zero::refused);
    return draw_log_gamma("beta", generator, expand(checked, shape));
  };
  const Tensor log_a = draw_for("first concentration", a);
  const Tensor log_b = draw_for("second concentration", b);
  const DType dtype = promote("beta", a.dtype, b.dtype);
  const double below_one = 1 - std::ldexp(1.0, -traits_of(dtype).digits);
  const Tensor draws = apply(TENON_FN_SIGMOID, {log_a - log_b});
  return to(apply(TENON_FN_CLAMP, {draws, smallest_normal(dtype), below_one}), dtype);
}

Tensor draw_exponential(const Generator& generator, const Tensor& rate) {
  const Tensor checked = checked_parameter("exponential", "rate", rate, Zero::refused);
  const Tensor draws = map("exponential", {uniform_like(generator, rate), checked}, TENON_FLOAT64,
                           [](Expressions in) { return -log_uniform(in[0]) / in[1]; });
  return to(draws, rate.dtype);
}

Tensor draw_poisson(const Generator& generator, const Tensor& rate) {
  const Tensor checked = stop_gradient(checked_parameter("poisson", "rate", rate, Zero::allowed));
  const Tensor small =
      poisson_by_inversion(generator, apply(TENON_FN_MINIMUM, {checked, kLargeRate}));
  const Tensor large =
      poisson_by_rejection(generator, apply(TENON_FN_MAXIMUM, {checked, kLargeRate}));
  return to(where(apply(TENON_FN_LT, {checked, kLargeRate}), small, large), rate.dtype);
}

Tensor draw_bernoulli(const Generator& generator, const Tensor& p) {
  constexpr std::string_view op = "bernoulli";
  require_floating(op, p);
  assert_all(map(op, {p}, TENON_BOOL, [](Expressions in) { return (in[0] >= 0) & (in[0] <= 1); }),
             concat(op, ": the probability", position_in(p), " is not between 0 and 1"));
  return to(apply(TENON_FN_LT, {uniform_like(generator, p), p}), p.dtype);
}

Tensor draw_multinomial(const Generator& generator, const Tensor& weights, int64_t count,
                        bool replacement) {
  constexpr std::string_view op = "multinomial";
  if (weights.rank() == 0 || weights.size(-1) == 0) reject(op, weights.shape, " has no classes");
  const Size classes = weights.size(-1);
  if (count < 0 || (!replacement && count > classes)) {
    reject(op, "cannot draw ", count, " of ", classes, " classes",
           replacement ? "" : " without replacement");
  }
  const Shape batch = weights.shape.slice(0, weights.rank() - 1);
  const Tensor rows =
      reshape(checked_parameter(op, "weight", weights, Zero::allowed), {batch.product(), classes});
  const Tensor possible = reduce(TENON_REDUCE_SUM, apply(TENON_FN_GT, {rows, 0}), {1}, false);
  assert_rows(
      apply(TENON_FN_GE, {possible, replacement ? 1 : count}), weights,
      replacement ? "are all zero" : concat("have fewer than ", count, " that are positive"));

  if (replacement) {
    // Dividing by the largest weight keeps the sums finite.
    const Tensor totals =
        scan(TENON_COMBINE_SUM, rows / reduce(TENON_REDUCE_AMAX, rows, {1}, true), 1);
    const Tensor points =
        generator.uniform({rows.size(0), count}, TENON_FLOAT64) * narrow(totals, 1, -1, 1);
    return view(first_above(totals, points), batch + Shape{count});
  }
  // The classes arrive in order after exponential waits, whose rates are the weights.
  const Tensor keys =
      map(op, {rows, uniform_like(generator, rows)}, TENON_FLOAT64, [](Expressions in) {
        const Expression key =
            compute(TENON_OP_LOG, in[0]) - compute(TENON_OP_LOG, -log_uniform(in[1]));
        return choose(in[0] > 0, key, key.constant(-kInfinity));
      });
  return view(topk(keys, count, 1, /*largest=*/true).indices, batch + Shape{count});
}

}  // namespace tenon::core
