#include "core/ops/fourier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>
#include <string>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/join.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Cuts or pads x[..., samples, parts] to this many samples.
Tensor with_sample_count(const Tensor& x, Size count) {
  if (count <= x.size(-2)) return narrow(x, -2, 0, count);
  const Shape before = Shape::filled(x.rank(), 0);
  Shape after = before;
  after[x.rank() - 2] = count - x.size(-2);
  return pad(x, before, after, 0);
}

// Complex float64 numbers, whose parts have one shape.
struct ComplexTensor {
  Tensor re;
  Tensor im;
};

ComplexTensor parts_of(const Tensor& x) {
  const Tensor wide = to(x, TENON_FLOAT64);
  const Tensor re = select(wide, -1, 0);
  if (x.size(-1) == 2) return {re, select(wide, -1, 1)};
  return {re, expand(full({}, 0, TENON_FLOAT64, x.device()), re.shape)};
}

template <class Change>
ComplexTensor each_part(const ComplexTensor& x, const Change& change) {
  return {change(x.re), change(x.im)};
}

ComplexTensor complex_product(const ComplexTensor& a, const ComplexTensor& b) {
  const auto part = [&](const Formula& formula) {
    return map("fft", {a.re, a.im, b.re, b.im}, TENON_FLOAT64, formula);
  };
  return {part([](Expressions in) { return in[0] * in[2] - in[1] * in[3]; }),
          part([](Expressions in) { return in[0] * in[3] + in[1] * in[2]; })};
}

// exp(-2 pi i * steps / period), for steps from 0 up to the period.
ComplexTensor rotations(const Tensor& steps, Size period) {
  const auto part = [&](tenon_opcode function) {
    const Tensor whole = as_tensor(period, steps.device());
    return map("fft", {steps, whole}, TENON_FLOAT64, [&](Expressions in) {
      // The smaller the angle, the less it loses by rounding.
      const Expression nearest = choose(in[0] + in[0] > in[1], in[0] - in[1], in[0]);
      const Expression turns = cast(nearest, TENON_FLOAT64) / cast(in[1], TENON_FLOAT64);
      return compute(function, turns * (-2 * std::numbers::pi));
    });
  };
  return {part(TENON_OP_COS), part(TENON_OP_SIN)};
}

// Stockham's algorithm with a radix of 2, along the rows of a matrix.
ComplexTensor transform_by_halving(ComplexTensor x) {
  const Size rows = x.re.size(0);
  const int64_t length = x.re.size(1).fixed();
  for (int64_t half = length / 2; half > 0; half /= 2) {
    const Shape shape{rows, 2, half, length / 2 / half};
    x = each_part(x, [&](const Tensor& part) { return reshape(part, shape); });
    const auto low = each_part(x, [](const Tensor& part) { return select(part, 1, 0); });
    const auto high = each_part(x, [](const Tensor& part) { return select(part, 1, 1); });
    const ComplexTensor twiddles = rotations(unsqueeze(iota(half, x.re.device()), 1), 2 * half);
    const ComplexTensor odd = complex_product({low.re - high.re, low.im - high.im}, twiddles);
    x = {stack(std::array{low.re + high.re, odd.re}, 2),
         stack(std::array{low.im + high.im, odd.im}, 2)};
  }
  return each_part(x, [&](const Tensor& part) { return reshape(part, {rows, length}); });
}

// A node of its own for the rows of a matrix, which are padded with zeros to the length.
ComplexTensor transform_padded(const ComplexTensor& x, int64_t length, bool is_inverse) {
  const Tensor joined = move_dim(stack(std::array{x.re, x.im}, 0), 0, -1);
  return parts_of(fourier("fft", joined, -1, {.is_inverse = is_inverse, .length = length}));
}

// Bluestein's algorithm. As jk = (j^2 + k^2 - (k - j)^2) / 2, a transform is a convolution with a
// chirp, between two products with its conjugate. The convolution may have any longer length.
ComplexTensor transform_by_chirp(const ComplexTensor& x) {
  constexpr int64_t kLongest = int64_t{1} << 31;  // Its square must fit in an int64.
  const Size length = x.re.size(1);
  if (length > kLongest) {
    fail(TENON_ERROR_UNSUPPORTED, "fft: a length with large prime factors must be at most ",
         kLongest, ", not ", length);
  }
  // The comparisons are guards, so one program serves all the lengths that pad alike.
  int64_t padded = 1;
  while (padded < 2 * length - 1) {
    padded *= 2;
  }
  Device& device = x.re.device();
  const auto chirp_at = [&](const Tensor& positions) {
    const Tensor period = as_tensor(2 * length, device);
    return rotations(apply(TENON_FN_FMOD, {positions * positions, period}), 2 * length);
  };
  const ComplexTensor chirp = chirp_at(iota(length, device));
  // The filter wraps around. No output that is kept meets its taps past the length.
  const Tensor taps = unsqueeze(iota(padded, device), 0);
  ComplexTensor filter = chirp_at(apply(TENON_FN_MINIMUM, {taps, padded - taps}));
  filter.im = 0 - filter.im;

  const ComplexTensor product =
      complex_product(transform_padded(complex_product(x, chirp), padded, /*is_inverse=*/false),
                      transform_padded(filter, padded, /*is_inverse=*/false));
  const auto kept = [&](const Tensor& part) { return narrow(part, 1, 0, length); };
  return complex_product(each_part(transform_padded(product, padded, /*is_inverse=*/true), kept),
                         chirp);
}

