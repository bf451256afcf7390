// Arithmetic with more digits and more range than a double has.
#pragma once

#include <cmath>
#include <compare>
#include <limits>
#include <type_traits>

namespace tenon::cpu {

// A double and the sum of the rounding errors that were made on the way to it, times a power of
// two. That power is 1 within a double's range. The rare operation that leaves the range, or starts
// outside it, is done in long double.
class Compensated {
 public:
  Compensated() = default;
  constexpr Compensated(double value) : Compensated(value, 0) {}
  constexpr explicit Compensated(long double within_range)
      : Compensated(static_cast<double>(within_range),
                    static_cast<double>(within_range - static_cast<double>(within_range))) {}

  explicit operator double() const {
    return is_scaled() ? static_cast<double>(widened()) : unscaled<double>();
  }

  // Knuth's two-sum. Any overflow in it shows in the error.
  friend Compensated operator+(Compensated a, Compensated b) {
    const double sum = a.value_ + b.value_;
    const double part_of_b = sum - a.value_;
    const double lost = (a.value_ - (sum - part_of_b)) + (b.value_ - part_of_b);
    if (a.is_scaled() || b.is_scaled() || !std::isfinite(lost)) [[unlikely]] {
      return narrowed(a.widened() + b.widened());
    }
    return {sum, a.error_ + (b.error_ + lost)};
  }

  friend Compensated operator*(Compensated a, Compensated b) {
    const double product = a.value_ * b.value_;
    const bool is_exact_zero = product == 0 && (a.value_ == 0 || b.value_ == 0);
    if (a.is_scaled() || b.is_scaled() || !(is_in_range(product) || is_exact_zero)) [[unlikely]] {
      return narrowed(a.widened() * b.widened());
    }
    const double lost = std::fma(a.value_, b.value_, -product);
    return {product, a.error_ * b.value_ + (a.value_ * b.error_ + lost)};
  }

  // The divisor is a count, so it is at least 1.
  friend Compensated operator/(Compensated a, double divisor) {
    if (a.is_scaled() || !std::isfinite(a.value_)) [[unlikely]] {
      return narrowed(a.widened() / divisor);
    }
    const double quotient = a.value_ / divisor;
    const double remainder = std::fma(-quotient, divisor, a.value_);
    return {quotient, (remainder + a.error_) / divisor};
  }
  Compensated& operator/=(double divisor) { return *this = *this / divisor; }

  friend bool operator==(Compensated a, Compensated b) {
    return static_cast<double>(a) == static_cast<double>(b);
  }
  friend std::partial_ordering operator<=>(Compensated a, Compensated b) {
    return static_cast<double>(a) <=> static_cast<double>(b);
  }
  friend bool is_nan(Compensated a) { return std::isnan(a.value_); }

 private:
  constexpr Compensated(double value, double error) : value_(value), error_(error), exponent_(0) {}

  // Whether a double holds both the number's leading digits and its rounding error.
  template <class Real>
  static bool is_in_range(Real number) {
    using Limits = std::numeric_limits<double>;
    return std::abs(number) >= Limits::min() / Limits::epsilon() &&
           std::abs(number) <= Limits::max();
  }

  [[gnu::noinline]] static Compensated narrowed(long double number) {
    if (number == 0 || !std::isfinite(number)) return static_cast<double>(number);
    if (is_in_range(number)) return Compensated(number);
    int exponent = 0;
    Compensated scaled(std::frexp(number, &exponent));
    scaled.exponent_ = exponent;
    return scaled;
  }

  long double widened() const { return std::ldexp(unscaled<long double>(), exponent_); }

  // Adding an error of zero would lose the sign of a value of zero.
  template <class Real>
  Real unscaled() const {
    return error_ == 0 ? value_ : static_cast<Real>(value_) + error_;
  }

  bool is_scaled() const { return exponent_ != 0; }

  double value_;
  double error_;  // Zero if the value is not finite.
  int exponent_;
};

// x86's long double is done in hardware. Arm's has the same range and 128 bits, and each operation
// on it is a call.
using Extended =
    std::conditional_t<std::numeric_limits<long double>::digits == 64, long double, Compensated>;

}  // namespace tenon::cpu
