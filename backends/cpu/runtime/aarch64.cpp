// architecture.hpp, for 64-bit Arm.
#include <sys/auxv.h>

#include <utility>

#include "backends/cpu/runtime/architecture.hpp"

namespace tenon::cpu {

// YIELD does nothing on most cores. ISB drains the pipeline, which takes about as long as PAUSE.
void spin_pause() {
  asm volatile("isb");
}

std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

// A write stalls the pipeline, and the mode seldom changes.
void set_float_mode(std::uint64_t mode) {
  if (mode != float_mode()) asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

// An Arm processor holds no name, only the numbers of its designer and its part in MIDR_EL1. With
// big and little cores, this names the one that it runs on.
std::string processor_name() {
  constexpr unsigned long kMayReadIdRegisters = 1 << 11;  // HWCAP_CPUID
  constexpr std::uint64_t kArmLimited = 0x41;
  constexpr std::pair<std::uint64_t, const char*> kParts[] = {
      {0xd03, "Cortex-A53"},  {0xd05, "Cortex-A55"},   {0xd07, "Cortex-A57"},
      {0xd08, "Cortex-A72"},  {0xd0b, "Cortex-A76"},   {0xd0c, "Neoverse N1"},
      {0xd40, "Neoverse V1"}, {0xd42, "Cortex-A78AE"}, {0xd49, "Neoverse N2"},
      {0xd4f, "Neoverse V2"}};
  std::uint64_t id = 0;
  if ((getauxval(AT_HWCAP) & kMayReadIdRegisters) != 0) asm volatile("mrs %0, midr_el1" : "=r"(id));
  const std::uint64_t designer = id >> 24 & 0xff;
  const std::uint64_t part = id >> 4 & 0xfff;
  for (const auto& [number, name] : kParts) {
    if (designer == kArmLimited && part == number) return std::string("Arm ") + name;
  }
  return "64-bit Arm";
}

}  // namespace tenon::cpu
