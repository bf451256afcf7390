// One dimension at a time. Kernels work out which elements each output blends, so the sizes may be
// symbolic. At fixed sizes a capture folds that work.
#include "core/ops/resize.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/reduce.hpp"
#include "core/ops/window.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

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
    const Expression scale = axis.scale ? old_size.constant(*axis.scale) : new_size / old_size;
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

// The int64 indices that are nearest to whole positions.
Tensor clamped_inside(const Tensor& positions, const ResizeAxis& axis) {
  return map("resize", {positions, last_position(axis, positions.device())}, TENON_INT64,
             [](Expressions in) { return min(max(in[0], 0), in[1]); });
}

Tensor lies_inside(const Tensor& positions, const ResizeAxis& axis) {
  return map("resize", {positions, last_position(axis, positions.device())}, TENON_BOOL,
             [](Expressions in) { return (in[0] >= 0) & (in[0] <= in[1]); });
}

bool shrinks(const ResizeAxis& axis) {
  return axis.scale ? *axis.scale < 1 : axis.new_size < axis.old_size;
}

Tensor round_sources(std::string_view mode, const Tensor& sources, const ResizeAxis& axis) {
  // A source this near to a half is a tie, which the rounding of a scale such as 0.3 has moved.
  constexpr double kTieWidth = 1e-6;
  if (mode == "round_prefer_floor") return apply(TENON_FN_CEIL, {sources - 0.5 - kTieWidth});
  if (mode == "round_prefer_ceil") return apply(TENON_FN_FLOOR, {sources + 0.5 + kTieWidth});
  const bool rounds_up = mode.empty() ? shrinks(axis) : mode == "ceil";
  return apply(rounds_up ? TENON_FN_CEIL : TENON_FN_FLOOR, {sources});
}

Tensor pick_nearest(const ResizeOptions& options, const Tensor& x, const ResizeAxis& axis) {
  const Tensor sources = sources_of(options, axis, TENON_FLOAT32, x.device());
  return index_select(x, axis.dim,
                      clamped_inside(round_sources(options.rounding, sources, axis), axis));
}

// How much an element counts, by its distance from the point that is sampled.
class Filter {
 public:
  Filter(const ResizeOptions& options, const ResizeAxis& axis)
      : is_cubic_(options.mode == "cubic"), a_(options.cubic_a) {
    if (!options.antialias || !shrinks(axis)) return;
    // The count of taps follows the scale, so this fixes sizes that give it.
    stretch_ = axis.scale ? 1 / *axis.scale
                          : static_cast<double>(axis.old_size.fixed()) / axis.new_size.fixed();
  }

  int64_t radius() const { return whole_size(std::ceil((is_cubic_ ? 2 : 1) * stretch_)); }

  Expression weight(Expression distance) const {
    const Expression d = compute(TENON_OP_ABS, distance) / stretch_;
    if (!is_cubic_) return max(1 - d, 0);
    const Expression near = ((a_ + 2) * d - (a_ + 3)) * d * d + 1;
    const Expression far = a_ * (((d - 5) * d + 8) * d - 4);
    return choose(d <= 1, near, choose(d < 2, far, d.constant(0)));
  }

 private:
  bool is_cubic_;
  double a_;
  double stretch_ = 1;
};

