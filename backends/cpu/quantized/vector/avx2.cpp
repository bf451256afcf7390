// The quantised routines for AVX2, without and with AVX-VNNI.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "backends/cpu/quantized/vector/table.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

struct Avx2Registers : Registers<32> {
  static constexpr int kRows = 6;
  static constexpr int kPanels = 1;

  static HWY_INLINE Reals multiply_add(Reals a, Reals b, Reals c) {
    return _mm256_fmadd_ps(a, b, c);
  }
};

// vpmaddubsw, which adds neighbouring products in 16 bits. The callers keep it from saturating.
// Assembly keeps each sum in its register, and the steps of a tile in their order. With intrinsics,
// compilers copy and spill the sums.
struct PairDot : Avx2Registers {
  static constexpr bool kHasShortSums = true;

  static HWY_INLINE Words start(Words unsigned_bytes, Words signed_bytes) {
    Words sums;
    asm volatile("vpmaddubsw %2, %1, %0" : "=x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
    return sums;
  }
  static HWY_INLINE Words add_halves(Words sums, Words terms) {
    asm volatile("vpaddw %1, %0, %0" : "+x"(sums) : "x"(terms));
    return sums;
  }
  static HWY_INLINE Words add_words(Words sums, Words terms) {
    asm volatile("vpaddd %1, %0, %0" : "+x"(sums) : "x"(terms));
    return sums;
  }
  static HWY_INLINE Words widen(Words sums) {
    static constexpr Words kOnes = Words{} + 0x00010001;
    asm volatile("vpmaddwd %1, %0, %0" : "+x"(sums) : "m"(kOnes));
    return sums;
  }

  // For weights that would saturate: the even or odd bytes as 16 bits, and their exact products.
  static HWY_INLINE Words unsigned_half_of(Words bytes, bool is_odd) {
    static constexpr Words kEvenBytes = Words{} + 0x00ff00ff;
    if (is_odd) return (Words)_mm256_srli_epi16((__m256i)bytes, 8);
    asm("vpand %1, %0, %0" : "+x"(bytes) : "m"(kEvenBytes));
    return bytes;
  }
  static HWY_INLINE Words signed_half_of(Words bytes, bool is_odd) {
    return (Words)_mm256_srai_epi16((__m256i)(is_odd ? bytes : bytes << 8), 8);
  }
  static HWY_INLINE Words multiply_halves(Words a, Words b) {
    Words sums;
    asm volatile("vpmaddwd %2, %1, %0" : "=x"(sums) : "x"(a), "x"(b));
    return sums;
  }
};

// vpdpbusd, as assembly: the intrinsic cannot be inlined into functions that are compiled for AVX2.
struct VnniDot : Avx2Registers {
  static constexpr bool kHasShortSums = false;

  static HWY_INLINE Words add(Words sums, Words unsigned_bytes, Words signed_bytes) {
    asm volatile("%{vex%} vpdpbusd %2, %1, %0"
                 : "+x"(sums)
                 : "x"(unsigned_bytes), "x"(signed_bytes));
    return sums;
  }
  static HWY_INLINE Words start(Words unsigned_bytes, Words signed_bytes) {
    return add(Words{}, unsigned_bytes, signed_bytes);
  }
  static HWY_INLINE Words widen(Words sums) { return sums; }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tenon::cpu {

constexpr QuantizedRoutines kQuantizedAvx2 =
    HWY_NAMESPACE::make_quantized_routines<HWY_NAMESPACE::PairDot>("");
constexpr QuantizedRoutines kQuantizedAvxVnni =
    HWY_NAMESPACE::make_quantized_routines<HWY_NAMESPACE::VnniDot>(" with VNNI");

}  // namespace tenon::cpu
