// Reading an image between its pixels, at points that are data.
#include <cmath>

#include "core/model/operators/support.hpp"
#include "core/model/operators/windows.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

// One of the pixels that each point blends. Both tensors are [N, 1, points].
struct Tap {
  Tensor position;  // Whole numbers, as floats; they may lie outside the image.
  Tensor weight;
};

using Taps = std::vector<Tap>;

Taps nearest_tap(const Tensor& points) {
  return {{apply(TENON_FN_ROUND, {points}), full({}, 1, points.dtype, points.device())}};
}

Taps linear_taps(const Tensor& points) {
  const Tensor below = apply(TENON_FN_FLOOR, {points});
  return {{below, 1 - (points - below)}, {below + 1, points - below}};
}

Taps cubic_taps(const Tensor& points) {
  constexpr double kA = -0.75;
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    const Tensor position = apply(TENON_FN_FLOOR, {points}) + offset;
    const Tensor weight = map_floats(apply(TENON_FN_ABS, {points - position}), [&](Expression d) {
      const bool is_near = offset == 0 || offset == 1;
      return is_near ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : kA * (((d - 5) * d + 8) * d - 4);
    });
    taps.push_back({position, weight});
  }
  return taps;
}

// The weighted pixels of x[N, C, space...] for every combination of the taps along each dimension
// of space, as [N, C, points] each. Pixels outside x are zero.
std::vector<Tensor> read_taps(const Tensor& x, const std::vector<Taps>& taps_by_dim) {
  Taps corners{{full({}, 0, TENON_INT64, x.device()), full({}, 1, x.dtype, x.device())}};
  for (std::size_t dim = 0; dim < taps_by_dim.size(); ++dim) {
    const int64_t size = x.shape[2 + dim].fixed();
    Taps extended;
    for (const Tap& tap : taps_by_dim[dim]) {
      const Tensor index = apply(TENON_FN_CLAMP, {to(tap.position, TENON_INT64), 0, size - 1});
      const Tensor weight = where(apply(TENON_FN_EQ, {index, tap.position}), tap.weight, 0);
      for (const Tap& corner : corners) {
        extended.push_back({corner.position * size + index, corner.weight * weight});
      }
    }
    corners = std::move(extended);
  }
  const Tensor planes = flatten(x, 2);
  std::vector<Tensor> terms;
  for (const auto& [position, weight] : corners) {
    const Tensor indices = expand(position, x.shape.slice(0, 2) + Shape{-1});
    terms.push_back(gather(planes, 2, indices) * weight);
  }
  return terms;
}

Tensor combine(tenon_function function, const std::vector<Tensor>& terms) {
  Tensor result = terms.front();
  for (const Tensor& term : std::span(terms).subspan(1)) {
    result = apply(function, {result, term});
  }
  return result;
}

// Brings points that are outside a dimension back in, unless the padding is zeros.
Tensor fold_inside(const Call& call, Tensor points, int64_t size) {
  const std::string padding = call.attributes().text("padding_mode", "zeros");
  if (padding == "zeros") return points;
  const double margin = call.attributes().flag("align_corners") ? 0 : 0.5;
  const double span = size - 1 + 2 * margin;
  if (padding == "reflection" && span > 0) {
    const Tensor phase = apply(TENON_FN_REMAINDER, {points + margin, 2 * span});
    points = (span - margin) - apply(TENON_FN_ABS, {phase - span});
  }
  return apply(TENON_FN_CLAMP, {points, 0, size - 1});
}

Taps grid_taps(const Call& call, const Tensor& unit_points, int64_t size) {
  const bool aligns_corners = call.attributes().flag("align_corners");
  const Tensor points =
      aligns_corners ? (unit_points + 1) / 2 * (size - 1) : ((unit_points + 1) * size - 1) / 2;
  const std::string mode = call.attributes().text("mode", "linear");
  if (mode == "nearest") return nearest_tap(fold_inside(call, points, size));
  if (mode.ends_with("linear")) return linear_taps(fold_inside(call, points, size));
  Taps taps = cubic_taps(points);
  for (Tap& tap : taps) {
    tap.position = fold_inside(call, tap.position, size);
  }
  return taps;
}

Results run_grid_sample(const Call& call) {
  const Tensor given = with_least_rank(call, 0, 3);
  const Tensor x = as_floats(given);
  const Tensor grid = to(with_rank(call, 1, x.rank()), x.dtype);
  const int space_rank = x.rank() - 2;
  require_length("a point of the grid", grid.size(-1).fixed(), space_rank);
  std::vector<Taps> taps;
  for (int dim = 0; dim < space_rank; ++dim) {
    // A point lists its coordinates from the last dimension to the first.
    const Tensor points = unsqueeze(as_matrix(select(grid, -1, space_rank - 1 - dim), 1), 1);
    taps.push_back(grid_taps(call, points, x.shape[2 + dim].fixed()));
  }
  const Tensor y = combine(TENON_FN_ADD, read_taps(x, taps));
  return to(reshape(y, x.shape.slice(0, 2) + grid.shape.slice(1, 1 + space_rank)), given.dtype);
}

