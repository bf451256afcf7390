// The quantised routines for any processor.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_SCALAR
#include "backends/cpu/quantized/vector/table.hpp"

namespace tenon::cpu {
namespace {

// A byte at a time.
struct PlainDot : HWY_NAMESPACE::Registers<16> {
  static constexpr int kRows = 1;
  static constexpr int kPanels = 1;
  static constexpr bool kHasShortSums = false;

  static Words add(Words sums, Words unsigned_bytes, Words signed_bytes) {
    for (int shift = 0; shift < 32; shift += 8) {
      const SignedWords factors = (SignedWords)(signed_bytes << shift) >> 24;
      sums += (unsigned_bytes << shift >> 24) * (Words)factors;
    }
    return sums;
  }
  static Words start(Words unsigned_bytes, Words signed_bytes) {
    return add(Words{}, unsigned_bytes, signed_bytes);
  }
  static Words widen(Words sums) { return sums; }
  static Reals multiply_add(Reals a, Reals b, Reals c) { return a * b + c; }
};

}  // namespace

constexpr QuantizedRoutines kQuantizedBaseline =
    HWY_NAMESPACE::make_quantized_routines<PlainDot>("");

}  // namespace tenon::cpu
