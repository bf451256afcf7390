// The loops of group normalisation, over the pixels of one image in either layout.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/routines.hpp"
#include "backends/cpu/vector/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// The pixels that share one load of a vector of channels' sums or terms.
inline constexpr std::int64_t kPixelsAtOnce = 8;

// Sets totals[c] to the sum of term(x, c, part) over the pixels x, reading them in order.
template <class T, class Term>
HWY_INLINE void sum_pixels(const ImagePiece<T>& piece, T* totals, Term term) {
  std::fill_n(totals, piece.channels, T{0});
  for (std::int64_t first = 0; first < piece.pixels; first += kPixelsAtOnce) {
    const std::int64_t count = std::min(kPixelsAtOnce, piece.pixels - first);
    const T* const x = piece.x + first * piece.x_pitch;
    for_each_vector<T>(piece.channels, [=, pitch = piece.x_pitch](std::int64_t c, auto part) {
      Vector<T> sum = splat<T>(0);
      for (std::int64_t i = 0; i < count; ++i) {
        sum = hn::Add(sum, term(part.load(x + i * pitch + c), c, part));
      }
      part.store(hn::Add(sum, part.load(totals + c)), totals + c);
    });
  }
}

// A mean is summed as distances from an estimate, so that of equal values is exact.
template <class T>
void measure_channels(const ImagePiece<T>& piece, T* means, T* squares) {
  const auto count = static_cast<T>(piece.pixels);
  if (piece.is_planar) {
    for (std::int64_t c = 0; c < piece.channels; ++c) {
      const T* const x = piece.x + c * piece.x_pitch;
      const auto distance = [x](T origin, std::int64_t i, auto part) {
        return hn::Sub(part.load(x + i), splat(origin));
      };
      const auto mean_from = [&](T origin) {
        const auto term = [&](std::int64_t i, auto part) { return distance(origin, i, part); };
        return origin + sum_over<T>(piece.pixels, term) / count;
      };
      const T mean = means[c] = mean_from(mean_from(0));
      squares[c] = sum_over<T>(piece.pixels, [&](std::int64_t i, auto part) {
        return hn::Mul(distance(mean, i, part), distance(mean, i, part));
      });
    }
    return;
  }
  const T* const origin = piece.x;
  sum_pixels(piece, means, [origin](Vector<T> x, std::int64_t c, auto part) {
    return hn::Sub(x, part.load(origin + c));
  });
  for_each_vector<T>(piece.channels, [=](std::int64_t c, auto part) {
    const Vector<T> shift = hn::Div(part.load(means + c), splat(count));
    part.store(hn::Add(part.load(origin + c), shift), means + c);
  });
  sum_pixels(piece, squares, [means](Vector<T> x, std::int64_t c, auto part) {
    const Vector<T> distance = hn::Sub(x, part.load(means + c));
    return hn::Mul(distance, distance);
  });
}

// The ChannelTerms of a vector's lanes.
template <class T>
struct LaneTerms {
  // `read` makes a vector from one of the arrays.
  template <class Read>
  HWY_INLINE LaneTerms(const ChannelTerms<T>& terms, Read read)
      : mean(read(terms.mean)),
        inverse_deviation(read(terms.inverse_deviation)),
        weight(read(terms.weight)),
        bias(read(terms.bias)),
        scale(read(terms.scale)),
        shift(read(terms.shift)) {}

  HWY_INLINE Vector<T> apply(Vector<T> x) const {
    const Vector<T> standard = hn::Mul(hn::Sub(x, mean), inverse_deviation);
    return hn::MulAdd(hn::MulAdd(standard, weight, bias), scale, shift);
  }

  Vector<T> mean, inverse_deviation, weight, bias, scale, shift;
};

template <class T>
void normalize_channels(const ImagePiece<T>& piece, const ChannelTerms<T>& terms,
                        const tenon_epilogue& epilogue) {
  const std::int64_t x_pitch = piece.x_pitch;
  const std::int64_t y_pitch = piece.y_pitch;
  if (piece.is_planar) {
    for (std::int64_t c = 0; c < piece.channels; ++c) {
      const LaneTerms<T> own(terms, [c](const T* values) { return splat(values[c]); });
      const T* const x = piece.x + c * x_pitch;
      T* const y = piece.y + c * y_pitch;
      for_each_vector<T>(piece.pixels, [&](std::int64_t i, auto part) {
        part.store(own.apply(part.load(x + i)), y + i);
      });
      activate(epilogue, y, piece.pixels);
    }
    return;
  }
  for (std::int64_t first = 0; first < piece.pixels; first += kPixelsAtOnce) {
    const std::int64_t count = std::min(kPixelsAtOnce, piece.pixels - first);
    const T* const x = piece.x + first * x_pitch;
    T* const y = piece.y + first * y_pitch;
    for_each_vector<T>(piece.channels, [&](std::int64_t c, auto part) {
      const LaneTerms<T> own(terms, [&](const T* values) { return part.load(values + c); });
      for (std::int64_t i = 0; i < count; ++i) {
        part.store(own.apply(part.load(x + i * x_pitch + c)), y + i * y_pitch + c);
      }
    });
    const std::int64_t runs = y_pitch == piece.channels ? 1 : count;
    for (std::int64_t i = 0; i < runs; ++i) {
      activate(epilogue, y + i * y_pitch, count / runs * piece.channels);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
