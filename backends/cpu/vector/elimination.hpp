// The inner loop of the factorisations and of substitution: a row less a combination of others.
#pragma once

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// The row from `column` on, with as many vectors in registers at a time as it has left.
template <class T, int kVectors>
HWY_INLINE void eliminate_from(const Elimination<T>& step, std::int64_t column) {
  constexpr int kWidth = kVectors * kLanes<T>;
  const Whole<T> whole;
  for (; column + kWidth <= step.count; column += kWidth) {
    T* const row = step.row + column;
    Vector<T> rest[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      rest[v] = whole.load(row + v * kLanes<T>);
    }
#pragma GCC unroll 1
    for (std::int64_t k = 0; k < step.depth; ++k) {
      const Vector<T> factor = splat(step.factors[k * step.factor_stride]);
      const T* const other = step.others + k * step.pitch + column;
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        rest[v] = hn::NegMulAdd(factor, whole.load(other + v * kLanes<T>), rest[v]);
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      whole.store(hn::Div(rest[v], splat(step.divisor)), row + v * kLanes<T>);
    }
  }
  if constexpr (kVectors > 1) eliminate_from<T, kVectors / 2>(step, column);
}

template <class T>
void eliminate(const Elimination<T>& step) {
  constexpr int kMostVectors = HWY_TARGET == HWY_SCALAR ? 2 : 8;
  eliminate_from<T, kMostVectors>(Elimination<T>(step), 0);  // No store can change a copy.
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
