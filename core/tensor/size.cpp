#include "core/tensor/size.hpp"

#include "core/tensor/symbols.hpp"

namespace tenon::core {

Size::Size(SizeTerm& term)
    : bits_(kTag * (int64_t{1} << kTagShift) +
            static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(&term) / alignof(int64_t))) {}

bool Size::grows() const {
  const Size simple = simplified();
  return simple.has_term() && simple.term().grows;
}

int64_t Size::term_hint() const {
  return term().hint;
}

int64_t Size::fix() const {
  guard_equal(*this, hint());
  return hint();
}

Size Size::simplify() const {
  return term().table->simplify(term());
}

Size Size::combine(Operation operation, Size a, Size b) {
  SymbolTable& table = *(a.has_term() ? a : b).term().table;
  return table.combine(operation, a.simplified(), b.simplified());
}

bool Size::guard_equal(Size a, Size b) {
  SymbolTable& table = *(a.has_term() ? a : b).term().table;
  return table.guard(SymbolTable::Relation::equal, a.simplified(), b.simplified());
}

bool Size::guard_less(Size a, Size b) {
  SymbolTable& table = *(a.has_term() ? a : b).term().table;
  return table.guard(SymbolTable::Relation::less, a.simplified(), b.simplified());
}

void append(std::string& out, Size size) {
  out += std::to_string(size.hint());
}

}  // namespace tenon::core
