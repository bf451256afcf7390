#include "backends/cuda_plugin/kernels/generated/ptx.hpp"

#include <cstddef>

namespace tenon::cuda {
namespace {

// Both in the order of RegisterKind.
constexpr std::array kRegisterTypes = {"pred", "b16", "b32", "b64"};
constexpr std::array kRegisterPrefixes = {"%p", "%h", "%r", "%d"};

std::string with_commas(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text += text.empty() ? item : ", " + item;
  }
  return text;
}

}  // namespace

Register Ptx::new_register(RegisterKind kind) {
  const auto index = static_cast<std::size_t>(kind);
  return spell(kRegisterPrefixes[index], register_counts_[index]++);
}

std::string Ptx::new_label() {
  return spell("$label", label_count_++);
}

void Ptx::place(std::string_view label) {
  paste(spell(label, ":"));
}

void Ptx::paste(std::string_view line) {
  instructions_ += spell(line, "\n");
}

void Ptx::append(std::string_view opcode, const std::vector<std::string>& operands) {
  instructions_ += spell("  ", opcode, " ", with_commas(operands), ";\n");
}

std::string Ptx::text() const {
  std::string declarations;
  for (std::size_t i = 0; i < register_counts_.size(); ++i) {
    if (register_counts_[i] == 0) continue;
    declarations += spell("  .reg .", kRegisterTypes[i], " ", kRegisterPrefixes[i], "<",
                          register_counts_[i], ">;\n");
  }
  return declarations + instructions_;
}

std::string memory_operand(const Register& address, int displacement) {
  return spell("[", address, "+", displacement, "]");
}

std::string as_vector(const Registers& registers) {
  return registers.size() == 1 ? registers.front() : spell("{", with_commas(registers), "}");
}

}  // namespace tenon::cuda
