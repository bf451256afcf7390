// Sums and maxima over lists of taps, and the resampling of lines.
//
// No result depends on what y held, so a run ends in a whole vector that overlaps the one before.
// That is far cheaper than a masked store.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/vector/bytes.hpp"
#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

enum class TapCombiner { kSum, kMaximum };

template <class D, class From>
HWY_INLINE hn::Vec<D> load_as(D d, const From* from) {
  if constexpr (std::is_same_v<From, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else {
    const hn::Rebind<std::int32_t, D> integers;
    return hn::ConvertTo(d, hn::PromoteTo(integers, hn::LoadU(hn::Rebind<From, D>(), from)));
  }
}

// kVectors neighbouring vectors of kWidth lanes.
template <TapCombiner kCombiner, int kWidth, int kVectors, class From, class T>
HWY_INLINE void fold_vectors(const TapFold<From, T>& fold, const From* x, T* y) {
  const hn::CappedTag<T, kWidth> d;
  hn::Vec<decltype(d)> totals[kVectors];
  TENON_UNROLL
  for (auto& total : totals) {
    total = hn::Set(d, fold.start);
  }
  for (const Tap<T>& tap : fold.taps) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto value = load_as(d, x + tap.offset + v * kWidth);
      if constexpr (kCombiner == TapCombiner::kSum) {
        totals[v] = hn::MulAdd(value, hn::Set(d, tap.weight), totals[v]);
      } else if constexpr (std::is_floating_point_v<T>) {
        totals[v] = maximum(value, totals[v]);
      } else {
        totals[v] = hn::Max(value, totals[v]);
      }
    }
  }
  TENON_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (kCombiner == TapCombiner::kSum) {
      if (fold.divisor != 1) totals[v] = hn::Div(totals[v], hn::Set(d, fold.divisor));
    }
    hn::StoreU(totals[v], d, y + v * kWidth);
  }
}

// One run, in the widest vectors that it fills.
template <TapCombiner kCombiner, int kWidth, class From, class T>
HWY_INLINE void fold_run(const TapFold<From, T>& fold, const From* x, T* y) {
  constexpr int kVectors = 4;
  if constexpr (kWidth > 1) {
    constexpr int kNarrower = kWidth > 4 ? kWidth / 2 : 1;
    if (fold.length < kWidth) return fold_run<kCombiner, kNarrower>(fold, x, y);
  }
  std::int64_t i = 0;
  if constexpr (kWidth == kLanes<T>) {
    for (; i + kVectors * kWidth <= fold.length; i += kVectors * kWidth) {
      fold_vectors<kCombiner, kWidth, kVectors>(fold, x + i, y + i);
    }
  }
  for (; i < fold.length; i += kWidth) {
    const std::int64_t at = std::min(i, fold.length - kWidth);
    fold_vectors<kCombiner, kWidth, 1>(fold, x + at, y + at);
  }
}

template <TapCombiner kCombiner, class From, class T>
void fold_taps(const TapFold<From, T>& given) {
  const TapFold<From, T> fold = given;  // No store can change a copy, so it stays in registers.
  for (std::int64_t run = 0; run < fold.runs; ++run) {
    fold_run<kCombiner, kLanes<T>>(fold, fold.x + run * fold.x_pitch, fold.y + run * fold.y_pitch);
  }
}

