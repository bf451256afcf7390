// Polynomials with integer coefficients: the canonical form of symbolic sizes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace tenon::core {

// Operations give nothing if a coefficient would overflow, or the result would be very long.
class Polynomial {
 public:
  // A product of variables, by their numbers, highest first.
  using Monomial = std::vector<int>;

  struct Division;
  struct Solution;

  Polynomial() = default;
  static Polynomial constant(std::int64_t value);
  static Polynomial variable(int number);

  // No coefficient is zero. The leading monomial comes last.
  const std::map<Monomial, std::int64_t>& terms() const { return terms_; }
  std::optional<std::int64_t> as_constant() const;

  // This plus `factor` times `other`.
  std::optional<Polynomial> plus(const Polynomial& other, std::int64_t factor = 1) const;
  std::optional<Polynomial> times(const Polynomial& other) const;
  // Long division. A term that the divisor's leading one does not divide stays in the remainder.
  std::optional<Division> divided_by(const Polynomial& divisor) const;

  // Where this is zero, its highest variable as a polynomial in the others, if it is one.
  std::optional<Solution> solve() const;

  friend bool operator<(const Polynomial& a, const Polynomial& b) { return a.terms_ < b.terms_; }

 private:
  bool add_product(const Monomial& monomial, std::int64_t a, std::int64_t b);

  std::map<Monomial, std::int64_t> terms_;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

struct Polynomial::Solution {
  int variable;
  Polynomial value;
};

}  // namespace tenon::core
