// Chooses the instruction set at run time, on 64-bit Arm. Every such processor has NEON, so only
// the products of bytes and of 16-bit floats have a choice.
#include <sys/auxv.h>

#include <string_view>

#include "backends/cpu/half/routines.hpp"
#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/vector/bfloat.hpp"
#include "backends/cpu/vector/routines.hpp"
#include "backends/cpu/vector/select.hpp"

namespace tenon::cpu {
namespace {

// A bit in one of the words that Linux gives each process. The headers of old C libraries lack
// them.
struct Capability {
  unsigned long word;
  int bit;
};
constexpr unsigned long kSecondWord = 26;        // AT_HWCAP2
constexpr Capability kDotProduct{AT_HWCAP, 20};  // HWCAP_ASIMDDP
constexpr Capability kFhm{AT_HWCAP, 23};         // HWCAP_ASIMDFHM
constexpr Capability kI8mm{kSecondWord, 13};     // HWCAP2_I8MM
constexpr Capability kBf16{kSecondWord, 14};     // HWCAP2_BF16

bool has(Capability capability) {
  return (getauxval(capability.word) >> capability.bit & 1) != 0;
}

enum class Level { neon, dotprod, fhm, i8mm, bf16 };

Level highest_allowed() {
  constexpr std::string_view kNames[] = {"neon", "dotprod", "fhm", "i8mm", "bf16"};
  static const auto limit = static_cast<Level>(read_isa_limit(kNames));
  return limit;
}

const QuantizedRoutines& choose_quantized() {
  const Level limit = highest_allowed();
  if (limit < Level::dotprod || !has(kDotProduct)) return kQuantizedNeon;
  return limit >= Level::i8mm && has(kI8mm) ? kQuantizedI8mm : kQuantizedDotProduct;
}

}  // namespace

const char kBackendDescription[] = "built in, for 64-bit Arm with NEON";

const InstructionSet& instruction_set() {
  return kNeon;
}

const ImageRoutines& image_routines() {
  return kImagesNeon;
}

const QuantizedRoutines& quantized_routines() {
  static const QuantizedRoutines& chosen = choose_quantized();
  return chosen;
}

bool can_multiply_halves() {
  static const bool is_usable = highest_allowed() >= Level::fhm && has(kFhm);
  return is_usable;
}

const BfloatRoutines* bfloat_routines() {
  static const bool is_usable = highest_allowed() >= Level::bf16 && has(kBf16);
  return is_usable ? &kBfloatNeon : nullptr;
}

}  // namespace tenon::cpu
