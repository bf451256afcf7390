// The quantised routines for AVX-512 with VNNI.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "backends/cpu/quantized/vector/table.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// vpdpbusd, as assembly: Highway's only target that has it also needs extensions that Cascade Lake
// lacks.
struct VnniDot : Registers<64> {
  static constexpr int kRows = 6;
  static constexpr int kPanels = 4;
  static constexpr bool kHasShortSums = false;

  static HWY_INLINE Words add(Words sums, Words unsigned_bytes, Words signed_bytes) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
  }
  static HWY_INLINE Words start(Words unsigned_bytes, Words signed_bytes) {
    return add(Words{}, unsigned_bytes, signed_bytes);
  }
  static HWY_INLINE Words widen(Words sums) { return sums; }
  static HWY_INLINE Reals multiply_add(Reals a, Reals b, Reals c) {
    return _mm512_fmadd_ps(a, b, c);
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tenon::cpu {

constexpr QuantizedRoutines kQuantizedAvx512Vnni =
    HWY_NAMESPACE::make_quantized_routines<HWY_NAMESPACE::VnniDot>(" with VNNI");

}  // namespace tenon::cpu
