// A size, a stride or an offset: an integer, or an expression over the sizes of a model's inputs.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

namespace tenon::core {

using std::int64_t;

struct SizeTerm;

// A model is traced at real sizes, so a symbolic size has a value too: its hint. Arithmetic builds
// an expression in the size's SymbolTable, and each comparison answers from the hints and records
// that answer as a guard. Code on sizes is therefore right wherever the guards hold, unless it
// calls hint(). There is no implicit way out to an integer.
//
// A plain size has the bits of its int64_t. A symbolic one hides a pointer in a range of large
// negative values, and must not outlive its table.
class Size {
 public:
  enum class Operation { add, subtract, multiply, divide };

  constexpr Size() = default;
  // A value that can_hold() refuses moves to the end of the hidden range, by less than 0.2%.
  template <std::integral T>
  constexpr Size(T value) : bits_(static_cast<int64_t>(value)) {
    if (has_term()) bits_ = (kTag + 1) * (int64_t{1} << kTagShift);
  }

  static constexpr bool can_hold(int64_t value) { return value >> kTagShift != kTag; }

  // Whether it refers to no table.
  constexpr bool is_plain() const { return !has_term(); }
  // Whether it may differ between runs, as far as the guards so far say.
  bool is_symbolic() const { return simplified().has_term(); }
  // Whether it follows the length of a carried cache, and so differs at every run.
  bool grows() const;

  // Its value. Fixing a symbolic size is a guard, which costs a program for each value.
  int64_t fixed() const { return has_term() ? fix() : bits_; }
  // Its value in the traced run, with no guard. Only for choices that are right at any size.
  int64_t hint() const { return has_term() ? term_hint() : bits_; }

  // The same size, with the equalities that guards have established applied to it.
  Size simplified() const { return has_term() ? simplify() : *this; }

  friend Size operator+(Size a, Size b) {
    return are_plain(a, b) ? Size(a.wrapping() + b.wrapping()) : combine(Operation::add, a, b);
  }
  friend Size operator-(Size a, Size b) {
    return are_plain(a, b) ? Size(a.wrapping() - b.wrapping()) : combine(Operation::subtract, a, b);
  }
  friend Size operator*(Size a, Size b) {
    return are_plain(a, b) ? Size(a.wrapping() * b.wrapping()) : combine(Operation::multiply, a, b);
  }
  // Rounds towards zero. The divisor is not zero.
  friend Size operator/(Size a, Size b) {
    return are_plain(a, b) ? Size(a.bits_ / b.bits_) : combine(Operation::divide, a, b);
  }
  friend Size operator%(Size a, Size b) { return a - a / b * b; }
  Size operator-() const { return 0 - *this; }

  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator-=(Size other) { return *this = *this - other; }
  Size& operator*=(Size other) { return *this = *this * other; }
  Size& operator/=(Size other) { return *this = *this / other; }
  Size& operator%=(Size other) { return *this = *this % other; }

  friend bool operator==(Size a, Size b) {
    return a.bits_ == b.bits_ || (!are_plain(a, b) && guard_equal(a, b));
  }
  friend bool operator<(Size a, Size b) {
    return are_plain(a, b) ? a.bits_ < b.bits_ : guard_less(a, b);
  }
  friend bool operator>(Size a, Size b) { return b < a; }
  friend bool operator<=(Size a, Size b) { return !(b < a); }
  friend bool operator>=(Size a, Size b) { return !(a < b); }

 private:
  friend class SymbolTable;
  friend class SizeValues;

  // The top ten bits of a symbolic size. The others are its term's address, in units of 8 bytes.
  static constexpr int kTagShift = 54;
  static constexpr int64_t kTag = -511;

  explicit Size(SizeTerm& term);
  constexpr bool has_term() const { return !can_hold(bits_); }
  SizeTerm& term() const;
  std::uint64_t wrapping() const { return static_cast<std::uint64_t>(bits_); }
  static bool are_plain(Size a, Size b) { return !a.has_term() && !b.has_term(); }

  // The slow paths, for sizes of which at least one has a term.
  int64_t fix() const;
  int64_t term_hint() const;
  Size simplify() const;
  static Size combine(Operation operation, Size a, Size b);
  static bool guard_equal(Size a, Size b);
  static bool guard_less(Size a, Size b);

  int64_t bits_ = 0;
};

// Prints the hint.
void append(std::string& out, Size size);

// Rounds up. The divisor is positive.
inline Size ceil_div(Size dividend, Size divisor) {
  return dividend > 0 ? (dividend - 1) / divisor + 1 : dividend / divisor;
}

}  // namespace tenon::core
