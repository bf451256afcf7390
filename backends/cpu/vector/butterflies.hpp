// One pass of Stockham's FFT, with decimation in frequency. A vector holds neighbouring butterflies
// of one run, which share their twiddle factors.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/common/fft.hpp"
#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Butterflies side by side, one in each lane of the tag D.
template <class D>
class Butterflies {
 public:
  // The first is number `index` of the pass, and lies in the run with the number `run`.
  HWY_INLINE Butterflies(const FftPass& pass, std::int64_t run, std::int64_t index)
      : pass_(pass),
        from_(pass.from + index),
        to_(pass.to + index + run * pass.run * (pass.radix - 1)),
        twiddle_step_(run * pass.twiddle_step) {}

  // A radix of 0 stands for the pass's own, which is odd.
  template <int kRadix>
  HWY_INLINE void compute() const {
    if constexpr (kRadix == 2) {
      store(0, add(load(0), load(1)));
      store(1, subtract(load(0), load(1)));
    } else if constexpr (kRadix == 4) {
      compute_four();
    } else {
      compute_odd<kRadix == 0 ? backend::kLargestRadix : kRadix>(kRadix == 0 ? pass_.radix
                                                                             : kRadix);
    }
  }

 private:
  struct Points {
    hn::Vec<D> re;
    hn::Vec<D> im;
  };

  static HWY_INLINE Points add(Points a, Points b) {
    return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
  }
  static HWY_INLINE Points subtract(Points a, Points b) {
    return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
  }
  static HWY_INLINE Points add_times_i(Points a, Points b) {
    return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
  }
  static HWY_INLINE Points subtract_times_i(Points a, Points b) {
    return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
  }
  static HWY_INLINE Points add_scaled(Points a, Points b, double factor) {
    const hn::Vec<D> scale = hn::Set(D(), factor);
    return {hn::MulAdd(b.re, scale, a.re), hn::MulAdd(b.im, scale, a.im)};
  }

  HWY_INLINE Points load(int j) const {
    const double* const re = from_ + j * pass_.butterflies;
    return {hn::LoadU(D(), re), hn::LoadU(D(), re + pass_.plane)};
  }

  // Applies the twiddle factor of output k, unless that is 1.
  HWY_INLINE void store(int k, Points y) const {
    if (k != 0 && twiddle_step_ != 0) {
      const hn::Vec<D> re = hn::Set(D(), pass_.roots[k * twiddle_step_].re);
      const hn::Vec<D> im = hn::Set(D(), pass_.roots[k * twiddle_step_].im);
      y = {hn::NegMulAdd(y.im, im, hn::Mul(y.re, re)), hn::MulAdd(y.re, im, hn::Mul(y.im, re))};
    }
    hn::StoreU(y.re, D(), to_ + k * pass_.run);
    hn::StoreU(y.im, D(), to_ + k * pass_.run + pass_.plane);
  }

  HWY_INLINE void compute_four() const {
    const Points even_sum = add(load(0), load(2));
    const Points even_difference = subtract(load(0), load(2));
    const Points odd_sum = add(load(1), load(3));
    const Points odd_difference = subtract(load(1), load(3));
    store(0, add(even_sum, odd_sum));
    store(1, subtract_times_i(even_difference, odd_difference));
    store(2, subtract(even_sum, odd_sum));
    store(3, add_times_i(even_difference, odd_difference));
  }

  // Inputs j and radix - j meet conjugate roots, and so do outputs k and radix - k.
  template <int kMostInputs>
  HWY_INLINE void compute_odd(int radix) const {
    Points sums[kMostInputs / 2];
    Points differences[kMostInputs / 2];
    const Points first = load(0);
    Points total = first;
    for (int j = 1; j <= radix / 2; ++j) {
      sums[j - 1] = add(load(j), load(radix - j));
      differences[j - 1] = subtract(load(j), load(radix - j));
      total = add(total, sums[j - 1]);
    }
    store(0, total);
    for (int k = 1; k <= radix / 2; ++k) {
      Points cosines = first;
      Points sines{hn::Zero(D()), hn::Zero(D())};
      int turn = 0;  // j * k, modulo the radix.
      for (int j = 1; j <= radix / 2; ++j) {
        turn += turn + k < radix ? k : k - radix;
        const backend::Complex& root = pass_.roots[turn * pass_.radix_step];
        cosines = add_scaled(cosines, sums[j - 1], root.re);
        sines = add_scaled(sines, differences[j - 1], root.im);
      }
      store(k, add_times_i(cosines, sines));
      store(radix - k, subtract_times_i(cosines, sines));
    }
  }

  const FftPass& pass_;
  const double* from_;
  double* to_;
  std::int64_t twiddle_step_;
};

// The pass is a copy, which the stores cannot alias.
template <int kRadix>
void run_butterflies(FftPass pass, std::int64_t index, std::int64_t end) {
  for (std::int64_t run = index / pass.run; index < end; ++run) {
    const std::int64_t run_end = std::min(end, (run + 1) * pass.run);
    for (; index + kLanes<double> <= run_end; index += kLanes<double>) {
      Butterflies<Tag<double>>(pass, run, index).compute<kRadix>();
    }
    for (; index < run_end; ++index) {
      Butterflies<hn::CappedTag<double, 1>>(pass, run, index).compute<kRadix>();
    }
  }
}

inline void fft_pass(const FftPass& pass, std::int64_t begin, std::int64_t end) {
  switch (pass.radix) {
    case 2: return run_butterflies<2>(pass, begin, end);
    case 3: return run_butterflies<3>(pass, begin, end);
    case 4: return run_butterflies<4>(pass, begin, end);
    case 5: return run_butterflies<5>(pass, begin, end);
    default: return run_butterflies<0>(pass, begin, end);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
