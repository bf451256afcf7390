// Pools, over a sliding window, over regions or over all of space.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/model/operators/support.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/images/pool.hpp"

namespace tenon::core::onnx {
namespace {

Window pool_window(const Call& call, const Tensor& x) {
  count_space_dims("pool", x);
  return window_of(call, x.shape.slice(2), call.attributes().dims("kernel_shape"));
}

Shape positions_of(const Call& call, const Window& window, const Tensor& x) {
  return window.slide_over("pool", x, call.attributes().flag("ceil_mode"), Oversize::tolerated);
}

Results run_average_pool(const Call& call) {
  const Tensor x = call[0];
  Window window = pool_window(call, x);
  const Shape positions = positions_of(call, window, x);
  if (!call.attributes().flag("count_include_pad")) {
    return pool(TENON_POOL_AVERAGE, x, window, positions);
  }
  // Here ONNX Runtime counts the overhang of an oversize window as padding too.
  if (call.opset() < 19 && !call.attributes().flag("ceil_mode")) {
    for (int dim = 0; dim < positions.size(); ++dim) {
      window.pad_after[dim] -= std::min<Size>(window.slack(dim, x), 0).fixed();
    }
  }
  return pool(TENON_POOL_AVERAGE_PADDED, x, window, positions);
}

// Row-major places in the space of x, as they would be if that were in column-major order.
Tensor in_column_major_order(const Tensor& places, const Shape& space) {
  Dims reversed = Dims::iota(space.size());
  std::ranges::reverse(reversed);
  Shape transposed = space;
  std::ranges::reverse(transposed);
  const Tensor numbers = view(iota(space.product(), places.device()), transposed);
  return index_select(flatten(permute(numbers, reversed)), 0, places);
}

Results run_max_pool(const Call& call) {
  const Tensor x = call[0];
  const Window window = pool_window(call, x);
  const Shape positions = positions_of(call, window, x);
  const Tensor y = pool(TENON_POOL_MAX, x, window, positions);
  if (call.output_count() < 2) return y;

  // The indices count through all of x.
  const Shape space = x.shape.slice(2);
  const Tensor places = pool(TENON_POOL_ARGMAX, x, window, positions);
  const Tensor ordered =
      call.attributes().flag("storage_order") ? in_column_major_order(places, space) : places;
  const Tensor planes = view(iota(x.shape[0] * x.shape[1], call.device()),
                             x.shape.slice(0, 2) + Shape::filled(space.size(), 1));
  const Tensor starts = planes * as_tensor(space.product(), call.device());
  return {y, map("max_pool", {places, ordered, starts}, TENON_INT64,
                 [](Expressions in) { return choose(in[0] < 0, in[0], in[1] + in[2]); })};
}

Results run_lp_pool(const Call& call) {
  const Tensor x = require_floats(call[0]);
  Window window = pool_window(call, x);
  const Shape positions = positions_of(call, window, x);
  // With any overhang counted as padding, each sum is the average times the size of the window.
  for (int dim = 0; dim < positions.size(); ++dim) {
    window.pad_after[dim] = std::max(window.pad_after[dim], window.reach(dim) - 1);
  }
  const int64_t p = positive(call, "p", 2);
  const Tensor powers = apply(TENON_FN_POW, {apply(TENON_FN_ABS, {at_least_float32(x)}), p});
  const Tensor means = pool(TENON_POOL_AVERAGE_PADDED, powers, window, positions);
  const double taps =
      std::accumulate(window.size.begin(), window.size.end(), 1.0, std::multiplies());
  return to(apply(TENON_FN_POW, {means * taps, 1.0 / p}), x.dtype);
}

Shape unpooled_shape(const Call& call, const Tensor& x) {
  const Window window = pool_window(call, x);
  if (call.has(2)) {
    const Shape shape = call.shape(2);
    check_shape("output_shape", shape);
    require_length("output_shape", shape.size(), x.rank());
    return shape;
  }
  Shape shape = x.shape;
  for (int dim = 0; dim < window.size.size(); ++dim) {
    shape[2 + dim] = (x.shape[2 + dim] - 1) * window.stride[dim] + window.size[dim] -
                     window.pad_before[dim] - window.pad_after[dim];
  }
  return shape;
}

// The indices count through the output, whose shape is that of the MaxPool's input.
Results run_max_unpool(const Call& call) {
  const Tensor x = call[0];
  const Tensor y = full(unpooled_shape(call, x), 0, x.dtype, call.device());
  index_scatter(flatten(y), 0, flatten(call[1]), flatten(x), TENON_COMBINE_ASSIGN);
  return y;
}

// The pixels from `start` up to `end` along one dimension.
struct Interval {
  int64_t start;
  int64_t end;
};

// Divides the pixels `first` to `last` among bins, which overlap where an edge falls inside a
// pixel, and cuts those to an image of this size. The edges round in float32, as in ONNX Runtime.
std::vector<Interval> region_bins(double first, double last, int64_t count, int64_t size) {
  const float bin_size =
      static_cast<float>(std::max(last - first + 1, 1.0)) / static_cast<float>(count);
  if (!std::isfinite(first) || !std::isfinite(bin_size)) refuse("a region is not finite");
  const auto pixel_at = [&](float offset) {
    return static_cast<int64_t>(std::clamp<double>(first + offset, 0, size));
  };
  std::vector<Interval> bins(count);
  for (int64_t bin = 0; bin < count; ++bin) {
    bins[bin] = {pixel_at(std::floor(static_cast<float>(bin) * bin_size)),
                 pixel_at(std::ceil(static_cast<float>(bin + 1) * bin_size))};
  }
  return bins;
}

// Each bin's maximum along a dimension of x, whose first pixel is `origin`. An empty bin gives 0.
Tensor bin_maxima(const Tensor& x, int dim, std::span<const Interval> bins, int64_t origin) {
  std::vector<Tensor> maxima;
  for (const auto& [start, end] : bins) {
    const Tensor pixels = narrow(x, dim, start - origin, end - start);
    const tenon_reduction reduction = start < end ? TENON_REDUCE_AMAX : TENON_REDUCE_SUM;
    maxima.push_back(reduce(reduction, pixels, {dim}, /*keepdim=*/true));
  }
  return cat(maxima, dim);
}

// The host reads the regions, so that each costs only the pixels that it covers.
Results run_max_roi_pool(const Call& call) {
  enum { kImage, kLeft, kTop, kRight, kBottom, kRegionLength };
  const Tensor x = require_floats(with_rank(call, 0, 4));
  const Tensor& given = call.shape_only(1);
  if (given.rank() != 2 || given.shape[1] != int{kRegionLength}) {
    refuse("the regions must be [count, 5], not ", given);
  }
  const Dims bin_counts = call.attributes().dims("pooled_shape");
  require_length("pooled_shape", bin_counts.size(), 2);
  const double scale = call.attributes().real("spatial_scale", 1);
  const std::vector<double> regions = call.reals(1);

  const Tensor y = empty(Shape{given.shape[0], x.shape[1]} + bin_counts, x.dtype, call.device());
  if (y.numel() == 0) return y;
  for (int64_t i = 0; i < y.shape[0].fixed(); ++i) {
    const auto region = std::span(regions).subspan(i * kRegionLength, kRegionLength);
    if (!(region[kImage] >= 0 && region[kImage] < x.shape[0].fixed())) {
      fail(TENON_ERROR_OUT_OF_RANGE, "index ", region[kImage], " is out of range for a batch of ",
           x.shape[0]);
    }
    const auto edge = [&](int side) {
      return std::round(static_cast<float>(region[side] * scale));
    };
    const auto rows = region_bins(edge(kTop), edge(kBottom), bin_counts[0], x.shape[2].fixed());
    const auto columns = region_bins(edge(kLeft), edge(kRight), bin_counts[1], x.shape[3].fixed());
    const int64_t left = columns.front().start;
    const Tensor image = select(x, 0, static_cast<int64_t>(region[kImage]));
    const Tensor by_rows = bin_maxima(slice(image, 2, left, columns.back().end), 1, rows, 0);
    copy(select(y, 0, i), bin_maxima(by_rows, 2, columns, left));
  }
  return y;
}

Dims space_dims(const Tensor& x) {
  return Dims::iota(x.rank()).slice(2);
}

Implementation global(tenon_reduction reduction) {
  return [reduction](const Call& call) -> Results {
    const Tensor x = with_least_rank(call, 0, 3);
    return reduce(reduction, x, space_dims(x), /*keepdim=*/true);
  };
}

Results run_global_lp_pool(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 3);
  return norm(x, positive(call, "p", 2), space_dims(x), /*keepdim=*/true);
}

}  // namespace

Operators pooling_operators() {
  return {
      {.name = "AveragePool", .since = 1, .run = run_average_pool, .limits = {known_auto_pad()}},
      {"GlobalAveragePool", 1, global(TENON_REDUCE_MEAN)},
      {"GlobalLpPool", 2, run_global_lp_pool},
      {"GlobalMaxPool", 1, global(TENON_REDUCE_AMAX)},
      {.name = "LpPool", .since = 2, .run = run_lp_pool, .limits = {known_auto_pad()}},
      {.name = "MaxPool", .since = 1, .run = run_max_pool, .limits = {known_auto_pad()}},
      {"MaxRoiPool", 1, run_max_roi_pool},
      {.name = "MaxUnpool", .since = 9, .run = run_max_unpool, .steering = {2}},
  };
}

}  // namespace tenon::core::onnx
