#include "core/tensor/symbols.hpp"

#include <limits>

namespace tenon::core {
namespace {

// Nothing if no size can hold the result.
std::optional<int64_t> calculate(Size::Operation operation, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  switch (operation) {
    case Size::Operation::add: overflows = __builtin_add_overflow(a, b, &result); break;
    case Size::Operation::subtract: overflows = __builtin_sub_overflow(a, b, &result); break;
    case Size::Operation::multiply: overflows = __builtin_mul_overflow(a, b, &result); break;
    case Size::Operation::divide:
      overflows = b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min());
      if (!overflows) result = a / b;
      break;
  }
  return overflows || !Size::can_hold(result) ? std::nullopt : std::optional(result);
}

Size wrapping_result(Size::Operation operation, Size a, Size b) {
  switch (operation) {
    case Size::Operation::add: return a + b;
    case Size::Operation::subtract: return a - b;
    case Size::Operation::multiply: return a * b;
    default: return b == 0 ? 0 : -a;  // The only two quotients that calculate() refuses.
  }
}

int64_t floor_div(int64_t dividend, int64_t positive_divisor) {
  return dividend / positive_divisor - (dividend % positive_divisor < 0 ? 1 : 0);
}

}  // namespace

Size SymbolTable::add_symbol(int64_t hint, bool grows) {
  SizeTerm& symbol = add_term(hint, std::nullopt);
  symbol.grows = grows;
  return symbols_.emplace_back(Size(symbol));
}

std::optional<SizeValues> SymbolTable::evaluate(std::span<const int64_t> symbol_values) const {
  SizeValues values;
  values.values_.reserve(terms_.size());
  for (const SizeTerm& term : terms_) {
    const auto value = term.operation
                           ? calculate(*term.operation, values(term.left), values(term.right))
                           : symbol_values[term.number];
    if (!value) return std::nullopt;
    values.values_.push_back(*value);
  }
  for (const auto& [relation, left, right, holds] : guards_) {
    const int64_t a = values(left);
    const int64_t b = values(right);
    if ((relation == Relation::equal ? a == b : a < b) != holds) return std::nullopt;
  }
  return values;
}

// With no form, the term is a variable of its own.
SizeTerm& SymbolTable::add_term(int64_t hint, const std::optional<Polynomial>& form) {
  const int number = static_cast<int>(terms_.size());
  SizeTerm& term = terms_.emplace_back(SizeTerm{.table = this, .number = number, .hint = hint});
  term.form = form.value_or(Polynomial::variable(number));
  for (const auto& [monomial, coefficient] : term.form.terms()) {
    for (const int variable : monomial)
      term.grows = term.grows || terms_[variable].grows;
  }
  term.simplest = Size(term);
  term.replacements_seen = replacement_count_;
  by_form_.emplace(term.form, Size(term));
  return term;
}

Polynomial SymbolTable::form_of(Size size) {
  return size.has_term() ? size.term().form : Polynomial::constant(size.bits_);
}

Size SymbolTable::size_of(const Polynomial& form) {
  Size sum = 0;
  for (const auto& [monomial, coefficient] : form.terms()) {
    Size product = coefficient;
    for (const int variable : monomial)
      product *= Size(terms_[variable]);
    sum += product;
  }
  return sum;
}

Size SymbolTable::combine(Operation operation, Size a, Size b) {
  const auto hint = calculate(operation, a.hint(), b.hint());
  if (!hint) return wrapping_result(operation, a.fixed(), b.fixed());
  if (Size::are_plain(a, b)) return *hint;

  const std::tuple key(operation, a.bits_, b.bits_);
  if (const auto known = results_.find(key); known != results_.end()) return known->second;
  return results_[key] = derive(operation, a, b, *hint);
}

Size SymbolTable::derive(Operation operation, Size a, Size b, int64_t hint) {
  std::optional<Polynomial> form;
  if (operation == Operation::divide) {
    if (const auto quotient = try_polynomial_quotient(a, b)) return *quotient;
  } else if (operation == Operation::multiply) {
    form = form_of(a).times(form_of(b));
  } else {
    form = form_of(a).plus(form_of(b), operation == Operation::add ? 1 : -1);
  }
  if (form && form->as_constant()) return hint;
  if (form && by_form_.contains(*form)) return by_form_.at(*form);

  SizeTerm& term = add_term(hint, form);
  term.operation = operation;
  term.left = a;
  term.right = b;
  if (!form) term.grows = a.grows() || b.grows();
  return Size(term);
}

// Views divide strides and offsets by each other all the time. The quotient is then a polynomial,
// given a guard that the remainder stays below the divisor.
std::optional<Size> SymbolTable::try_polynomial_quotient(Size a, Size b) {
  const auto division = form_of(a).divided_by(form_of(b));
  if (!division) return std::nullopt;
  if (division->remainder.terms().empty()) {
    return b != 0 ? std::optional(size_of(division->quotient)) : std::nullopt;
  }

  // A guard on n / 2 would hold for two values of n.
  if (!b.has_term() && !division->remainder.as_constant()) return std::nullopt;
  if (a.hint() < 0 || b.hint() <= 0) return std::nullopt;
  const Size remainder = size_of(division->remainder);
  const int64_t carry = floor_div(remainder.hint(), b.hint());
  if (b.has_term() && carry != 0 && carry != -1) return std::nullopt;

  const Size rest = remainder - carry * b;
  const bool is_exact_form = a >= 0 && rest >= 0 && rest < b;
  return is_exact_form ? std::optional(size_of(division->quotient) + carry) : std::nullopt;
}

bool SymbolTable::guard(Relation relation, Size a, Size b) {
  const bool holds = relation == Relation::equal ? a.hint() == b.hint() : a.hint() < b.hint();
  if (a.bits_ == b.bits_ || Size::are_plain(a, b)) return holds;
  if (!guarded_.emplace(relation, a.bits_, b.bits_).second) return holds;
  guards_.push_back({relation, a, b, holds});
  if (relation == Relation::equal && holds) equate(a, b);
  return holds;
}

// This is what turns a width back into a constant once it has met a weight, so that views of that
// weight can be folded. Only symbols are replaced by expressions, and those are over earlier
// symbols, so replacements form no cycle.
void SymbolTable::equate(Size a, Size b) {
  const auto difference = form_of(a).plus(form_of(b), -1);
  const auto solution = difference ? difference->solve() : std::nullopt;
  if (solution && (solution->variable < std::ssize(symbols_) || solution->value.as_constant())) {
    terms_[solution->variable].replacement = size_of(solution->value);
  } else if (!a.has_term() || !b.has_term()) {
    (a.has_term() ? a : b).term().replacement = a.hint();
  } else {
    return;
  }
  ++replacement_count_;
}

Size SymbolTable::simplify(SizeTerm& term) {
  if (term.replacements_seen == replacement_count_) return term.simplest;
  // Marked first, since doing the operation again may lead back to this very term.
  term.replacements_seen = replacement_count_;
  if (term.replacement) return term.simplest = term.replacement->simplified();
  if (!term.operation) return term.simplest;

  const Size left = term.left.simplified();
  const Size right = term.right.simplified();
  if (left.bits_ == term.left.bits_ && right.bits_ == term.right.bits_) return term.simplest;
  return term.simplest = combine(*term.operation, left, right).simplified();
}

}  // namespace tenon::core
