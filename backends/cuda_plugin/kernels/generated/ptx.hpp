// Writes the body of a PTX function, and hands out its virtual registers and labels.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tenon::cuda {

// Joins strings and integers.
template <class... Parts>
std::string spell(const Parts&... parts) {
  const auto text_of = []<class Part>(const Part& part) {
    if constexpr (std::is_convertible_v<Part, std::string_view>) {
      return std::string(part);
    } else {
      return std::to_string(part);
    }
  };
  return (text_of(parts) + ...);
}

// The name of a register, or a literal that stands for one.
using Register = std::string;
using Registers = std::vector<Register>;

// Registers are untyped bits: each instruction says how it reads them.
enum class RegisterKind { kPredicate, k16, k32, k64 };

class Ptx {
 public:
  Register new_register(RegisterKind kind);
  std::string new_label();
  void place(std::string_view label);
  void paste(std::string_view line);

  template <class... Operands>
  void emit(std::string_view opcode, const Operands&... operands) {
    append(opcode, {spell(operands)...});
  }

  // Emits an instruction whose first operand is its result, and returns that new register.
  template <class... Operands>
  Register compute(RegisterKind kind, std::string_view opcode, const Operands&... operands) {
    Register result = new_register(kind);
    emit(opcode, result, operands...);
    return result;
  }

  // The two commonest forms of compute: for 32 bits, and for a comparison such as "lt.s32".
  template <class... Operands>
  Register word(std::string_view opcode, const Operands&... operands) {
    return compute(RegisterKind::k32, opcode, operands...);
  }
  template <class A, class B>
  Register test(std::string_view comparison, const A& a, const B& b) {
    return compute(RegisterKind::kPredicate, spell("setp.", comparison), a, b);
  }

  // Has the instructions that `write` emits run only where the predicate holds.
  template <class Write>
  void when(const Register& predicate, Write write) {
    const std::string end = new_label();
    emit(spell("@!", predicate, " bra"), end);
    write();
    place(end);
  }

  // The declarations of the registers, and then the instructions.
  std::string text() const;

 private:
  void append(std::string_view opcode, const std::vector<std::string>& operands);

  std::string instructions_;
  std::array<int, 4> register_counts_{};
  int label_count_ = 0;
};

std::string memory_operand(const Register& address, int displacement);

// A vector operand, such as {a, b}; or the register itself if there is only one.
std::string as_vector(const Registers& registers);

}  // namespace tenon::cuda
