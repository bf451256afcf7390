// The expressions and guards behind the symbolic sizes of one trace.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "core/tensor/polynomial.hpp"
#include "core/tensor/size.hpp"

namespace tenon::core {

class SymbolTable;

// A symbol, or an operation on two earlier sizes.
struct SizeTerm {
  SymbolTable* table;
  int number;  // Its position in the table.
  int64_t hint;
  bool grows = false;

  std::optional<Size::Operation> operation;  // None for a symbol.
  Size left;
  Size right;
  // Its variables are the numbers of symbols, and of terms that have no other form, such as n / 2.
  Polynomial form;

  std::optional<Size> replacement;  // What a guard has shown it to equal.
  // The result of simplifying it, which holds until the table has more replacements than this.
  Size simplest;
  int replacements_seen = 0;
};

// The value of each of a table's sizes, at one choice of its symbols.
class SizeValues {
 public:
  int64_t operator()(Size size) const {
    return size.has_term() ? values_[size.term().number] : size.bits_;
  }
  std::size_t count() const { return values_.size(); }

 private:
  friend class SymbolTable;

  std::vector<int64_t> values_;
};

// Equal polynomials are one term, so most comparisons need no guard. Working with its sizes changes
// it, on one thread; once that has ended, any number of threads may call evaluate().
class SymbolTable {
 public:
  SymbolTable() = default;
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  // Symbols come before all other terms. Where two prove equal, the earlier one stays.
  Size add_symbol(int64_t hint, bool grows);
  std::span<const Size> symbols() const { return symbols_; }

  // Nothing if a guard fails for these values of the symbols, or arithmetic overflows.
  std::optional<SizeValues> evaluate(std::span<const int64_t> symbol_values) const;

 private:
  friend class Size;
  using Operation = Size::Operation;

  enum class Relation { equal, less };

  struct Guard {
    Relation relation;
    Size left;
    Size right;
    bool holds;
  };

  // The sizes that these take are simplified.
  Size combine(Operation operation, Size a, Size b);
  Size derive(Operation operation, Size a, Size b, int64_t hint);
  std::optional<Size> try_polynomial_quotient(Size a, Size b);
  bool guard(Relation relation, Size a, Size b);
  void equate(Size a, Size b);

  Size simplify(SizeTerm& term);
  Size size_of(const Polynomial& form);
  static Polynomial form_of(Size size);
  SizeTerm& add_term(int64_t hint, const std::optional<Polynomial>& form);

  std::deque<SizeTerm> terms_;
  std::vector<Size> symbols_;
  std::vector<Guard> guards_;
  int replacement_count_ = 0;

  // What has been worked out already, by the bits of the operands.
  std::map<Polynomial, Size> by_form_;
  std::map<std::tuple<Operation, int64_t, int64_t>, Size> results_;
  std::set<std::tuple<Relation, int64_t, int64_t>> guarded_;
};

inline SizeTerm& Size::term() const {
  const std::uint64_t units = wrapping() & ((std::uint64_t{1} << kTagShift) - 1);
  return *reinterpret_cast<SizeTerm*>(units *
                                      alignof(int64_t));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace tenon::core
