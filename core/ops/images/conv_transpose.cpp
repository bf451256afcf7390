// Neither method multiplies the zeros that spreading out the input would put between its pixels.
//
// In the polyphase form, the outputs at one remainder of the stride (a phase) are a plain
// convolution of x with some of the taps. Neighbouring phases that have equally many taps share a
// convolution, as more output channels, and one copy interleaves them all.
//
// In overlap-add, one product multiplies each pixel by all the taps, and each output sums those
// that fall on it. It suits few output channels, and inputs that are small beside the window.
#include "core/ops/images/conv_transpose.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/convolution.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/weighted_gather.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Products compute their columns about this many at a time.
constexpr int64_t kColumnsAtOnce = 16;

// Neighbouring phases of one dimension that are one convolution. Output m of the first has the taps
// first_tap + j * tap_step of the inputs m + shift - j * dilation, for each j below tap_count.
struct PhaseRun {
  int64_t first_phase;
  int64_t phase_count;
  int64_t first_tap;
  int64_t tap_count;
  int64_t shift;

  bool is_continued_by(const PhaseRun& next) const {
    return next.first_phase == first_phase + phase_count &&
           next.first_tap == first_tap + phase_count && next.tap_count == tap_count &&
           next.shift == shift;
  }
};

// One dimension of the output, as positions[inputs + extra_positions][phases].
struct PhasedAxis {
  PhasedAxis(const TransposedConvolution& c, int dim) {
    const Window& window = c.window;
    const int64_t stride = window.stride[dim];
    const int64_t common = std::gcd(stride, window.dilation[dim]);
    tap_step = stride / common;
    dilation = window.dilation[dim] / common;

    // Sharing would turn a depthwise convolution into one with narrow groups, which is slower.
    const int64_t columns = c.weight.size(1).fixed();
    const bool shares =
        c.groups == 1 || columns >= kColumnsAtOnce || window.stride.product() > kColumnsAtOnce;
    // Phases that start at the first output need no cropping, so the copy that interleaves them
    // fuses with what follows; but they split into more runs. One dimension needs no such copy.
    const bool is_short = c.outputs(dim) < stride;
    const bool starts_at_output =
        is_short || !shares || (window.size.size() > 1 && columns >= 2 * kColumnsAtOnce);
    crop = starts_at_output ? 0 : window.pad_before[dim] % stride;
    phases = is_short ? c.outputs(dim).fixed() : stride;
    extra_positions = ceil_div(c.overhang(dim) + crop, stride).fixed() - 1;

    const int64_t origin = window.pad_before[dim] - crop;
    for (int64_t tap = 0; tap < std::min(window.size[dim], tap_step); ++tap) {
      const int64_t place = tap * window.dilation[dim] - origin;
      const int64_t phase = (place % stride + stride) % stride;
      if (phase >= phases) continue;
      const PhaseRun run{phase, 1, tap, ceil_div(window.size[dim] - tap, tap_step).fixed(),
                         (phase - place) / stride};
      if (shares && !runs.empty() && runs.back().is_continued_by(run)) {
        ++runs.back().phase_count;
      } else {
        runs.push_back(run);
      }
      ++phases_with_taps;
    }
  }

  int64_t phases;
  int64_t phases_with_taps = 0;
  int64_t extra_positions;
  int64_t crop;  // The places before the first output.
  int64_t tap_step;
  int64_t dilation;
  std::vector<PhaseRun> runs;
};

class Polyphase {
 public:
  explicit Polyphase(const TransposedConvolution& convolution)
      : c_(convolution), rank_(convolution.window.size.size()) {
    for (int dim = 0; dim < rank_; ++dim) {
      const PhasedAxis& axis = axes_.emplace_back(c_, dim);
      positions_.push_back(c_.x.size(2 + dim) + axis.extra_positions);
      phases_.push_back(axis.phases);
    }
  }

  // The multiplications that it makes, padding included, for each that is needed.
  double relative_cost() const {
    auto columns = static_cast<double>(c_.weight.size(1).hint());
    double cost = 1;
    for (int dim = 0; dim < rank_; ++dim) {
      const PhasedAxis& axis = axes_[dim];
      if (axis.runs.empty()) return 0;
      columns *= static_cast<double>(axis.phases_with_taps) / std::ssize(axis.runs);
      cost *= static_cast<double>(positions_[dim].hint()) / c_.x.size(2 + dim).hint();
    }
    return cost * std::max(kColumnsAtOnce / columns, 1.0);
  }

