#include "core/ops/images/resample.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The node's bound on sizes and positions, which lets kernels add two of them in 32 bits.
constexpr int64_t kLongestAxis = (1 << 30) - 1;

// Up to this many taps for each output, one pass over two axes costs less than a pass for each.
constexpr int64_t kMostTapsInOnePass = 36;

// The one or two axes that a node resamples.
using Pass = std::vector<AxisTaps>;

Size tap_count(const AxisTaps& axis) {
  return axis.weights.defined() ? axis.weights.size(0) : 1;
}

DType sum_type(DType dtype) {
  return dtype == TENON_FLOAT64 ? TENON_FLOAT64 : TENON_FLOAT32;
}

Tensor gather_tap(const Tensor& x, const AxisTaps& axis, int64_t tap) {
  const Tensor last = as_tensor(x.size(axis.dim) - 1, x.device());
  const Tensor positions = map("resample", {axis.first, last}, TENON_INT64,
                               [&](Expressions in) { return min(max(in[0] + tap, 0), in[1]); });
  return index_select(x, axis.dim, positions);
}

Tensor gather_and_blend(const Tensor& x, const AxisTaps& axis) {
  if (!axis.weights.defined()) return gather_tap(x, axis, 0);
  const DType type = sum_type(x.dtype);
  const auto weigh = [&](Expressions in) {
    const Expression weight = cast(in[1], type);
    return choose(equal(weight, 0), weight, cast(in[0], type) * weight);
  };
  Tensor sum;
  for (int64_t tap = 0; tap < tap_count(axis).fixed(); ++tap) {
    const Tensor weights = along(select(axis.weights, 0, tap), axis.dim, x.rank());
    const Tensor term = map("resample", {gather_tap(x, axis, tap), weights}, type, weigh);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

Tensor resample_by_gathers(Tensor x, std::span<const AxisTaps> axes, DType dtype) {
  for (const AxisTaps& axis : axes)
    x = gather_and_blend(x, axis);
  if (is_floating(dtype) || x.dtype == dtype) return to(x, dtype);
  return map("resample", {x}, dtype,
             [](Expressions in) { return min(max(compute(TENON_OP_ROUND, in[0]), 0), UINT8_MAX); });
}

// A node needs a dimension for its channels, and one to pair with a single axis.
int node_rank(const Tensor& x, std::span<const AxisTaps> axes) {
  return std::max(x.rank(), static_cast<int>(axes.size()) + 2);
}

bool fits_node(const Tensor& x, std::span<const AxisTaps> axes) {
  const auto is_short = [](Size size) { return size <= kLongestAxis; };
  const auto has_short_table = [&](const AxisTaps& axis) {
    return is_short(axis.first.numel()) && is_short(tap_count(axis));
  };
  return (is_floating(x.dtype) || x.dtype == TENON_UINT8) && node_rank(x, axes) <= TENON_MAX_RANK &&
         std::ranges::all_of(x.shape, is_short) && std::ranges::all_of(axes, has_short_table);
}

// Passes that shrink come first, which leaves the others less to do. Otherwise outer axes do, whose
// taps are whole rows.
std::vector<Pass> plan_passes(const Tensor& x, std::span<const AxisTaps> axes) {
  std::vector<Pass> passes;
  for (const AxisTaps& axis : axes)
    passes.push_back({axis});
  if (axes.size() >= 2) {
    const int64_t row_taps = tap_count(axes[axes.size() - 2]).hint();
    const int64_t column_taps = tap_count(axes.back()).hint();
    if (row_taps * column_taps <= kMostTapsInOnePass) {
      passes.pop_back();
      passes.back().push_back(axes.back());
    }
  }
  std::stable_partition(passes.begin(), passes.end(), [&](const Pass& pass) {
    return pass.front().first.numel().hint() < x.size(pass.front().dim).hint();
  });
  return passes;
}

// The dimension that kernels take for the channels: the second, as in NCHW, unless it is resampled,
// as in NHWC.
int choose_channel_dim(int rank, std::span<const AxisTaps> axes) {
  Dims kept;
  for (int dim = 0; dim < rank; ++dim) {
    if (std::ranges::count(axes, dim, &AxisTaps::dim) == 0) kept.push_back(dim);
  }
  return kept.contains(1) ? 1 : static_cast<int>(kept.back());
}

Tensor run_pass(std::string_view op, const Tensor& x, Pass pass, int channel_dim, DType dtype) {
  Shape shape = x.shape;
  for (const AxisTaps& axis : pass)
    shape[axis.dim] = axis.first.numel();
  Tensor y = empty(shape, dtype, x.device());

  Dims batch;
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim != channel_dim && std::ranges::count(pass, dim, &AxisTaps::dim) == 0)
      batch.push_back(dim);
  }
  // A single axis is paired with one that has no table.
  if (pass.size() == 1) {
    pass.push_back({static_cast<int>(batch.back())});
    batch.erase(batch.size() - 1);
    std::ranges::sort(pass, {}, &AxisTaps::dim);
  }

  const Dims order = batch + Dims{channel_dim, pass[0].dim, pass[1].dim};
  Node node{std::string(op), Resample{}, {permute(x, order)}, {permute(y, order)}};
  for (const AxisTaps& axis : pass) {
    node.inputs.push_back(axis.first);
    node.inputs.push_back(axis.weights);
  }
  dispatch(std::move(node));
  return y;
}

}  // namespace

Tensor resample(std::string_view op, const Tensor& x, std::vector<AxisTaps> axes) {
  if (!fits_node(x, axes)) return resample_by_gathers(x, axes, x.dtype);

  const int added = node_rank(x, axes) - x.rank();
  Tensor y = view(x, Shape::filled(added, 1) + x.shape);
  for (AxisTaps& axis : axes) {
    axis.dim += added;
    axis.first = map(op, {axis.first}, TENON_INT32,
                     [](Expressions in) { return min(max(in[0], -kLongestAxis), kLongestAxis); });
    if (axis.weights.defined()) axis.weights = to(axis.weights, sum_type(x.dtype));
  }

  const int channel_dim = choose_channel_dim(y.rank(), axes);
  const std::vector<Pass> passes = plan_passes(y, axes);
  for (const Pass& pass : passes) {
    const bool holds_partial_sums = &pass != &passes.back() && pass.front().weights.defined();
    y = run_pass(op, y, pass, channel_dim, holds_partial_sums ? sum_type(x.dtype) : x.dtype);
  }
  return view(y, y.shape.slice(added));
}

void spell_resample(const Node& node) {
  const Tensor& x = node.inputs[0];
  const Tensor& y = node.outputs.front();
  std::vector<AxisTaps> axes{{x.rank() - 2, node.inputs[1], node.inputs[2]},
                             {x.rank() - 1, node.inputs[3], node.inputs[4]}};
  std::erase_if(axes, [](const AxisTaps& axis) { return !axis.first.defined(); });
  copy(y, resample_by_gathers(x, axes, y.dtype));
}

}  // namespace tenon::core