Results run_affine_grid(const Call& call) {
  const Tensor theta = require_floats(with_rank(call, 0, 3));
  const Dims shape = call.dims(1);
  check_shape("size", shape);
  require_length("size", shape.size(), theta.shape[1].fixed() + 2);
  const Dims space = shape.slice(2);
  const bool aligns_corners = call.attributes().flag("align_corners");
  std::vector<Tensor> coordinates;
  for (int dim = space.size() - 1; dim >= 0; --dim) {
    const double reach = aligns_corners ? 1 : 1 - 1.0 / space[dim];
    const Tensor line = linspace(-reach, reach, space[dim], theta.dtype, call.device());
    coordinates.push_back(expand(along(line, dim, space.size()), space));
  }
  coordinates.push_back(full(space, 1, theta.dtype, call.device()));
  const Tensor points = as_matrix(stack(coordinates, -1), space.size());
  return reshape(matmul(points, transpose(theta, 1, 2)),
                 Shape{theta.shape[0]} + space + Shape{space.size()});
}

// The points at which regions are sampled along one dimension, as [regions, bins, samples].
struct RegionSamples {
  Tensor points;
  Tensor is_inside;
  Tensor is_used;  // A region has fewer samples than the largest, if their number adapts.
};

RegionSamples sample_regions(const Call& call, const Tensor& regions, int column, int64_t bins,
                             int64_t size) {
  const std::string mode = call.attributes().text(
      "coordinate_transformation_mode", call.opset() < 16 ? "output_half_pixel" : "half_pixel");
  const auto edge = [&](int index) {
    const Tensor scaled = select(regions, 1, index) * call.attributes().real("spatial_scale", 1);
    return along(mode == "half_pixel" ? scaled - 0.5 : scaled, 0, 3);
  };
  Tensor extent = edge(column + 2) - edge(column);
  if (mode != "half_pixel") extent = apply(TENON_FN_MAXIMUM, {extent, 1});
  const Tensor bin_size = extent / bins;

  int64_t most = call.attributes().integer("sampling_ratio", 0);
  Tensor counts = full({}, most, regions.dtype, call.device());
  if (most <= 0) {
    call.wait_for_data();
    counts = apply(TENON_FN_CEIL, {bin_size});
    const Tensor at_least_one = pad(flatten(counts), {0}, {1}, 1);
    const Scalar largest = item("count", reduce(TENON_REDUCE_AMAX, at_least_one, {}, false));
    most = largest.converted("sampling_ratio", TENON_INT32).integer();
  }
  const Tensor bin = along(to(iota(bins, call.device()), regions.dtype), 1, 3);
  const Tensor sample = along(to(iota(most, call.device()), regions.dtype), 2, 3);
  const Tensor divisor = apply(TENON_FN_MAXIMUM, {counts, 1});
  const Tensor points = edge(column) + bin * bin_size + (sample + 0.5) * bin_size / divisor;
  const Tensor is_inside = apply(TENON_FN_EQ, {apply(TENON_FN_CLAMP, {points, -1, size}), points});
  return {apply(TENON_FN_CLAMP, {points, 0, size - 1}), is_inside,
          expand(apply(TENON_FN_LT, {sample, counts}), points.shape)};
}

