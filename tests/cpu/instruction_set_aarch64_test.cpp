// The choice of instruction set on 64-bit Arm. The library reads the capabilities that Linux lists,
// so this reads the processor's own registers, which Linux has let programs do since 4.11.
#include <cstdint>

#include "tests/cpu/instruction_set_test.hpp"

namespace tenon::test {
namespace {

bool has_dot_products() {
  std::uint64_t features = 0;
  asm volatile("mrs %0, id_aa64isar0_el1" : "=r"(features));
  return (features >> 44 & 0xf) != 0;
}

bool has_i8mm() {
  std::uint64_t features = 0;
  asm volatile("mrs %0, id_aa64isar1_el1" : "=r"(features));
  return (features >> 52 & 0xf) != 0;
}

TEST(InstructionSet, IsTheBestWithinTheLimit) {
  const std::string neon = R"(Arm.* \(NEON\)$)";
  const std::string up_to_dotprod = has_dot_products() ? R"(\(NEON with dot products\)$)" : neon;
  const std::string best = has_i8mm() ? R"(\(NEON with i8mm\)$)" : up_to_dotprod;
  expect_choice("neon", neon);
  expect_choice("dotprod", up_to_dotprod);
  expect_choice("fhm", up_to_dotprod);
  expect_choice("i8mm", best);
  expect_choice("bf16", best);
  expect_choice("", best);
}

TEST(InstructionSet, AMisspeltLimitIsAnError) {
  expect_choice("avx2", "TENON_CPU_ISA is 'avx2': expected neon, dotprod, fhm, i8mm or bf16");
}

}  // namespace
}  // namespace tenon::test