// Whether each of the first bins of a real signal's spectrum is its own mirror image, and so real.
Tensor are_own_mirrors(Size bins, Size length, Device& device) {
  return map("fft", {iota(bins, device), as_tensor(length, device)}, TENON_BOOL,
             [](Expressions in) { return equal(in[0], 0) | equal(in[0] + in[0], in[1]); });
}

// A whole spectrum whose transform has the same real part as that of the half and its mirror image.
ComplexTensor with_mirror_folded_in(const ComplexTensor& half, Size length) {
  const Size bins = half.re.size(1);
  const Tensor is_real = are_own_mirrors(bins, length, half.re.device());
  const ComplexTensor doubled{where(is_real, half.re, 2 * half.re), where(is_real, 0, 2 * half.im)};
  return each_part(doubled, [&](const Tensor& x) { return pad(x, {0, 0}, {0, length - bins}, 0); });
}

}  // namespace

Tensor fourier(std::string_view op, const Tensor& x, int64_t dim, const FourierOptions& options) {
  if (x.rank() < 2 || (x.size(-1) != 1 && x.size(-1) != 2)) {
    reject(op, "needs samples, and then a last dimension of 1 or 2 for their parts, not ", x.shape);
  }
  const int axis = wrap_dim(op, dim, x.rank() - 1);
  const bool is_half_spectrum = options.spectrum == Spectrum::half;
  const bool gives_real = is_half_spectrum && options.is_inverse;
  const Size length = options.length.value_or(gives_real ? 2 * (x.size(axis) - 1) : x.size(axis));
  if (length < 1) reject(op, "the length must be at least 1, not ", length);
  const Size bins = is_half_spectrum ? length / 2 + 1 : length;

  const DType real_type = is_floating(x.dtype) ? x.dtype : DType{TENON_FLOAT32};
  const DType dtype = widened(real_type);
  Shape shape = x.shape;
  shape[axis] = options.is_inverse ? length : bins;
  shape.back() = gives_real ? 1 : 2;
  const Tensor y = empty(shape, dtype, x.device());
  const Tensor samples =
      with_sample_count(move_dim(to(x, dtype), axis, -2), options.is_inverse ? bins : length);
  const Tensor window =
      options.window.defined() ? broadcast_to(op, to(options.window, dtype), {length}) : Tensor();
  dispatch({std::string(op),
            tenon_fft_params{options.is_inverse},
            {samples, window},
            {move_dim(y, axis, -2)}});
  return to(y, real_type);
}

void spell_fft(const Node& node, const tenon_fft_params& params) {
  const Tensor& given = node.inputs[0];
  const Tensor& window = node.inputs[1];
  const Tensor& y = node.outputs.front();
  const Size length = std::max(given.size(-2), y.size(-2));
  const Shape batch = y.shape.slice(0, y.rank() - 2);
  const bool gives_real = y.size(-1) == 1;

  Tensor samples = to(given, TENON_FLOAT64);
  if (window.defined()) samples = samples * unsqueeze(window, 1);
  ComplexTensor x = parts_of(reshape(samples, {batch.product(), given.size(-2), given.size(-1)}));
  if (gives_real) x = with_mirror_folded_in(x, length);
  // An inverse transform is a forward one between two conjugations.
  if (params.inverse) x.im = 0 - x.im;
  const bool is_power_of_two = std::has_single_bit(static_cast<std::uint64_t>(length.hint()));
  x = is_power_of_two ? transform_by_halving(x) : transform_by_chirp(x);
  x = each_part(x, [&](const Tensor& part) { return narrow(part, 1, 0, y.size(-2)); });
  if (params.inverse) {
    const Tensor divisor = as_tensor(length, y.device());
    x = {x.re / divisor, (0 - x.im) / divisor};
  }

  const auto store = [&](int part, const Tensor& values) {
    copy(select(y, -1, part), reshape(values, batch + Shape{y.size(-2)}));
  };
  store(0, x.re);
  if (gives_real) return;
  const bool takes_real = given.size(-1) == 1;
  store(1, takes_real ? where(are_own_mirrors(y.size(-2), length, y.device()), 0, x.im) : x.im);
}

}  // namespace tenon::core
