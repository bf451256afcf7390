// Between float32 and the 16-bit floats or 8-bit integers.
#pragma once

#include "backends/cpu/vector/bytes.hpp"
#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Highway's emulated float16 conversions lose infinities, so only the instructions will do.
#if HWY_TARGET == HWY_SCALAR

inline constexpr Conversions kHalfConversions{};
inline constexpr Conversions kBfloatConversions{};
template <class Byte>
inline constexpr Conversions kByteConversions{};

#else

// Calls convert(from, to) on whole vectors, taking the last few elements through buffers.
template <class From, class To, class Convert>
HWY_INLINE void convert_block(const BlockOperands& operands, Convert convert) {
  const auto* from = static_cast<const From*>(operands.a);
  auto* to = static_cast<To*>(operands.result);
  const std::int64_t rest = operands.count % kLanes<float>;
  const std::int64_t whole = operands.count - rest;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < whole; i += kLanes<float>) {
    convert(from + i, to + i);
  }
  if (rest == 0) return;
  From last_from[kLanes<float>] = {};
  To last_to[kLanes<float>];
  std::copy_n(from + whole, rest, last_from);
  convert(last_from, last_to);
  std::copy_n(last_to, rest, to + whole);
}

using HalfTag = hn::Rebind<hwy::float16_t, Tag<float> >;

inline void widen_half(const BlockOperands& operands) {
  convert_block<hwy::float16_t, float>(operands, [](const hwy::float16_t* from, float* to) {
    hn::StoreU(hn::PromoteTo(Tag<float>(), hn::LoadU(HalfTag(), from)), Tag<float>(), to);
  });
}

inline void narrow_half(const BlockOperands& operands) {
  convert_block<float, hwy::float16_t>(operands, [](const float* from, hwy::float16_t* to) {
    hn::StoreU(hn::DemoteTo(HalfTag(), hn::LoadU(Tag<float>(), from)), HalfTag(), to);
  });
}

using BitsTag = hn::Rebind<std::int32_t, Tag<float> >;
using BfloatTag = hn::Rebind<std::uint16_t, Tag<float> >;

inline void widen_bfloat(const BlockOperands& operands) {
  convert_block<std::uint16_t, float>(operands, [](const std::uint16_t* from, float* to) {
    const auto bits = hn::ShiftLeft<16>(hn::PromoteTo(BitsTag(), hn::LoadU(BfloatTag(), from)));
    hn::StoreU(hn::BitCast(Tag<float>(), bits), Tag<float>(), to);
  });
}

// Rounds to the nearest, and ties to even. Highway's own conversion truncates.
inline void narrow_bfloat(const BlockOperands& operands) {
  convert_block<float, std::uint16_t>(operands, [](const float* from, std::uint16_t* to) {
    constexpr std::uint32_t kQuietBit = 1 << 22;
    const Vector<float> x = hn::LoadU(Tag<float>(), from);
    const auto bits = hn::BitCast(Tag<std::uint32_t>(), x);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), splat<std::uint32_t>(1));
    const auto rounded = hn::Add(bits, hn::Add(odd, splat<std::uint32_t>(0x7fff)));
    const auto is_nan = hn::RebindMask(Tag<std::uint32_t>(), hn::IsNaN(x));
    const auto chosen = hn::IfThenElse(is_nan, hn::Or(bits, splat(kQuietBit)), rounded);
    const auto high = hn::BitCast(BitsTag(), hn::ShiftRight<16>(chosen));
    hn::StoreU(hn::DemoteTo(BfloatTag(), high), BfloatTag(), to);
  });
}

template <class Byte>
void widen_bytes(const BlockOperands& operands) {
  convert_block<Byte, float>(operands, [](const Byte* from, float* to) {
    const auto whole = hn::PromoteTo(BitsTag(), hn::LoadU(hn::Rebind<Byte, BitsTag>(), from));
    hn::StoreU(hn::ConvertTo(Tag<float>(), whole), Tag<float>(), to);
  });
}

// Beyond int32 every float is a multiple of 256, so its byte is 0, until int64 saturates.
inline void narrow_bytes(const BlockOperands& operands) {
  const auto* from = static_cast<const float*>(operands.a);
  auto* to = static_cast<std::uint8_t*>(operands.result);
  write_bytes(to, operands.count, [from](std::int64_t i, auto part) {
    const Vector<float> x = part.load(from + i);
    const auto beyond = hn::IfThenElseZero(hn::Ge(x, splat(0x1p63F)), splat(-1.0F));
    const auto within = hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0x1p31F)), x, beyond);
    return hn::And(hn::ConvertTo(BitsTag(), within), splat(UINT8_MAX));
  });
}

template <class Byte>
inline constexpr Conversions kByteConversions{widen_bytes<Byte>, narrow_bytes};
inline constexpr Conversions kHalfConversions{widen_half, narrow_half};
inline constexpr Conversions kBfloatConversions{widen_bfloat, narrow_bfloat};

#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
