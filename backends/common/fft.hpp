// What every backend's Fourier transform shares, in host and device code: the radices of a length,
// and the way from a node's operands to a forward transform of complex points and back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <tenon/plugin.h>
#include <tenon/half.hpp>

#include "backends/common/operands.hpp"

namespace tenon::backend {

// Transforms compute in float64 whatever their type. Their sums mostly cancel, and models take the
// phase of bins that float32 would leave as noise.
struct alignas(16) Complex {
  double re;
  double im;
};

TENON_HOST_DEVICE inline Complex operator+(Complex a, Complex b) {
  return {a.re + b.re, a.im + b.im};
}

TENON_HOST_DEVICE inline Complex operator-(Complex a, Complex b) {
  return {a.re - b.re, a.im - b.im};
}

TENON_HOST_DEVICE inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

TENON_HOST_DEVICE inline Complex operator*(Complex a, double factor) {
  return {a.re * factor, a.im * factor};
}

TENON_HOST_DEVICE inline Complex conjugate(Complex a) {
  return {a.re, -a.im};
}

TENON_HOST_DEVICE inline Complex times_i(Complex a) {
  return {-a.im, a.re};
}

// A butterfly's work for each point grows with its radix. Lengths with a larger prime factor are
// declined, and the core turns them into powers of two.
inline constexpr int kLargestRadix = 127;

// Factors of a length: fours, at most one two, and then odd primes.
struct Radices {
  const std::uint8_t* begin() const { return values; }
  const std::uint8_t* end() const { return values + count; }

  int count = 0;
  std::uint8_t values[64] = {};
};

inline std::optional<Radices> find_radices(std::int64_t length) {
  Radices radices;
  const auto take_all = [&](int radix) {
    for (; length % radix == 0; length /= radix) {
      radices.values[radices.count++] = radix;
    }
  };
  take_all(4);
  take_all(2);
  for (int radix = 3; radix <= kLargestRadix && length > 1; radix += 2) {
    take_all(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

inline std::int64_t fft_length(const tenon_node& node) {
  const int dimension = node.inputs[0].rank - 2;
  return std::max(node.inputs[0].shape[dimension], node.outputs[0].shape[dimension]);
}

// The operands of a transform, whose elements have the type T. A frame is one position of the
// batch.
//
// An inverse transform is a forward one between two conjugations. A real signal of even length is
// packed: neighbouring samples are the two parts of one point, which halves the work. In the
// methods, roots[k] is exp(-2 pi i k / length) for each k below the length.
template <class T>
class FftOperands {
 public:
  // Unpacking a spectrum needs a whole frame at hand, so a kernel may limit its points.
  explicit FftOperands(const tenon_node& node, std::int64_t most_points_to_unpack = INT64_MAX)
      : x_(side_of(node.inputs[0])),
        y_(side_of(node.outputs[0])),
        window_(is_present(node.inputs[1]) ? static_cast<const T*>(node.inputs[1].data) : nullptr),
        window_step_(is_present(node.inputs[1]) ? node.inputs[1].strides[0] : 0),
        length_(fft_length(node)),
        is_packed_(length_ % 2 == 0 &&
                   (y_.is_real || (x_.is_real && length_ / 2 <= most_points_to_unpack))),
        scale_(node.params.fft->inverse != 0 ? 1.0 / length_ : 1),
        sign_(node.params.fft->inverse != 0 ? -1 : 1) {}

  TENON_HOST_DEVICE std::int64_t length() const { return length_; }
  // The size of the complex transform.
  TENON_HOST_DEVICE std::int64_t points() const { return is_packed_ ? length_ / 2 : length_; }
  // How many calls of store() a frame takes.
  TENON_HOST_DEVICE std::int64_t results() const { return y_.is_real ? points() : y_.count; }

  // Point j of the frame at this offset in x.
  TENON_HOST_DEVICE Complex load(std::int64_t frame, std::int64_t j, const Complex* roots) const {
    if (!y_.is_real) {
      if (is_packed_) return {sample(frame, 2 * j).re, sample(frame, 2 * j + 1).re};
      return sample(frame, j);
    }
    const Complex low = hermitian_sample(frame, j);
    if (!is_packed_) return low;
    const Complex high = hermitian_sample(frame, j + points());
    return low + high + times_i(roots[j] * (low - high));
  }

  // Writes result k of the frame at this offset in y. transformed(j) is point j of the complex
  // transform, and is asked for point k alone unless a spectrum is being unpacked.
  template <class Transformed>
  TENON_HOST_DEVICE void store(std::int64_t frame, std::int64_t k, const Complex* roots,
                               const Transformed& transformed) const {
    T* const y = y_.data + frame;
    if (y_.is_real) {
      const Complex point = transformed(k);
      y[(is_packed_ ? 2 * k : k) * y_.step] = finish(point.re);
      if (is_packed_) y[(2 * k + 1) * y_.step] = finish(point.im);
      return;
    }
    const Complex bin = is_packed_ ? unpack(k, roots, transformed) : transformed(k);
    y[k * y_.step] = finish(bin.re);
    y[k * y_.step + y_.part_step] = x_.is_real && is_own_mirror(k) ? 0 : finish(sign_ * bin.im);
  }

 private:
  struct Side {
    T* data;
    std::int64_t count;
    std::int64_t step;
    std::int64_t part_step;  // From a real part to its imaginary one.
    bool is_real;
  };

  static Side side_of(const tenon_operand& operand) {
    const int last = operand.rank - 1;
    return {static_cast<T*>(operand.data), operand.shape[last - 1], operand.strides[last - 1],
            operand.strides[last], operand.shape[last] == 1};
  }

  TENON_HOST_DEVICE bool is_own_mirror(std::int64_t k) const { return k == 0 || 2 * k == length_; }

  // Adding zero turns -0 into 0, whose phase does not depend on how the sum was grouped.
  TENON_HOST_DEVICE T finish(double value) const { return static_cast<T>(value * scale_ + 0.0); }

  TENON_HOST_DEVICE Complex sample(std::int64_t frame, std::int64_t j) const {
    const T* const x = x_.data + frame + j * x_.step;
    const Complex value{x[0], x_.is_real ? 0 : sign_ * x[x_.part_step]};
    return window_ != nullptr ? value * window_[j * window_step_] : value;
  }

  // Of a spectrum whose second half is the conjugate mirror image of the first.
  TENON_HOST_DEVICE Complex hermitian_sample(std::int64_t frame, std::int64_t j) const {
    const bool is_mirrored = 2 * j > length_;
    const Complex value = sample(frame, is_mirrored ? length_ - j : j);
    if (is_own_mirror(j)) return {value.re, 0};
    return is_mirrored ? conjugate(value) : value;
  }

  // Separates the spectra of the even and the odd samples, and joins them as a radix of 2 would.
  template <class Transformed>
  TENON_HOST_DEVICE Complex unpack(std::int64_t k, const Complex* roots,
                                   const Transformed& transformed) const {
    const std::int64_t j = k < points() ? k : k - points();
    const Complex own = transformed(j) * 0.5;
    const Complex mirror = conjugate(transformed(j == 0 ? 0 : points() - j)) * 0.5;
    return own + mirror - times_i(roots[k] * (own - mirror));
  }

  Side x_;
  Side y_;
  const T* window_;
  std::int64_t window_step_;
  std::int64_t length_;
  bool is_packed_;
  double scale_;
  double sign_;  // Of imaginary parts, on the way in and on the way out.
};

}  // namespace tenon::backend
