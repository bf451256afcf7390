#include "core/ops/images/pool.hpp"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/resample.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Windows are split if they overlap so much that each element is read more often than this: in all,
// or along the only dimension that they span.
constexpr double kMostReads = 32;
constexpr double kMostReadsInLine = 16;

bool is_average(tenon_pool_mode mode) {
  return mode == TENON_POOL_AVERAGE || mode == TENON_POOL_AVERAGE_PADDED;
}

const char* name_of(tenon_pool_mode mode) {
  return is_average(mode) ? "avg_pool" : "max_pool";
}

// About how many windows hold each element, along one dimension. A size that varies counts as long.
double reads_along(int dim, const Tensor& x, const Window& window, const Shape& positions) {
  if (positions[dim].is_symbolic())
    return static_cast<double>(window.size[dim]) / window.stride[dim];
  const int64_t inputs = std::max<int64_t>(x.size(2 + dim).hint(), 1);
  return static_cast<double>(std::min(window.size[dim], inputs)) * positions[dim].hint() / inputs;
}

// `window`, but for a dimension along which it does nothing.
Window idle_along(int dim, Window window) {
  window.size[dim] = window.stride[dim] = window.dilation[dim] = 1;
  window.pad_before[dim] = window.pad_after[dim] = 0;
  return window;
}

Window only_along(int dim, Window window) {
  for (int other = 0; other < window.size.size(); ++other) {
    if (other != dim) window = idle_along(other, window);
  }
  return window;
}

Shape with_size(Shape shape, int dim, Size size) {
  shape[dim] = size;
  return shape;
}

Tensor pool_in_passes(tenon_pool_mode mode, const Tensor& x, const Window& window,
                      const Shape& positions);

// Separable pooling: first along `dim`, the last in which the window has several taps, and then
// along the others.
Tensor pool_separably(tenon_pool_mode mode, const Tensor& x, const Window& window,
                      const Shape& positions, int dim) {
  const auto along_rows = [&](tenon_pool_mode row_mode, const Tensor& source) {
    return pool_in_passes(row_mode, source, only_along(dim, window),
                          with_size(x.shape.slice(2), dim, positions[dim]));
  };
  const auto across_rows = [&](const Tensor& rows) {
    return pool_in_passes(mode, rows, idle_along(dim, window), positions);
  };
  if (mode == TENON_POOL_MAX) return across_rows(along_rows(mode, x));
  if (is_average(mode)) return to(across_rows(along_rows(mode, to(x, widened(x.dtype)))), x.dtype);

  // The first maximum is that of the first row that holds one.
  const Tensor best_rows = across_rows(along_rows(TENON_POOL_MAX, x));
  const Tensor places = gather(flatten(along_rows(mode, x), 2), 2, flatten(best_rows, 2));
  return view(places, best_rows.shape);
}

// The maximum over a long window is that over four shorter ones, which may overlap. So the cost
// grows with the logarithm of the length.
Tensor maximize_by_quarters(const Tensor& x, const Window& window, const Shape& positions,
                            int dim) {
  Window quarter = window;
  quarter.size[dim] = window.size[dim] - 3 * (window.size[dim] / 4);
  quarter.stride[dim] = 1;
  quarter.pad_after[dim] = quarter.size[dim] - 1;
  quarter.pad_before[dim] = std::min(window.pad_before[dim], quarter.pad_after[dim]);
  const Size quarters = x.size(2 + dim) + quarter.pad_before[dim];
  const Tensor maxima =
      pool_in_passes(TENON_POOL_MAX, x, quarter, with_size(positions, dim, quarters));

  Window whole = only_along(dim, window);
  whole.size[dim] = 4;
  whole.dilation[dim] = window.size[dim] / 4;
  whole.pad_before[dim] -= quarter.pad_before[dim];
  whole.pad_after[dim] = whole.reach(dim) - 1;
  return pool_in_passes(TENON_POOL_MAX, maxima, whole, positions);
}

Tensor pool_in_passes(tenon_pool_mode mode, const Tensor& x, const Window& window,
                      const Shape& positions) {
  Dims sliding;
  double reads = 1;
  for (int dim = 0; dim < positions.size(); ++dim) {
    if (window.size[dim] > 1) sliding.push_back(dim);
    reads *= reads_along(dim, x, window, positions);
  }
  const bool is_dilated = window.dilation.product() > 1;
  // A dilated window may hold only padding, and then has no place to pass on.
  if (sliding.size() > 1 && reads > kMostReads && !(mode == TENON_POOL_ARGMAX && is_dilated))
    return pool_separably(mode, x, window, positions, static_cast<int>(sliding.back()));
  if (sliding.size() == 1 && reads > kMostReadsInLine && mode == TENON_POOL_MAX && !is_dilated) {
    // Quarters of a window that is mostly padding would be out of proportion to x.
    const int dim = static_cast<int>(sliding.back());
    if (window.size[dim] <= 4 * x.size(2 + dim))
      return maximize_by_quarters(x, window, positions, dim);
  }

  const DType dtype = mode == TENON_POOL_ARGMAX ? TENON_INT64 : x.dtype;
  Tensor result = empty(x.shape.slice(0, 2) + positions, dtype, x.device());
  if (mode == TENON_POOL_MAX && !is_floating(x.dtype)) mode = TENON_POOL_MAX_BYTES;
  dispatch({name_of(mode),
            tenon_pool_params{window.for_backend(), mode},
            {with_two_space_dims(x)},
            {with_two_space_dims(result)}});
  return result;
}