Results run_roi_align(const Call& call) {
  const Tensor given = require_floats(with_rank(call, 0, 4));
  const Tensor x = at_least_float32(given);
  const Tensor regions = to(with_rank(call, 1, 2), x.dtype);
  const RegionSamples rows =
      sample_regions(call, regions, 1, positive(call, "output_height", 1), x.shape[2].fixed());
  const RegionSamples columns =
      sample_regions(call, regions, 0, positive(call, "output_width", 1), x.shape[3].fixed());

  // The points form [regions, row bins, row samples, column bins, column samples].
  const Shape lattice = rows.points.shape + columns.points.shape.slice(1);
  const auto down = [&](const Tensor& t) {
    return expand(reshape(t, t.shape + Shape{1, 1}), lattice);
  };
  const auto across = [&](const Tensor& t) {
    return expand(unsqueeze(unsqueeze(t, 1), 1), lattice);
  };
  const auto taps = [](const Tensor& points) {
    return linear_taps(reshape(points, {1, 1, points.numel()}));
  };
  // The batch becomes one more dimension of space, so that no image is copied for each region.
  // The gather reports an index that is out of range, where a tap would read zeros.
  const Tensor batch_indices = index_select(iota(x.shape[0], call.device()), 0, call[2]);
  const Tensor images = to(expand(along(batch_indices, 0, 5), lattice), x.dtype);
  const std::vector<Tensor> terms = read_taps(
      unsqueeze(transpose(x, 0, 1), 0), {nearest_tap(reshape(images, {1, 1, images.numel()})),
                                         taps(down(rows.points)), taps(across(columns.points))});

  const bool averages = call.attributes().text("mode", "avg") == "avg";
  const Tensor samples = combine(averages ? TENON_FN_ADD : TENON_FN_MAXIMUM, terms);
  const Tensor is_inside =
      apply(TENON_FN_LOGICAL_AND, {down(rows.is_inside), across(columns.is_inside)});
  const Tensor is_used = apply(TENON_FN_LOGICAL_AND, {down(rows.is_used), across(columns.is_used)});
  const Tensor values = where(is_inside, reshape(samples, Shape{x.shape[1]} + lattice), 0);
  const Tensor counts = sum(is_used, {2, 4});
  const Tensor pooled =
      averages ? sum(where(is_used, values, 0), {3, 5}) / counts
               : reduce(TENON_REDUCE_AMAX, where(is_used, values, -kInfinity), {3, 5}, false);
  return to(transpose(where(apply(TENON_FN_GT, {counts, 0}), pooled, 0), 0, 1), given.dtype);
}

// Where each tap of a window falls along one dimension, as [taps, positions].
Tensor tap_coordinates(const Window& window, const Shape& positions, int dim, Device& device) {
  const int rank = positions.size();
  const Tensor offsets =
      along(iota(window.size[dim], device), dim, 2 * rank) * window.dilation[dim];
  const Tensor starts =
      along(iota(positions[dim], device), rank + dim, 2 * rank) * window.stride[dim];
  return as_matrix(
      expand(starts + offsets - window.pad_before[dim], Shape(window.size) + positions), rank);
}

Results run_deform_conv(const Call& call) {
  enum { kX, kWeight, kOffsets, kBias, kMask };
  const Tensor x = at_least_float32(call[kX]);
  const int space_rank = space_rank_of("deform_conv", x);
  const Tensor weight = to(with_rank(call, kWeight, x.rank()), x.dtype);
  const Window window = window_of(call, x.shape.slice(2), fixed(weight.shape.slice(2)));
  const Shape positions = window.slide_over("deform_conv", x, /*ceil_mode=*/false);
  const Size taps_each = window.size.product();
  const Size area = positions.product();

  // Channels that share offsets are sampled as an image of their own.
  const int64_t offset_groups = positive(call, "offset_group", 1);
  const Size images = x.shape[0] * offset_groups;
  const Tensor offsets =
      to(reshape(call[kOffsets], {images, taps_each, space_rank, area}), x.dtype);
  std::vector<Taps> taps;
  for (int dim = 0; dim < space_rank; ++dim) {
    const Tensor points =
        select(offsets, 2, dim) + tap_coordinates(window, positions, dim, x.device());
    taps.push_back(linear_taps(reshape(points, {images, 1, taps_each * area})));
  }
  const Tensor grouped = reshape(x, Shape{images, x.shape[1] / offset_groups} + x.shape.slice(2));
  Tensor columns = combine(TENON_FN_ADD, read_taps(grouped, taps));
  if (call.has(kMask)) columns = columns * reshape(call[kMask], {images, 1, taps_each * area});

  const int64_t groups = positive(call, "group", 1);
  const Size depth = weight.shape[1] * taps_each;
  const Tensor product = matmul(reshape(weight, {groups, weight.shape[0] / groups, depth}),
                                reshape(columns, {x.shape[0], groups, depth, area}));
  Tensor y = reshape(product, Shape{x.shape[0], weight.shape[0]} + positions);
  if (call.has(kBias)) y = y + along(call[kBias], 1, y.rank());
  return to(y, call.shape_only(kX).dtype);
}

}  // namespace

Operators sampling_operators() {
  return {
      {.name = "AffineGrid", .since = 20, .run = run_affine_grid, .steering = {1}},
      {"DeformConv", 19, run_deform_conv},
      {.name = "GridSample",
       .since = 16,
       .run = run_grid_sample,
       .limits = {one_of("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"}),
                  one_of("padding_mode", {"zeros", "border", "reflection"})}},
      {.name = "RoiAlign",
       .since = 10,
       .run = run_roi_align,
       .limits = {one_of("mode", {"avg", "max"}), one_of("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel", ""})}},
  };
}

}  // namespace tenon::core::onnx