  Tensor run() const {
    const Shape batch{c_.x.size(0)};
    const Shape channels{c_.groups, c_.weight.size(1)};
    const Tensor by_phase =
        empty(batch + positions_ + phases_ + channels, c_.x.dtype, c_.x.device());
    const auto has_gaps = [](const PhasedAxis& axis) {
      return axis.phases_with_taps < axis.phases;
    };
    if (std::ranges::any_of(axes_, has_gaps)) fill_with_bias(by_phase);
    std::vector<PhaseRun> runs;
    convolve_each_combination(runs, by_phase);

    Dims order{0};
    Shape space;
    for (int dim = 0; dim < rank_; ++dim) {
      order = order + Dims{1 + dim, 1 + rank_ + dim};
      space.push_back(positions_[dim] * phases_[dim]);
    }
    const Tensor interleaved = permute(flatten(by_phase, -2), order + Dims{1 + 2 * rank_});
    Tensor y = move_dim(reshape(interleaved, batch + space + Shape{c_.output_channels()}), -1, 1);
    for (int dim = 0; dim < rank_; ++dim)
      y = narrow(y, 2 + dim, axes_[dim].crop, c_.outputs(dim));
    return clone(y);
  }

 private:
  // Of a tensor that ends in [groups, their channels].
  void fill_with_bias(const Tensor& place) const {
    c_.bias.defined() ? copy(place, view(c_.bias, {c_.groups, -1})) : fill(place, 0);
  }

  // `runs` has one for each of the first few dimensions, and `place` is cut down to their phases.
  void convolve_each_combination(std::vector<PhaseRun>& runs, const Tensor& place) const {
    const int dim = static_cast<int>(runs.size());
    if (dim == rank_) return convolve(runs, place);
    for (const PhaseRun& run : axes_[dim].runs) {
      runs.push_back(run);
      convolve_each_combination(runs,
                                narrow(place, 1 + rank_ + dim, run.first_phase, run.phase_count));
      runs.pop_back();
    }
  }

  void convolve(std::span<const PhaseRun> runs, const Tensor& place) const {
    // Backends take no negative padding, so that is cut from the input instead.
    Tensor x = c_.x;
    Dims before, after, dilation;
    for (int dim = 0; dim < rank_; ++dim) {
      const int64_t first = runs[dim].shift - (runs[dim].tap_count - 1) * axes_[dim].dilation;
      const int64_t past_end = runs[dim].shift + axes_[dim].extra_positions;
      const int64_t start = std::max<int64_t>(first, 0);
      const Size length = x.size(2 + dim) + std::min<int64_t>(past_end, 0) - start;
      if (length < 1) return fill_with_bias(place);
      x = narrow(x, 2 + dim, start, length);
      before.push_back(start - first);
      after.push_back(std::max<int64_t>(past_end, 0));
      dilation.push_back(runs[dim].tap_count > 1 ? axes_[dim].dilation : 1);
    }

    // The convolution's output channels are [groups, phases..., channels of a group].
    const Dims phase_dims = Dims::iota(1 + 2 * rank_).slice(1 + rank_);
    const Tensor target = permute(place, Dims{0, 1 + 2 * rank_} + phase_dims + Dims{2 + 2 * rank_} +
                                             Dims::iota(1 + rank_).slice(1));
    Tensor bias = c_.bias;
    if (bias.defined()) {
      bias = view(bias, Shape{c_.groups} + Shape::filled(rank_, 1) + Shape{-1});
      bias = flatten(expand(bias, target.shape.slice(1, 3 + rank_)));
    }
    const Tensor y = conv(x, filters_of(runs), bias, {{}, before + after, dilation}, c_.groups);
    copy(target, view(y, target.shape));
  }

  // The runs' taps, mirrored, as weight[groups * phases... * O / groups, C / groups, taps...].
  Tensor filters_of(std::span<const PhaseRun> runs) const {
    const Tensor& weight = c_.weight;
    const Size inputs = weight.size(0) / c_.groups;
    Tensor filters = weight;
    filters.shape = {c_.groups, weight.size(1), inputs};
    filters.strides = {inputs * weight.strides[0], weight.strides[1], weight.strides[0]};
    for (int dim = 0; dim < rank_; ++dim) {
      const PhaseRun& run = runs[dim];
      const Size stride = weight.strides[2 + dim];
      filters.shape.insert(1 + dim, run.phase_count);
      filters.strides.insert(1 + dim, stride);
      filters.shape.push_back(run.tap_count);
      filters.strides.push_back(-axes_[dim].tap_step * stride);
      filters.offset += (run.first_tap + (run.tap_count - 1) * axes_[dim].tap_step) * stride;
    }
    return flatten(clone(filters), 0, 1 + rank_);
  }

  const TransposedConvolution& c_;
  int rank_;  // Of space.
  std::vector<PhasedAxis> axes_;
  Shape positions_;
  Shape phases_;
};

// For one group and no dilation.
class OverlapAdd {
 public:
  explicit OverlapAdd(const TransposedConvolution& convolution)
      : c_(convolution),
        rank_(convolution.window.size.size()),
        taps_(convolution.window.size.product().fixed()) {}

