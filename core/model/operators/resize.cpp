// Resize and Upsample: the sizes and options that their inputs and attributes ask for.
#include "core/ops/images/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

// Before opset 11 there was no choice of coordinates or of rounding, and no region to crop.
bool is_old(const Call& call) {
  return call.opset() < 11;
}

std::string coordinate_mode(const Call& call) {
  return call.attributes().text("coordinate_transformation_mode",
                                is_old(call) ? "asymmetric" : "half_pixel");
}

std::string default_rounding(const Call& call) {
  if (call.opset() == 10) return "";  // Up or down by the scale: see ResizeOptions.
  return is_old(call) ? "floor" : "round_prefer_floor";
}

bool crops(const Call& call) {
  return coordinate_mode(call) == "tf_crop_and_resize";
}

std::vector<double> scales_of(const Call& call) {
  if (call.opset() >= 9) return call.reals(is_old(call) ? 1 : 2);
  const std::vector<float> scales = call.attributes().reals("scales");
  return {scales.begin(), scales.end()};
}

// Scales are float32, and so is this product wherever models are made. Where it is exact, as with a
// scale of 2 or 0.25, the size can stay symbolic.
Size scaled_size(Size size, double scale) {
  constexpr int64_t kDenominator = 256;
  constexpr int64_t kLargestExact = 1 << 24;
  const double numerator = scale * kDenominator;
  if (size.is_symbolic() && numerator >= 1 && numerator <= kLargestExact &&
      numerator == std::floor(numerator)) {
    const int64_t common = std::gcd(static_cast<int64_t>(numerator), kDenominator);
    const int64_t factor = static_cast<int64_t>(numerator) / common;
    if (size <= kLargestExact / factor) return size * factor / (kDenominator / common);
  }
  return whole_size(static_cast<float>(scale * size.fixed()));
}

void apply_scales(const std::vector<double>& scales, std::vector<ResizeAxis>& axes) {
  require_length("scales", scales.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i].scale = scales[i];
    axes[i].new_size = scaled_size(axes[i].old_size, scales[i]);
  }
}

void apply_sizes(const Call& call, const std::vector<Size>& sizes, std::vector<ResizeAxis>& axes) {
  require_length("sizes", sizes.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] < 0 || sizes[i] > INT32_MAX) refuse("cannot resize to a size of ", sizes[i]);
    axes[i].new_size = sizes[i];
  }
  const std::string policy = call.attributes().text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  const auto ratio = [](const ResizeAxis& axis) {
    return static_cast<double>(axis.new_size.fixed()) / axis.old_size.fixed();
  };
  const auto [least, most] = std::ranges::minmax(axes, {}, ratio);
  const double scale = ratio(policy == "not_larger" ? least : most);
  for (ResizeAxis& axis : axes) {
    axis.scale = scale;
    axis.new_size = whole_size(scale * axis.old_size.fixed() + 0.5);
  }
}

std::vector<ResizeAxis> axes_of(const Call& call, const Tensor& x) {
  std::vector<ResizeAxis> axes;
  for (const int64_t dim : axes_or_first(call.attributes().integers("axes"), x.rank(), x.rank())) {
    axes.push_back({static_cast<int>(dim), x.shape[dim]});
  }
  if (call.has(3) && call.shape_only(3).numel() > 0) {
    apply_sizes(call, call.sizes(3), axes);
  } else {
    apply_scales(scales_of(call), axes);
  }
  if (crops(call)) {
    const std::vector<double> region = call.reals(1);
    require_length("roi", region.size(), 2 * axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = region[i];
      axes[i].crop_end = region[axes.size() + i];
    }
  }
  return axes;
}

ResizeOptions resize_options(const Call& call) {
  const Attributes& given = call.attributes();
  return {.mode = given.text("mode", "nearest"),
          .coordinates = coordinate_mode(call),
          .rounding = given.text("nearest_mode", default_rounding(call)),
          .cubic_a = given.real("cubic_coeff_a", -0.75),
          .antialias = given.flag("antialias"),
          .skips_outside = given.flag("exclude_outside"),
          .outside_value = given.real("extrapolation_value", 0)};
}

Results run_resize(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 1);
  const ResizeOptions options = resize_options(call);
  // A crop's extrapolation_value may not fit a byte.
  const bool blends_itself = is_floating(x.dtype) || (x.dtype == TENON_UINT8 && !crops(call));
  if (options.mode == "nearest" || blends_itself) return resize(x, axes_of(call, x), options);

  // Other integers are blended as floats, and come back rounded and within their range.
  const Tensor y = apply(TENON_FN_ROUND, {resize(as_floats(x), axes_of(call, x), options)});
  return to(apply(TENON_FN_CLAMP, {y, lowest_of(x.dtype).real(), highest_of(x.dtype).real()}),
            x.dtype);
}

}  // namespace

Operators resize_operators() {
  const std::vector<Limit> limits{
      one_of("mode", {"nearest", "linear", "cubic"}),
      one_of("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", ""}),
      one_of("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}),
      one_of("coordinate_transformation_mode",
             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
  };
  return {
      {.name = "Resize", .since = 10, .run = run_resize, .steering = {1, 2, 3}, .limits = limits},
      {.name = "Upsample", .since = 7, .run = run_resize, .steering = {1}, .limits = limits},
  };
}

}  // namespace tenon::core::onnx
