// One dimension at a time. Which elements each output blends follows from the shapes, so the host
// works that out.
#include "core/ops/resize.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/window.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

template <class Real>
Real source_of(std::string_view mode, const ResizeAxis& axis, Real position) {
  constexpr Real kHalf = 0.5;
  const auto scale = static_cast<Real>(axis.scale);
  const auto old_size = static_cast<Real>(axis.old_size);
  const auto new_size = static_cast<Real>(axis.new_size);
  const Real centred = (position + kHalf) / scale - kHalf;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return new_size > 1 ? centred : 0;
  if (mode == "half_pixel_symmetric") {
    const Real offset = old_size / 2 * (1 - new_size / (scale * old_size));
    return static_cast<Real>(offset + (position + 0.5) / scale - 0.5);
  }
  if (mode == "asymmetric") return position / scale;
  if (mode == "pytorch_asymmetric") return position * (old_size / new_size);
  if (mode == "tf_half_pixel_for_nn") return (position + kHalf) / scale;

  const Real last = old_size - 1;
  // The corners meet whatever the scale, so only the whole sizes count.
  if (mode == "align_corners") return new_size > 1 ? position * last / (new_size - 1) : 0;
  const auto start = static_cast<Real>(axis.crop_start);
  const auto end = static_cast<Real>(axis.crop_end);
  if (axis.new_size == 1) return kHalf * (start + end) * last;
  return start * last + position * (end - start) * last / (new_size - 1);
}

// Where each new position lies among the old ones. A choice between two elements turns on the last
// bit, so it needs Real = float, and the order of operations of the runtimes that models come from.
template <class Real>
std::vector<Real> sources_of(const ResizeOptions& options, const ResizeAxis& axis) {
  std::vector<Real> sources(axis.new_size);
  for (int64_t position = 0; position < axis.new_size; ++position) {
    sources[position] = source_of(options.coordinates, axis, static_cast<Real>(position));
    if (!std::isfinite(sources[position]))
      reject("resize", "the scales or the region are not finite");
  }
  return sources;
}

int64_t clamp_inside(double position, const ResizeAxis& axis) {
  return static_cast<int64_t>(std::clamp<double>(position, 0, axis.old_size - 1));
}

double round_source(std::string_view mode, double source, const ResizeAxis& axis) {
  // A source this near to a half is a tie, which the rounding of a scale such as 0.3 has moved.
  constexpr double kTieWidth = 1e-6;
  if (mode == "round_prefer_floor") return std::ceil(source - 0.5 - kTieWidth);
  if (mode == "round_prefer_ceil") return std::floor(source + 0.5 + kTieWidth);
  const bool rounds_up = mode.empty() ? axis.scale < 1 : mode == "ceil";
  return rounds_up ? std::ceil(source) : std::floor(source);
}

Tensor pick_nearest(const ResizeOptions& options, const Tensor& x, const ResizeAxis& axis) {
  std::vector<int64_t> indices;
  for (const float source : sources_of<float>(options, axis)) {
    indices.push_back(clamp_inside(round_source(options.rounding, source, axis), axis));
  }
  return index_select(x, axis.dim, as_vector(indices, x.device()));
}

// How much an element counts, by its distance from the point that is sampled.
class Filter {
 public:
  Filter(const ResizeOptions& options, double scale)
      : is_cubic_(options.mode == "cubic"),
        a_(options.cubic_a),
        stretch_(options.antialias ? std::max(1 / scale, 1.0) : 1) {}

  int64_t radius() const { return whole_size(std::ceil((is_cubic_ ? 2 : 1) * stretch_)); }

  double weight(double distance) const {
    const double d = std::abs(distance) / stretch_;
    if (!is_cubic_) return std::max(1 - d, 0.0);
    if (d <= 1) return ((a_ + 2) * d - (a_ + 3)) * d * d + 1;
    return d < 2 ? a_ * (((d - 5) * d + 8) * d - 4) : 0;
  }

 private:
  bool is_cubic_;
  double a_;
  double stretch_;
};

Tensor blend(const ResizeOptions& options, const Tensor& x, const ResizeAxis& axis) {
  const Filter filter(options, axis.scale);
  const std::vector<double> sources = sources_of<double>(options, axis);
  const auto position_of = [&](int64_t tap, double source) { return std::floor(source) + tap; };
  const auto weight_of = [&](int64_t tap, double source) {
    const double position = position_of(tap, source);
    const bool is_outside = position < 0 || position >= axis.old_size;
    return options.skips_outside && is_outside ? 0 : filter.weight(position - source);
  };

  std::vector<double> totals(sources.size());
  for (int64_t tap = 1 - filter.radius(); tap <= filter.radius(); ++tap) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      totals[i] += weight_of(tap, sources[i]);
    }
  }
  Tensor y;
  for (int64_t tap = 1 - filter.radius(); tap <= filter.radius(); ++tap) {
    std::vector<int64_t> indices;
    std::vector<double> weights;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      indices.push_back(clamp_inside(position_of(tap, sources[i]), axis));
      weights.push_back(weight_of(tap, sources[i]) / totals[i]);
    }
    const Tensor term = index_select(x, axis.dim, as_vector(indices, x.device())) *
                        along(to(as_vector(weights, x.device()), x.dtype), axis.dim, x.rank());
    y = y.defined() ? y + term : term;
  }
  return y;
}

Tensor extrapolate(const ResizeOptions& options, const Tensor& y, const ResizeAxis& axis) {
  std::vector<int64_t> is_inside;
  for (const double source : sources_of<float>(options, axis)) {
    is_inside.push_back(source >= 0 && source <= axis.old_size - 1);
  }
  const Tensor mask = to(along(as_vector(is_inside, y.device()), axis.dim, y.rank()), TENON_BOOL);
  return where(mask, y, full({}, options.outside_value, y.dtype, y.device()));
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
    return keeps_extent(axis) && (axis.scale == 1 || axis.old_size == 0 || options.antialias);
  });
  Tensor y = x;
  for (const ResizeAxis& axis : axes) {
    if (axis.old_size == 0) reject("resize", "cannot enlarge the empty ", x);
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
  for (int dim = 0; dim < space_rank; ++dim) {
    const int64_t old_size = x.shape[2 + dim].fixed();
    const auto new_size = static_cast<double>(sizes[dim]);
    axes.push_back({2 + dim, old_size, whole_size(new_size), new_size / old_size});
  }
  const Tensor y = to(resize(blends ? to(x, widened(x.dtype)) : x, axes, options), x.dtype);
  return as_new_tensor(y, {&x, 1});
}

}  // namespace tenon::core