  // As Polyphase::relative_cost(), or infinite where the method does not apply.
  double relative_cost() const {
    // What adding up one tap of one pixel costs, in multiplications of a product.
    constexpr double kCostOfTap = 200;
    constexpr double kCostOfChannel = 8;
    if (c_.groups > 1 || c_.window.dilation.product() > 1) return kInfinity;
    if (c_.x.shape.slice(2).product() > INT32_MAX / taps_) return kInfinity;
    const auto inputs = static_cast<double>(c_.weight.size(0).hint());
    const auto outputs = static_cast<double>(c_.weight.size(1).hint());
    return std::max(kColumnsAtOnce / (taps_ * outputs), 1.0) +
           (kCostOfTap + kCostOfChannel * outputs) / (inputs * outputs);
  }

  // It holds a term for each tap of each pixel, which must not dwarf the operands.
  bool is_in_proportion() const {
    constexpr int64_t kFewTerms = 1 << 22;
    const Size planes = c_.x.size(0) * c_.output_channels();
    const Size terms = planes * c_.x.shape.slice(2).product() * taps_;
    Size outputs = planes;
    for (int dim = 0; dim < rank_; ++dim)
      outputs *= c_.outputs(dim);
    return terms <= kFewTerms || terms <= 2 * (c_.x.numel() + outputs);
  }

  Tensor run() const {
    const Size channels = c_.output_channels();
    const Size batch = c_.x.size(0);
    const Size area = c_.x.shape.slice(2).product();
    const Tensor pixels = flatten(move_dim(c_.x, 1, -1), 0, -2);
    const Tensor filters = flatten(move_dim(c_.weight, 1, -1), 1);
    // The terms have 32 bits or more, so that a 16-bit result is rounded only once.
    const Tensor terms = empty({batch, area * taps_, channels}, widened(c_.x.dtype), c_.x.device());
    dispatch({std::string(kOp),
              tenon_matmul_params{},
              {pixels, filters, {}, {}},
              {view(terms, {batch * area, taps_ * channels})}});

    Shape shape{batch, channels};
    for (int dim = 0; dim < rank_; ++dim)
      shape.push_back(c_.outputs(dim));
    const Tensor y = empty(shape, terms.dtype, terms.device());
    const Tensor one = full(Shape::filled(2 + rank_, 1), 1, y.dtype, y.device());
    weighted_gather(kOp, transpose(terms, 1, 2), {{unsqueeze(terms_of_outputs(), 1), one}},
                    TENON_COMBINE_SUM, y);
    return to(c_.bias.defined() ? y + along(c_.bias, 1, y.rank()) : y, c_.x.dtype);
  }

 private:
  static constexpr std::string_view kOp = "conv_transpose";

  // The rows of the product that each output sums, as [terms, space...], with -1 for none.
  Tensor terms_of_outputs() const {
    Tensor rows = share_of_rows(0);
    for (int dim = 1; dim < rank_; ++dim)
      rows = rows + share_of_rows(dim);
    return flatten(map(kOp, {rows}, TENON_INT32, [](Expressions in) { return max(in[0], -1); }), 0,
                   rank_ - 1);
  }

  // What one dimension adds to the number of a row. It is far below zero where there is no term.
  Tensor share_of_rows(int dim) const {
    constexpr double kNoTerm = -0x1p40;
    const Window& window = c_.window;
    Device& device = c_.x.device();
    const int64_t stride = window.stride[dim];
    const int64_t tap_pitch = window.size.slice(dim + 1).product().fixed();
    const Size inputs = c_.x.size(2 + dim);
    const Size terms = std::min(inputs, ceil_div(window.size[dim], stride));
    const Tensor places = count_from(window.pad_before[dim], c_.outputs(dim), device);
    return map(
        kOp,
        {along(places, rank_ + dim, 2 * rank_), along(iota(terms, device), dim, 2 * rank_),
         as_tensor(inputs - 1, device), as_tensor(c_.x.shape.slice(3 + dim).product(), device)},
        TENON_INT64, [&](Expressions in) {
          const Expression input = min(in[0] / stride, in[2]) - in[1];
          const Expression tap = in[0] - input * stride;
          return choose((input >= 0) & (tap < window.size[dim]),
                        input * in[3] * taps_ + tap * tap_pitch, tap.constant(kNoTerm));
        });
  }

  const TransposedConvolution& c_;
  int rank_;  // Of space.
  int64_t taps_;
};

}  // namespace

Tensor convolve_transposed(TransposedConvolution convolution) {
  // Overlap-add must be clearly cheaper, since its product is larger than the result.
  constexpr double kAdvantage = 1.3;

  // A single input takes no stride. With one that keeps its taps apart, no phase needs padding.
  Window& window = convolution.window;
  for (int dim = 0; dim < window.size.size(); ++dim) {
    if (convolution.x.size(2 + dim) == 1) window.stride[dim] = window.reach(dim);
  }
  const Polyphase polyphase(convolution);
  const OverlapAdd overlap_add(convolution);
  const bool adds = overlap_add.relative_cost() * kAdvantage < polyphase.relative_cost();
  return adds && overlap_add.is_in_proportion() ? overlap_add.run() : polyphase.run();
}

}  // namespace tenon::core
