#include "core/tensor/polynomial.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <limits>

namespace tenon::core {
namespace {

// Bounds on the work of one operation.
constexpr std::size_t kMostTerms = 32;
constexpr std::size_t kHighestDegree = 16;

bool divides(std::int64_t divisor, std::int64_t dividend) {
  return dividend != std::numeric_limits<std::int64_t>::min() && dividend % divisor == 0;
}

}  // namespace

Polynomial Polynomial::constant(std::int64_t value) {
  Polynomial result;
  if (value != 0) result.terms_[{}] = value;
  return result;
}

Polynomial Polynomial::variable(int number) {
  Polynomial result;
  result.terms_[{number}] = 1;
  return result;
}

std::optional<std::int64_t> Polynomial::as_constant() const {
  if (terms_.empty()) return 0;
  const auto& [monomial, coefficient] = *terms_.rbegin();
  return monomial.empty() ? std::optional(coefficient) : std::nullopt;
}

bool Polynomial::add_product(const Monomial& monomial, std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  std::int64_t& sum = terms_[monomial];
  if (__builtin_mul_overflow(a, b, &product) || __builtin_add_overflow(sum, product, &sum)) {
    return false;
  }
  if (sum == 0) terms_.erase(monomial);
  return terms_.size() <= kMostTerms && monomial.size() <= kHighestDegree;
}

std::optional<Polynomial> Polynomial::plus(const Polynomial& other, std::int64_t factor) const {
  Polynomial sum = *this;
  for (const auto& [monomial, coefficient] : other.terms_) {
    if (!sum.add_product(monomial, coefficient, factor)) return std::nullopt;
  }
  return sum;
}

std::optional<Polynomial> Polynomial::times(const Polynomial& other) const {
  Polynomial product;
  for (const auto& [left, a] : terms_) {
    for (const auto& [right, b] : other.terms_) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both), std::greater());
      if (!product.add_product(both, a, b)) return std::nullopt;
    }
  }
  return product;
}

std::optional<Polynomial::Division> Polynomial::divided_by(const Polynomial& divisor) const {
  const auto& [leader, leading_coefficient] = *divisor.terms_.rbegin();
  Division result;
  Polynomial rest = *this;
  while (!rest.terms_.empty()) {
    const auto [monomial, coefficient] = *rest.terms_.rbegin();
    if (!std::ranges::includes(monomial, leader, std::greater()) ||
        !divides(leading_coefficient, coefficient)) {
      if (!result.remainder.add_product(monomial, coefficient, 1)) return std::nullopt;
      rest.terms_.erase(monomial);
      continue;
    }
    Monomial ratio;
    std::ranges::set_difference(monomial, leader, std::back_inserter(ratio), std::greater());
    Polynomial step;
    step.terms_[ratio] = coefficient / leading_coefficient;
    const auto taken = step.times(divisor);
    const auto left = taken ? rest.plus(*taken, -1) : std::nullopt;
    if (!left || !result.quotient.add_product(ratio, step.terms_[ratio], 1)) return std::nullopt;
    rest = *left;
  }
  return result;
}

std::optional<Polynomial::Solution> Polynomial::solve() const {
  if (terms_.empty()) return std::nullopt;
  // A variable alone sorts before its products, so if it leads it is in no other term.
  const auto& [leader, leading_coefficient] = *terms_.rbegin();
  if (leader.size() != 1) return std::nullopt;
  Solution solution{leader.front()};
  for (const auto& [monomial, coefficient] : terms_) {
    if (monomial == leader) continue;
    if (!divides(leading_coefficient, coefficient)) return std::nullopt;
    solution.value.terms_[monomial] = -(coefficient / leading_coefficient);
  }
  return solution;
}

}  // namespace tenon::core
