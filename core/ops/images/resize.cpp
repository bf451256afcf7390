// Kernels work out the taps of each output, so the sizes may be symbolic. At fixed sizes a capture
// folds that work.
#include "core/ops/images/resize.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/resample.hpp"
#include "core/ops/reduce.hpp"
#include "core/ops/window.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

Expression scale_of(const ResizeAxis& axis, Expression old_size, Expression new_size) {
  return axis.scale ? old_size.constant(*axis.scale) : new_size / old_size;
}

// A new position and its axis, in one floating type.
struct Coordinates {
  Expression position;
  Expression scale;
  Expression old_size;
  Expression new_size;
};

Expression source_of(std::string_view mode, const ResizeAxis& axis, const Coordinates& at) {
  const auto& [position, scale, old_size, new_size] = at;
  const Expression zero = position.constant(0);
  const Expression centred = (position + 0.5) / scale - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return axis.new_size > 1 ? centred : zero;
  if (mode == "half_pixel_symmetric") {
    const auto wide = [](Expression x) { return cast(x, TENON_FLOAT64); };
    const Expression offset = old_size / 2 * (1 - new_size / (scale * old_size));
    return cast(wide(offset) + (wide(position) + 0.5) / wide(scale) - 0.5, position.type());
  }
  if (mode == "asymmetric") return position / scale;
  if (mode == "pytorch_asymmetric") return position * (old_size / new_size);
  if (mode == "tf_half_pixel_for_nn") return (position + 0.5) / scale;

  const Expression last = old_size - 1;
  // The corners meet whatever the scale, so only the whole sizes count.
  if (mode == "align_corners") return axis.new_size > 1 ? position * last / (new_size - 1) : zero;
  const Expression start = position.constant(axis.crop_start);
  const Expression end = position.constant(axis.crop_end);
  if (axis.new_size == 1) return 0.5 * (start + end) * last;
  return start * last + position * (end - start) * last / (new_size - 1);
}

// Where each new position lies among the old ones, as float64. A choice between two elements turns
// on the last bit, so it needs the float32 and the order of operations of the runtimes that models
// come from.
Tensor sources_of(const ResizeOptions& options, const ResizeAxis& axis, DType computed_in,
                  Device& device) {
  const auto formula = [&](Expressions in) {
    const auto real = [&](Expression x) { return cast(x, computed_in); };
    const Expression old_size = cast(in[1], TENON_FLOAT64);
    const Expression new_size = cast(in[2], TENON_FLOAT64);
    const Expression scale = scale_of(axis, old_size, new_size);
    return source_of(options.coordinates, axis,
                     {real(in[0]), real(scale), real(old_size), real(new_size)});
  };
  return map("resize",
             {iota(axis.new_size, device), as_tensor(axis.old_size, device),
              as_tensor(axis.new_size, device)},
             TENON_FLOAT64, formula);
}

Tensor last_position(const ResizeAxis& axis, Device& device) {
  return to(as_tensor(axis.old_size - 1, device), TENON_FLOAT64);
}

Tensor lies_inside(const Tensor& positions, const ResizeAxis& axis) {
  return map("resize", {positions, last_position(axis, positions.device())}, TENON_BOOL,
             [](Expressions in) { return (in[0] >= 0) & (in[0] <= in[1]); });
}

bool shrinks(const ResizeAxis& axis) {
  return axis.scale ? *axis.scale < 1 : axis.new_size < axis.old_size;
}

Expression round_source(std::string_view mode, Expression source, const ResizeAxis& axis) {
  // A source this near to a half is a tie, which the rounding of a scale such as 0.3 has moved.
  constexpr double kTieWidth = 1e-6;
  if (mode == "round_prefer_floor") return compute(TENON_OP_CEIL, source - 0.5 - kTieWidth);
  if (mode == "round_prefer_ceil") return compute(TENON_OP_FLOOR, source + 0.5 + kTieWidth);
  const bool rounds_up = mode.empty() ? shrinks(axis) : mode == "ceil";
  return compute(rounds_up ? TENON_OP_CEIL : TENON_OP_FLOOR, source);
}

AxisTaps nearest_taps(const ResizeOptions& options, const ResizeAxis& axis, Device& device) {
  const Tensor sources = sources_of(options, axis, TENON_FLOAT32, device);
  const auto nearest = [&](Expressions in) { return round_source(options.rounding, in[0], axis); };
  return {axis.dim, map("resize", {sources}, TENON_INT64, nearest)};
}

// How much an element counts, by its distance from the point that is sampled. Antialiasing
// stretches the filter by as much as the axis shrinks.
class Filter {
 public:
  Filter(const ResizeOptions& options, const ResizeAxis& axis)
      : axis_(axis),
        is_cubic_(options.mode == "cubic"),
        is_stretched_(options.antialias && shrinks(axis)),
        a_(options.cubic_a) {}

  Size radius() const {
    const int64_t plain = is_cubic_ ? 2 : 1;
    if (!is_stretched_) return plain;
    if (axis_.scale) return whole_size(std::ceil(plain / *axis_.scale));
    return ceil_div(plain * axis_.old_size, axis_.new_size);
  }