// One pixel at a time, with vectors along the channels of interleaved lines.
template <class T>
void resample_pixels(const ColumnResampling<T>& given) {
  const auto [table, x, y, begin, end, room] = given;
  TapFold<T, T> fold{.start = kEmptySum<T>, .length = x.is_interleaved ? x.channels : 1};
  const std::int64_t runs = x.is_interleaved ? 1 : x.channels;
  for (std::int64_t pixel = begin; pixel < end; ++pixel) {
    fold.taps = table.list(pixel, x.pixel_stride(), room);
    T* const to = y.data + pixel * y.pixel_stride();
    for (std::int64_t run = 0; run < runs; ++run) {
      fold_run<TapCombiner::kSum, kLanes<T>>(fold, x.data + run * x.pitch, to + run * y.pitch);
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

// A vector of neighbouring outputs of one channel. When enlarging, their inputs all lie in one
// vector, and a shuffle picks them several times faster than a gather would.
HWY_INLINE Vector<float> resample_neighbours(const TapTable<float>& table, const float* x,
                                             std::int64_t output) {
  constexpr std::int32_t kWidth = kLanes<float>;
  const Tag<float> d;
  const Tag<std::int32_t> integers;
  const auto last = static_cast<std::int32_t>(table.inputs - 1);
  const std::int32_t base = std::clamp(table.first[output], 0, last + 1 - kWidth);
  const Vector<float> nearby = hn::LoadU(d, x + base);
  auto positions = hn::LoadU(integers, table.first + output);
  Vector<float> sum = splat(kEmptySum<float>);
  for (std::int64_t tap = 0; tap < table.taps; ++tap) {
    const auto inside = hn::Min(hn::Max(positions, hn::Zero(integers)), splat(last));
    const auto lanes = hn::Sub(inside, splat(base));
    const bool are_nearby = hn::AllTrue(integers, hn::Eq(hn::And(lanes, splat(kWidth - 1)), lanes));
    const Vector<float> values = are_nearby
                                     ? hn::TableLookupLanes(nearby, hn::IndicesFromVec(d, lanes))
                                     : hn::GatherIndex(d, x, inside);
    if (table.weights == nullptr) return values;
    const Vector<float> weights = hn::LoadU(d, table.weights + tap * table.outputs + output);
    sum = hn::IfThenElse(hn::Eq(weights, hn::Zero(d)), sum, hn::MulAdd(values, weights, sum));
    positions = hn::Add(positions, splat(1));
  }
  return sum;
}

inline void resample_planes(const ColumnResampling<float>& given) {
  const auto [table, x, y, begin, end, room] = given;
  for (std::int64_t channel = 0; channel < x.channels; ++channel) {
    for (std::int64_t i = begin; i < end; i += kLanes<float>) {
      const std::int64_t at = std::min(i, end - kLanes<float>);
      hn::StoreU(resample_neighbours(table, x.data + channel * x.pitch, at), Tag<float>(),
                 y.data + channel * y.pitch + at);
    }
  }
}

#endif

template <class T>
void resample_columns(const ColumnResampling<T>& resampling) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    const std::int64_t narrowest = std::min(resampling.x.width, resampling.end - resampling.begin);
    if (!resampling.x.is_interleaved && narrowest >= kLanes<T>) return resample_planes(resampling);
  }
#endif
  resample_pixels(resampling);
}

inline void round_to_bytes(const float* from, std::uint8_t* to, std::int64_t count) {
  write_bytes(to, count, [from](std::int64_t i, auto part) {
    const Vector<float> x = part.load(from + i);
    const Vector<float> positive = hn::IfThenElseZero(hn::Gt(x, splat(0.0F)), x);
    return hn::NearestInt(hn::Min(positive, splat<float>(UINT8_MAX)));
  });
}

template <class T>
inline constexpr FloatImageRoutines<T> kFloatImageRoutines = {
    .sum = fold_taps<TapCombiner::kSum, T, T>,
    .maximum = fold_taps<TapCombiner::kMaximum, T, T>,
    .resample_columns = resample_columns<T>,
};

inline constexpr ImageRoutines kImageRoutines = {
    .float32 = kFloatImageRoutines<float>,
    .float64 = kFloatImageRoutines<double>,
    .sum_bytes = fold_taps<TapCombiner::kSum, std::uint8_t, float>,
    .maximum_uint8 = fold_taps<TapCombiner::kMaximum, std::uint8_t, std::uint8_t>,
    .maximum_int8 = fold_taps<TapCombiner::kMaximum, std::int8_t, std::int8_t>,
    .round_to_bytes = round_to_bytes,
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
