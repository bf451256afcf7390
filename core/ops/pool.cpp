#include "core/ops/pool.hpp"

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

const char* name_of(tenon_pool_mode mode) {
  return mode == TENON_POOL_MAX ? "max_pool" : "avg_pool";
}

// The means of `count` bins along a dimension. Bins overlap where they do not divide it.
Tensor average_bins(const Tensor& x, int dim, int64_t count) {
  const int64_t length = x.shape[dim].fixed();
  const Tensor bins = unsqueeze(iota(count, x.device()), 1);
  const Tensor starts = apply(TENON_FN_TRUNC_DIVIDE, {bins * length, count});
  const Tensor ends = apply(TENON_FN_TRUNC_DIVIDE, {(bins + 1) * length + (count - 1), count});
  const Tensor positions = starts + iota(length / count + 2, x.device());
  const Tensor taps =
      index_select(move_dim(x, dim, -1), -1, apply(TENON_FN_MINIMUM, {positions, length - 1}));
  const Tensor inside = where(apply(TENON_FN_LT, {positions, ends}), taps, 0);
  const Tensor means = reduce(TENON_REDUCE_SUM, inside, {-1}, true) / (ends - starts);
  return move_dim(squeeze(means, {-1}), -1, dim);
}

}  // namespace

Tensor pool(tenon_pool_mode mode, const Tensor& x, const Window& window, const Shape& positions) {
  const char* op = name_of(mode);
  for (int dim = 0; dim < window.size.size(); ++dim) {
    if (std::max(window.pad_before[dim], window.pad_after[dim]) >= window.reach(dim)) {
      reject(op, "the padding ", window.pad_before + window.pad_after,
             " must be smaller than the window ", window.size);
    }
  }
  Tensor result = empty(x.shape.slice(0, 2) + positions, x.dtype, x.device());
  dispatch({op,
            tenon_pool_params{window.for_backend(), mode},
            {with_two_space_dims(x)},
            {with_two_space_dims(result)}});
  return result;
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

  Tensor result = to(x, widened(x.dtype));
  for (int dim = 0; dim < space_rank; ++dim)
    result = average_bins(result, 2 + dim, counts[dim]);
  return contiguous(to(result, x.dtype));
}

}  // namespace tenon::core