  Tensor weights(const Tensor& positions, const Tensor& sources) const {
    Device& device = positions.device();
    const auto formula = [&](Expressions in) {
      Expression distance = compute(TENON_OP_ABS, in[0] - in[1]);
      if (is_stretched_) {
        distance =
            distance * scale_of(axis_, cast(in[2], TENON_FLOAT64), cast(in[3], TENON_FLOAT64));
      }
      return is_cubic_ ? cubic_weight(distance, a_) : max(1 - distance, 0);
    };
    return map(
        "resize",
        {positions, sources, as_tensor(axis_.old_size, device), as_tensor(axis_.new_size, device)},
        TENON_FLOAT64, formula);
  }

 private:
  const ResizeAxis& axis_;
  bool is_cubic_;
  bool is_stretched_;
  double a_;
};

AxisTaps blending_taps(const ResizeOptions& options, const ResizeAxis& axis, Device& device) {
  const Filter filter(options, axis);
  const Size radius = filter.radius();
  const Tensor sources = sources_of(options, axis, TENON_FLOAT64, device);
  const Tensor taps = unsqueeze(count_from(1 - radius, 2 * radius, device), 1);

  // These are [taps, new positions].
  const Tensor positions = apply(TENON_FN_FLOOR, {sources}) + taps;
  Tensor weights = filter.weights(positions, sources);
  if (options.skips_outside) weights = where(lies_inside(positions, axis), weights, 0);
  // The weights of a whole filter that is not stretched add up to 1 already.
  if (options.skips_outside || options.antialias)
    weights = weights / reduce(TENON_REDUCE_SUM, weights, {0}, /*keepdim=*/true);
  return {axis.dim, to(select(positions, 0, 0), TENON_INT64), weights};
}

Tensor extrapolate(const ResizeOptions& options, const Tensor& y, const ResizeAxis& axis) {
  const Tensor mask = lies_inside(sources_of(options, axis, TENON_FLOAT32, y.device()), axis);
  return where(along(mask, axis.dim, y.rank()), y,
               full({}, options.outside_value, y.dtype, y.device()));
}

bool keeps_extent(const ResizeAxis& axis) {
  return axis.new_size == axis.old_size && axis.crop_start == 0 && axis.crop_end == 1;
}

}  // namespace

int64_t whole_size(double size) {
  if (!(size >= 0 && size <= INT32_MAX)) reject("resize", "cannot resize to a size of ", size);
  return static_cast<int64_t>(size);
}

Expression cubic_weight(Expression distance, double a) {
  const Expression d = distance;
  const Expression near = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Expression far = a * (((d - 5) * d + 8) * d - 4);
  return choose(d <= 1, near, choose(d < 2, far, d.constant(0)));
}

Tensor resize(const Tensor& x, std::vector<ResizeAxis> axes, const ResizeOptions& options) {
  // As in ONNX Runtime, a scale that keeps its size resamples only beside a size that changes, and
  // never with antialiasing.
  if (std::ranges::all_of(axes, keeps_extent)) return x;
  std::erase_if(axes, [&](const ResizeAxis& axis) {
    return keeps_extent(axis) &&
           (axis.scale.value_or(1) == 1 || axis.old_size == 0 || options.antialias);
  });
  std::ranges::sort(axes, {}, &ResizeAxis::dim);
  Shape shape = x.shape;
  for (const ResizeAxis& axis : axes) {
    if (axis.old_size == 0) reject("resize", "cannot enlarge the empty ", x);
    if (!std::isfinite(axis.crop_start + axis.crop_end))
      reject("resize", "the region is not finite");
    shape[axis.dim] = axis.new_size;
  }
  check_shape("resize", shape);
  if (shape.product() == 0) return empty(shape, x.dtype, x.device());

  const auto taps_of = options.mode == "nearest" ? nearest_taps : blending_taps;
  std::vector<AxisTaps> taps;
  taps.reserve(axes.size());
  for (const ResizeAxis& axis : axes)
    taps.push_back(taps_of(options, axis, x.device()));
  Tensor y = resample("resize", x, std::move(taps));
  for (const ResizeAxis& axis : axes) {
    if (options.coordinates == "tf_crop_and_resize") y = extrapolate(options, y, axis);
  }
  return y;
}

Tensor interpolate(const Tensor& x, const Dims& size, const ResizeOptions& options) {
  constexpr std::string_view op = "interpolate";
  const int space_rank = space_rank_of(op, x);
  const Dims sizes = per_space_dim(op, "size", size, space_rank, 0, 1);
  std::vector<ResizeAxis> axes;
  axes.reserve(space_rank);
  for (int dim = 0; dim < space_rank; ++dim) {
    axes.push_back({2 + dim, x.shape[2 + dim], whole_size(static_cast<double>(sizes[dim]))});
  }
  return as_new_tensor(resize(x, axes, options), {&x, 1});
}

}  // namespace tenon::core
