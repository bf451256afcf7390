// The loops over a macro-tile that need no dot products: depthwise sums, row sums and epilogues.
#pragma once

#include <limits>

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/quantized/vector/registers.hpp"
#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Unsigned, so that sums wrap.
using Sums = Vector<std::uint32_t>;

HWY_INLINE Sums load_sums(const std::uint32_t* from) {
  return Whole<std::uint32_t>().load(from);
}

HWY_INLINE Sums load_bytes(const std::uint8_t* from) {
  const Tag<std::uint32_t> tag;
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<std::uint8_t, Tag<std::uint32_t>>(), from));
}

// Takes kRows pixels at a time from `first` on, and returns the first that is left.
template <int kRows>
int multiply_depthwise_rows(const DepthwiseProduct product, int first) {
  constexpr int kVectors = std::min(2, kLineColumns / kLanes<float>);
  const auto* const zeros = reinterpret_cast<const std::uint32_t*>(product.weight_zeros);
  for (; first + kRows <= product.row_count; first += kRows) {
    for (int column = 0; column < product.columns; column += kVectors * kLanes<float>) {
      const auto at = [column](int v) { return column + v * kLanes<float>; };
      // The extra row sums the weights, for the activations' zero point.
      Sums sums[kRows + 1][kVectors];
      for_each_sum<kRows + 1, kVectors>([&](int row, int v) { sums[row][v] = splat(0U); });
      for (std::int64_t tap = 0; tap < product.taps; ++tap) {
        const std::uint8_t* const weights = product.weights + tap * product.weight_pitch;
        for_each_sum<kVectors, 1>([&](int v, int) {
          const Sums weight = hn::Sub(load_bytes(weights + at(v)), load_sums(zeros + at(v)));
          sums[kRows][v] = hn::Add(sums[kRows][v], weight);
          for_each_sum<kRows, 1>([&](int row, int) {
            const Sums x = load_bytes(product.rows[first + row] + product.offsets[tap] + at(v));
            sums[row][v] = hn::Add(sums[row][v], hn::Mul(x, weight));
          });
        });
      }
      for_each_sum<kRows, kVectors>([&](int row, int v) {
        const Sums excess = hn::Mul(sums[kRows][v], splat<std::uint32_t>(product.x_zero));
        Whole<std::uint32_t>().store(hn::Sub(sums[row][v], excess),
                                     product.sums + (first + row) * kMacroColumns + at(v));
      });
    }
  }
  return first;
}

inline void multiply_depthwise(const DepthwiseProduct& product) {
  multiply_depthwise_rows<1>(product, multiply_depthwise_rows<4>(product, 0));
}

inline void sum_rows(const RowSums& work) {
  for (int row = 0; row < work.row_count; ++row) {
    Sums total = splat(0U);
    for (std::int64_t tap = 0; tap < work.taps; ++tap) {
      const std::uint8_t* const x = work.rows[row] + work.offsets[tap * work.quads_per_tap];
#if HWY_TARGET == HWY_SCALAR
      for (std::int64_t i = 0; i < work.quads_per_tap * kQuad; ++i) {
        total = hn::Add(total, load_bytes(x + i));
      }
#else
      for_each_vector<std::uint32_t>(work.quads_per_tap, [&](std::int64_t i, auto part) {
        const Sums quads = part.load(reinterpret_cast<const std::uint32_t*>(x + i * kQuad));
        const auto eights = hn::SumsOf8(hn::BitCast(Tag<std::uint8_t>(), quads));
        total = hn::Add(total, hn::BitCast(Tag<std::uint32_t>(), eights));
      });
#endif
    }
    work.sums[row] = lane_sum(total);
  }
}

// Stores value(row, column) with the bias, the addend, and an activation that only clamps.
template <class Value>
HWY_INLINE void store_macro_tile(int rows, int columns, const Destination<float> to, Value value) {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  if (to.epilogue.activation == TENON_ACTIVATION_RELU) low = 0;
  if (to.epilogue.activation == TENON_ACTIVATION_CLAMP) {
    low = static_cast<float>(to.epilogue.low);
    high = static_cast<float>(to.epilogue.high);
  }
  for (int row = 0; row < rows; ++row) {
    for_each_vector<float>(columns, [&](std::int64_t i, auto part) {
      Vector<float> y = value(row, i);
      if (to.bias != nullptr) y = hn::Add(y, part.load(to.bias + i));
      if (to.addend != nullptr) y = hn::Add(y, part.load(to.addend + row * to.addend_pitch + i));
      part.store(at_most(splat(high), at_least(splat(low), y)), to.y + row * to.pitch + i);
    });
  }
}

inline void store_sums(const float* sums, int rows, int columns, const Destination<float>& to) {
  store_macro_tile(rows, columns, to, [sums](int row, std::int64_t column) {
    return Whole<float>().load(sums + row * kMacroColumns + column);
  });
}

// Adds term(row, column) to each sum.
template <class Term>
HWY_INLINE void add_terms(const Rescaling& work, Term term) {
  for (int row = 0; row < work.rows; ++row) {
    std::uint32_t* const sums = work.sums + row * kMacroColumns;
    for (int i = 0; i < work.columns; i += kLanes<float>) {
      Whole<std::uint32_t>().store(hn::Add(load_sums(sums + i), term(row, i)), sums + i);
    }
  }
}

inline void rescale(const Rescaling& given) {
  const Rescaling work = given;  // Stores of vectors could otherwise change it.
  if (work.row_terms != nullptr) {
    add_terms(work, [&](int row, int column) {
      return hn::Mul(splat(work.row_terms[row]), load_sums(work.row_factors + column));
    });
  }
  if (work.scales == nullptr) {
    return add_terms(work, [&](int, int column) { return load_sums(work.column_terms + column); });
  }
  store_macro_tile(work.rows, work.columns, work.destination, [&](int row, std::int64_t column) {
    const Sums sums = hn::Add(load_sums(work.sums + row * kMacroColumns + column),
                              load_sums(work.column_terms + column));
    return hn::Mul(hn::ConvertTo(Tag<float>(), hn::BitCast(Tag<std::int32_t>(), sums)),
                   Whole<float>().load(work.scales + column));
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