// The means of `count` bins along a dimension. Bins overlap where they do not divide it.
AxisTaps bin_taps(std::string_view op, const Tensor& x, int dim, int64_t count) {
  const Tensor length = as_tensor(x.size(dim), x.device());
  const Tensor bins = iota(count, x.device());
  const auto start_of = [&](Expressions in) { return in[0] * in[1] / count; };
  const auto weight_of = [&](Expressions in) {
    const Expression size = ((in[0] + 1) * in[1] + (count - 1)) / count - start_of(in);
    const Expression share = 1 / cast(size, TENON_FLOAT64);
    return choose(in[2] < size, share, share.constant(0));
  };
  const Tensor taps = unsqueeze(iota(x.size(dim) / count + 2, x.device()), 1);
  return {dim, map(op, {bins, length}, TENON_INT64, start_of),
          map(op, {bins, length, taps}, TENON_FLOAT64, weight_of)};
}

// The first place in each window that holds its maximum.
Tensor find_maxima(const Tensor& x, const Window& window, const Shape& positions) {
  const Shape space = x.shape.slice(2);
  const Tensor places = view(iota(space.product(), x.device()), Shape{1, 1} + space);
  const Tensor values = unfold(to(x, TENON_FLOAT64), window, positions, -kInfinity);
  const Tensor best = reduce(TENON_REDUCE_AMAX, values, {-1}, /*keepdim=*/true);
  const Tensor candidates =
      map("max_pool", {values, best, unfold(places, window, positions, INT64_MAX)}, TENON_INT64,
          [](Expressions in) {
            const Expression is_best = equal(in[0], in[1]) | not_equal(in[0], in[0]);
            return choose(is_best, in[2], in[2].constant(INT64_MAX));
          });
  const Tensor first = reduce(TENON_REDUCE_AMIN, candidates, {-1}, /*keepdim=*/false);
  return where(apply(TENON_FN_EQ, {first, INT64_MAX}), -1, first);
}

}  // namespace

Tensor pool(tenon_pool_mode mode, const Tensor& x, const Window& window, const Shape& positions) {
  const char* op = name_of(mode);
  if (is_average(mode) || (x.dtype != TENON_INT8 && x.dtype != TENON_UINT8))
    require_floating(op, x);
  for (int dim = 0; dim < window.size.size(); ++dim) {
    if (std::max(window.pad_before[dim], window.pad_after[dim]) >= window.reach(dim)) {
      reject(op, "the padding ", window.pad_before + window.pad_after,
             " must be smaller than the window ", window.size);
    }
  }
  return pool_in_passes(mode, x, window, positions);
}

Tensor pool(tenon_pool_mode mode, const Tensor& x, const Dims& size, WindowOptions options,
            bool ceil_mode) {
  const char* op = name_of(mode);
  if (options.stride.empty()) options.stride = size;
  const Window window(op, space_rank_of(op, x), size, options);
  return pool(mode, x, window, window.slide_over(op, x, ceil_mode));
}

Tensor adaptive_avg_pool(const Tensor& x, const Dims& output_size) {
  constexpr std::string_view op = "adaptive_avg_pool";
  const int space_rank = space_rank_of(op, x);
  const Dims counts = per_space_dim(op, "output size", output_size, space_rank, 0, 1);
  if (x.shape.slice(2).contains(0)) reject(op, "the input ", x.shape, " has no space");
  if (counts.product() == 1)
    return reduce(TENON_REDUCE_MEAN, x, Dims::iota(x.rank()).slice(2), true);

  Dims window = fixed(x.shape.slice(2));
  bool divides = true;
  for (int dim = 0; dim < space_rank; ++dim) {
    divides = divides && window[dim] % counts[dim] == 0;
    window[dim] /= counts[dim];
  }
  if (divides) return pool(TENON_POOL_AVERAGE, x, window, {}, false);

  std::vector<AxisTaps> axes;
  axes.reserve(space_rank);
  for (int dim = 0; dim < space_rank; ++dim)
    axes.push_back(bin_taps(op, x, 2 + dim, counts[dim]));
  return resample(op, x, std::move(axes));
}

Tensor unfold(const Tensor& x, const Window& window, const Shape& positions,
              const Scalar& padding) {
  Shape after{0, 0};
  for (int dim = 0; dim < positions.size(); ++dim) {
    const Size end = (positions[dim] - 1) * window.stride[dim] + window.reach(dim);
    after.push_back(std::max<Size>(end - window.pad_before[dim] - x.shape[2 + dim], 0));
  }
  Tensor taps = pad(x, Dims{0, 0} + window.pad_before, after, padding);
  for (int dim = 0; dim < positions.size(); ++dim) {
    const Size stride = taps.strides[2 + dim];
    taps.shape[2 + dim] = positions[dim];
    taps.strides[2 + dim] = stride * window.stride[dim];
    taps.shape.push_back(window.size[dim]);
    taps.strides.push_back(stride * window.dilation[dim]);
  }
  return flatten(taps, x.rank());
}

void spell_pool(const Node& node, const tenon_pool_params& params) {
  const Tensor& x = node.inputs[0];
  const Tensor& y = node.outputs.front();
  const Shape positions = y.shape.slice(2);
  const Window window = Window::of_node(node.label, params.window, x);
  if (params.mode == TENON_POOL_ARGMAX) copy(y, find_maxima(x, window, positions));
  if (params.mode == TENON_POOL_MAX_BYTES) {
    const Tensor maxima = pool_in_passes(TENON_POOL_MAX, to(x, TENON_FLOAT32), window, positions);
    copy(y, apply(TENON_FN_MAXIMUM, {maxima, x.dtype == TENON_INT8 ? INT8_MIN : 0}));
  }
}

}  // namespace tenon::core