Tensor blend(const ResizeOptions& options, const Tensor& x, const ResizeAxis& axis) {
  const Filter filter(options, axis);
  const int64_t tap_count = 2 * filter.radius();
  const Tensor sources = sources_of(options, axis, TENON_FLOAT64, x.device());
  const Tensor taps = unsqueeze(count_from(1 - filter.radius(), tap_count, x.device()), 1);

  // These are [taps, new positions].
  const Tensor positions = apply(TENON_FN_FLOOR, {sources}) + taps;
  const Tensor indices = clamped_inside(positions, axis);
  Tensor weights = map("resize", {positions, sources}, TENON_FLOAT64,
                       [&](Expressions in) { return filter.weight(in[0] - in[1]); });
  if (options.skips_outside) weights = where(lies_inside(positions, axis), weights, 0);
  weights = to(weights / reduce(TENON_REDUCE_SUM, weights, {0}, /*keepdim=*/true), x.dtype);

  Tensor y;
  for (int64_t tap = 0; tap < tap_count; ++tap) {
    const Tensor term = index_select(x, axis.dim, select(indices, 0, tap)) *
                        along(select(weights, 0, tap), axis.dim, x.rank());
    y = y.defined() ? y + term : term;
  }
  return y;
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

Tensor resize(const Tensor& x, std::vector<ResizeAxis> axes, const ResizeOptions& options) {
  // As in ONNX Runtime, a scale that keeps its size resamples only beside a size that changes, and
  // never with antialiasing.
  if (std::ranges::all_of(axes, keeps_extent)) return x;
  std::erase_if(axes, [&](const ResizeAxis& axis) {
    return keeps_extent(axis) &&
           (axis.scale.value_or(1) == 1 || axis.old_size == 0 || options.antialias);
  });
  Tensor y = x;
  for (const ResizeAxis& axis : axes) {
    if (axis.old_size == 0) reject("resize", "cannot enlarge the empty ", x);
    if (!std::isfinite(axis.crop_start + axis.crop_end))
      reject("resize", "the region is not finite");
    const bool only_picks = options.mode == "nearest" || axis.new_size == 0;
    y = only_picks ? pick_nearest(options, y, axis) : blend(options, y, axis);
  }
  for (const ResizeAxis& axis : axes) {
    if (options.coordinates == "tf_crop_and_resize") y = extrapolate(options, y, axis);
  }
  return y;
}

bool repeats_at_whole_scales(const ResizeOptions& options) {
  if (options.mode != "nearest") return false;
  if (options.coordinates == "asymmetric")
    return options.rounding == "floor" || options.rounding.empty();
  const bool is_centred =
      options.coordinates == "half_pixel" || options.coordinates == "pytorch_half_pixel";
  return is_centred && options.rounding.starts_with("round_prefer");
}

std::optional<Tensor> repeat_elements(const Tensor& x, const Dims& factors) {
  constexpr int64_t kLargestExactSize = 1 << 20;  // For positions in float32, with room to spare.
  constexpr int64_t kLargestFactor = 1 << 10;
  const int enlarged_count = factors.size() - static_cast<int>(std::ranges::count(factors, 1));
  if (x.rank() + enlarged_count > TENON_MAX_TENSOR_RANK) return std::nullopt;

  Shape shape = x.shape;
  Tensor repeated = x;
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    if (factors[dim] == 1) continue;
    if (factors[dim] < 1 || factors[dim] > kLargestFactor) return std::nullopt;
    shape[dim] *= factors[dim];
    if (shape[dim] > kLargestExactSize) return std::nullopt;
    repeated.shape.insert(dim + 1, factors[dim]);
    repeated.strides.insert(dim + 1, 0);
  }
  return reshape(repeated, shape);
}

Tensor interpolate(const Tensor& x, const Dims& size, const ResizeOptions& options) {
  constexpr std::string_view op = "interpolate";
  const int space_rank = space_rank_of(op, x);
  const Dims sizes = per_space_dim(op, "size", size, space_rank, 0, 1);
  const bool blends = options.mode != "nearest";
  if (blends && !is_floating(x.dtype)) reject(op, "can only blend floats, not ", x);
  std::vector<ResizeAxis> axes;
  axes.reserve(space_rank);
  for (int dim = 0; dim < space_rank; ++dim) {
    axes.push_back({2 + dim, x.shape[2 + dim], whole_size(static_cast<double>(sizes[dim]))});
  }
  const Tensor y = to(resize(blends ? to(x, widened(x.dtype)) : x, axes, options), x.dtype);
  return as_new_tensor(y, {&x, 1});
}

}  // namespace tenon::core
