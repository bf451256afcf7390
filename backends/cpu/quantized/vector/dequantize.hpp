// Block-quantised weights as floats: written out for the float micro-kernel, or used at once.
#pragma once

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/quantized/vector/registers.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

#if HWY_ARCH_ARM_A64

// TBL picks bytes from four registers, which hold all the levels.
HWY_INLINE Vector<float> look_up_level(const float* levels, Vector<std::int32_t> codes) {
  const uint8x16x4_t table = vld1q_u8_x4(reinterpret_cast<const std::uint8_t*>(levels));
  const int32x4_t positions = codes.raw * 0x04040404 + 0x03020100;
  return Vector<float>(vreinterpretq_f32_u8(vqtbl4q_u8(table, vreinterpretq_u8_s32(positions))));
}

// Ends a step of a running sum, which GCC would otherwise copy from register to register.
HWY_INLINE void keep_in_register(Vector<float>& sum) {
  float32x4_t plain = sum.raw;
  asm("" : "+w"(plain));
  sum.raw = plain;
}

#else

HWY_INLINE Vector<float> look_up_level(const float* levels, Vector<std::int32_t> codes) {
  constexpr int kLevels = 16;
  const Tag<float> tag;
  if constexpr (kLanes<float> == 1) return hn::GatherIndex(tag, levels, codes);
  const auto lanes = hn::IndicesFromVec(tag, hn::And(codes, splat(kLanes<float> - 1)));
  Vector<float> result = hn::TableLookupLanes(hn::LoadU(tag, levels), lanes);
  for (int first = kLanes<float>; first < kLevels; first += kLanes<float>) {
    result = hn::IfThenElse(hn::RebindMask(tag, hn::Lt(codes, splat(first))), result,
                            hn::TableLookupLanes(hn::LoadU(tag, levels + first), lanes));
  }
  return result;
}

HWY_INLINE void keep_in_register(Vector<float>& /*sum*/) {}

#endif

// One vector of a line's words.
template <int kBits, bool kHasLevels>
class CodeVector {
 public:
  static constexpr int kDepth = kQuad * 8 / kBits;

  // `parameters` is the position of its scales and zeros.
  HWY_INLINE CodeVector(const BlockPanel& panel, const std::uint32_t* words,
                        std::int64_t parameters)
      : words_(hn::LoadU(Tag<std::uint32_t>(), words)),
        zeros_(panel.zeros == nullptr ? splat<float>(1 << (kBits - 1))
                                      : hn::LoadU(Tag<float>(), panel.zeros + parameters)),
        levels_(panel.levels) {}

  // The weights at depth k, before they are scaled.
  HWY_INLINE Vector<float> operator[](int k) const {
    const int shift = k % kQuad * 8 + k / kQuad * 4;
    Vector<std::uint32_t> bits = shift == 0 ? words_ : hn::ShiftRightSame(words_, shift);
    if (shift + kBits < 32) bits = hn::And(bits, splat<std::uint32_t>((1 << kBits) - 1));
    const auto codes = hn::BitCast(Tag<std::int32_t>(), bits);
    if constexpr (kHasLevels) return look_up_level(levels_, codes);
    return hn::Sub(hn::ConvertTo(Tag<float>(), codes), zeros_);
  }

 private:
  Vector<std::uint32_t> words_;
  Vector<float> zeros_;
  const float* levels_;
};

template <class Codes>
void dequantize_as(const BlockPanel panel, const Dequantizing part) {
  constexpr std::int64_t kPrefetchBytes = 1024;
  const std::uint32_t* line = panel.codes + part.first_depth / Codes::kDepth * kLineColumns;
  std::int64_t parameters = part.first_depth / panel.block_size * kLineColumns;
  std::int64_t depth_in_block = part.first_depth % panel.block_size;
  for (std::int64_t depth = 0; depth < part.depth; depth += Codes::kDepth, line += kLineColumns) {
    prefetch(line, kPrefetchBytes);
    for (int i = 0; i < part.columns; i += kLanes<float>) {
      const int column = part.first_column + i;
      const Codes codes(panel, line + column, parameters + column);
      const Vector<float> scales = hn::LoadU(Tag<float>(), panel.scales + parameters + column);
      float* to = part.to + depth * part.pitch + i;
      TENON_UNROLL
      for (int k = 0; k < Codes::kDepth; ++k, to += part.pitch) {
        hn::StoreU(hn::Mul(codes[k], scales), Tag<float>(), to);
      }
    }
    depth_in_block += Codes::kDepth;
    if (depth_in_block == panel.block_size) {
      depth_in_block = 0;
      parameters += kLineColumns;
    }
  }
}

inline void dequantize(const BlockPanel& panel, const Dequantizing& part) {
  if (panel.levels != nullptr) return dequantize_as<CodeVector<4, true>>(panel, part);
  if (panel.bits == 4) return dequantize_as<CodeVector<4, false>>(panel, part);
  dequantize_as<CodeVector<8, false>>(panel, part);
}

template <class Codes>
void multiply_row_as(const float* x, std::int64_t depth, const BlockPanel panel, float* to) {
  constexpr std::int64_t kPrefetchBytes = 2048;
  constexpr int kVectors = std::min(2, kLineColumns / kLanes<float>);
  constexpr int kChains = 2;  // For each vector, to hide the latency of the additions.
  for (int first = 0; first < kLineColumns; first += kVectors * kLanes<float>) {
    const std::uint32_t* line = panel.codes + first;
    Vector<float> totals[kVectors];
    for_each_sum<1, kVectors>([&](int, int v) { totals[v] = splat(0.0F); });
    for (std::int64_t k = 0, parameters = first; k < depth; parameters += kLineColumns) {
      Vector<float> sums[kChains][kVectors];
      for_each_sum<kChains, kVectors>([&](int chain, int v) { sums[chain][v] = splat(0.0F); });
      const std::int64_t block_end = std::min(depth, k + panel.block_size);
      for (; k < block_end; k += Codes::kDepth, line += kLineColumns) {
        prefetch(line, kPrefetchBytes);
        for_each_sum<Codes::kDepth, kVectors>([&](int i, int v) {
          const Codes codes(panel, line + v * kLanes<float>, parameters + v * kLanes<float>);
          sums[i % kChains][v] = hn::MulAdd(codes[i], splat(x[k + i]), sums[i % kChains][v]);
          keep_in_register(sums[i % kChains][v]);
        });
      }
      for_each_sum<1, kVectors>([&](int, int v) {
        const auto scales = hn::LoadU(Tag<float>(), panel.scales + parameters + v * kLanes<float>);
        totals[v] = hn::MulAdd(hn::Add(sums[0][v], sums[1][v]), scales, totals[v]);
      });
    }
    for_each_sum<1, kVectors>(
        [&](int, int v) { hn::StoreU(totals[v], Tag<float>(), to + first + v * kLanes<float>); });
  }
}

inline void multiply_row(const float* x, std::int64_t depth, const BlockPanel& panel, float* sums) {
  if (panel.levels != nullptr) return multiply_row_as<CodeVector<4, true>>(x, depth, panel, sums);
  if (panel.bits == 4) return multiply_row_as<CodeVector<4, false>>(x, depth, panel, sums);
  multiply_row_as<CodeVector<8, false>>(x, depth, panel, sums);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
