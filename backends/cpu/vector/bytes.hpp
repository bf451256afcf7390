// Stores vectors of 32-bit integers as bytes.
#pragma once

#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Writes make(position, part) for each vector of `count` floats. Its lanes must lie in 0..255.
template <class Make>
HWY_INLINE HWY_FLATTEN void write_bytes(std::uint8_t* to, std::int64_t count, Make make) {
  constexpr int kStep = kLanes<float>;
  const hn::Rebind<std::uint8_t, Tag<float>> byte_tag;
  const Whole<float> whole;
  std::int64_t i = 0;
#if HWY_TARGET == HWY_AVX2
  // Four vectors take no more shuffles than Highway's demotion of one.
  for (; i + 4 * kStep <= count; i += 4 * kStep) {
    const auto pair = [&](std::int64_t at) {
      return Vector<std::int16_t>{
          _mm256_packs_epi32(make(at, whole).raw, make(at + kStep, whole).raw)};
    };
    const __m256i bytes = _mm256_packus_epi16(pair(i).raw, pair(i + 2 * kStep).raw);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    Whole<std::uint8_t>().store({_mm256_permutevar8x32_epi32(bytes, order)}, to + i);
  }
#endif
  for (; i + kStep <= count; i += kStep) {
    hn::StoreU(hn::DemoteTo(byte_tag, make(i, whole)), byte_tag, to + i);
  }
  if (i == count) return;
  std::uint8_t last[kStep];
  hn::StoreU(hn::DemoteTo(byte_tag, make(i, Partial<float>(count - i))), byte_tag, last);
  // A constant bound keeps this from becoming a call to memcpy.
  for (int lane = 0; lane < kStep - 1; ++lane) {
    if (i + lane < count) to[i + lane] = last[lane];
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
