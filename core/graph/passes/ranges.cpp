#include "core/graph/passes/ranges.hpp"

#include <cmath>
#include <limits>

#include "core/ops/elementwise.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

constexpr double kLargestOrdinaryFactor = 0x1p20;
constexpr double kLargestOrdinaryAddend = 64;

// Limits on a factor that is folded into weights. Float16's is tighter, for its small range.
constexpr double kLargestWeightFactor = 0x1p12;
constexpr double kLargestFloat16Factor = 0x1p8;
constexpr double kLargestFloat16 = 65504;

Expression absolute(Expression x) {
  return compute(TENON_OP_ABS, x);
}

}  // namespace

bool is_ordinary_factor(double factor) {
  const double size = std::abs(factor);
  return size >= 1 / kLargestOrdinaryFactor && size <= kLargestOrdinaryFactor;
}

std::optional<double> bound_of_factors(Constants& constants, const Tensor& factors) {
  if (!constants.is_foldable(factors)) return std::nullopt;
  for (const double bound : {1.0, 0x1p4, 0x1p8, 0x1p12}) {
    const auto is_within = [&](Expressions x) {
      const Expression size = absolute(x[0]);
      return (size >= 1 / kLargestOrdinaryFactor) & (size <= bound);
    };
    if (constants.holds([&] { return map("range", {factors}, TENON_BOOL, is_within); }))
      return bound;
  }
  return std::nullopt;
}

bool is_ordinary_addend(Constants& constants, const Tensor& addend) {
  const auto is_small = [](Expressions x) { return absolute(x[0]) <= kLargestOrdinaryAddend; };
  if (!constants.contains(addend)) return false;
  Tensor tested = without_repeats(addend);
  // A symbolic view may reach any part of its storage.
  if (is_symbolic(tested)) {
    tested = {addend.storage, addend.dtype, {addend.storage->size() / addend.element_size()}, {1}};
  }
  return constants.holds([&] { return map("range", {tested}, TENON_BOOL, is_small); });
}

bool can_scale(Constants& constants, const Tensor& weights, const Tensor& factors,
               Precision precision) {
  constexpr double kLeastNormal = std::numeric_limits<float>::min();
  const bool is_float16 = precision == Precision::float16;
  const double largest = is_float16 ? kLargestFloat16 : std::numeric_limits<float>::max() / 2;
  const double largest_factor = is_float16 ? kLargestFloat16Factor : kLargestWeightFactor;
  const double least_factor = is_float16 ? 1 / kLargestFloat16Factor : 0;

  const auto stays_in_range = [&](Expressions x) {
    const Expression weight = absolute(x[0]);
    const Expression factor = absolute(x[1]);
    const Expression scaled = weight * factor;
    const Expression fits = (scaled <= largest) & (factor <= largest_factor);
    const Expression underflows =
        ((scaled < kLeastNormal) & (weight >= kLeastNormal)) | (factor < least_factor);
    return fits & !(underflows & (factor > 0));
  };
  return constants.holds([&] {
    return map("range", {weights, factors}, TENON_BOOL, stays_in_range);
  });
}

}  // namespace tenon::core
