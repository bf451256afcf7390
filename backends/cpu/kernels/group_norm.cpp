// Group and instance normalisation, with channels last or row-major.
//
// Images are cut into pieces that fit in a cache. A first job finds the mean and the squared
// distances from it for each channel of each piece, a second merges those of each group in float64,
// and a third normalises and activates the pieces.
#include "backends/common/group_norm.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/arithmetic.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class GroupNormalize {
 public:
  explicit GroupNormalize(const tenon_node& node)
      : params_(*node.params.group_normalize),
        is_planar_(!backend::prefers_pixel_rows(node)),
        images_(node.inputs[0].shape[0]),
        channels_(node.inputs[0].shape[1]),
        pixels_(backend::merged_space(node.inputs[0]).count),
        bands_(Split::at_most(pixels_, is_planar_ ? kPlanarBand : kPixelRowsBand)),
        x_(strided(node.inputs[0])),
        y_(strided(node.outputs[0])),
        workspace_(static_cast<T*>(node.workspace)) {
    for (int t = 0; t < backend::kGroupTermCount; ++t) {
      const tenon_operand& term = backend::group_term(node, t);
      terms_[t] = {data_of<T>(term), stride_from_end(term, -2), stride_from_end(term, -1), 0};
    }
  }

  std::uint64_t workspace_bytes() const { return images_ * image_rows() * channels_ * sizeof(T); }

  void run() const {
    constexpr std::int64_t kMeasuringCost = 2;
    constexpr std::int64_t kMergingCost = 16;
    constexpr std::int64_t kNormalizingCost = 4;
    const Routines<T>& loops = routines<T>();
    each_piece(kMeasuringCost, [&](const Place& at, const ImagePiece<T>& piece) {
      loops.measure_channels(piece, means(at.image, at.band) + at.channel,
                             squares(at.image, at.band) + at.channel);
    });
    const std::int64_t groups = params_.groups;
    parallel_ranges(images_ * groups, channels_ / groups * bands_.parts() * kMergingCost,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t i = begin; i < end; ++i) {
                        merge_group(i / groups, i % groups);
                      }
                    });
    each_piece(kNormalizingCost, [&](const Place& at, const ImagePiece<T>& piece) {
      const auto from = [&](int row) { return workspace_row(at.image, row) + at.channel; };
      loops.normalize_channels(
          piece,
          {from(kMeanRow), from(kDeviationRow), from(backend::kGroupWeight),
           from(backend::kGroupBias), from(backend::kGroupScale), from(backend::kGroupShift)},
          params_.epilogue);
    });
  }

 private:
  // The most pixels of a band. A piece is one band of all channels or, if planar, of one.
  static constexpr std::int64_t kPixelRowsBand = 128;
  static constexpr std::int64_t kPlanarBand = 4096;

  // Each image has rows of workspace with a value for each channel: its ChannelTerms, and then the
  // means and the squares of each band.
  enum { kMeanRow = backend::kGroupTermCount, kDeviationRow, kFirstBandRow };

  struct Strided {
    T* at(std::int64_t image, std::int64_t channel, std::int64_t pixel) const {
      return data + image * image_stride + channel * channel_stride + pixel * pixel_stride;
    }

    T* data;
    std::int64_t image_stride, channel_stride, pixel_stride;
  };

  struct Place {
    std::int64_t image, channel, band;
  };

  static Strided strided(const tenon_operand& image) {
    return {data_of<T>(image), image.strides[0], image.strides[1],
            backend::merged_space(image).strides[0][0]};
  }

  std::int64_t image_rows() const { return kFirstBandRow + 2 * bands_.parts(); }
  T* workspace_row(std::int64_t image, std::int64_t row) const {
    return workspace_ + (image * image_rows() + row) * channels_;
  }
  T* means(std::int64_t image, std::int64_t band) const {
    return workspace_row(image, kFirstBandRow + 2 * band);
  }
  T* squares(std::int64_t image, std::int64_t band) const { return means(image, band) + channels_; }

  // Calls body(place, piece) for each piece, in parallel. `cost` is for one element.
  template <class Body>
  void each_piece(std::int64_t cost, Body body) const {
    const std::int64_t planes = is_planar_ ? channels_ : 1;
    const std::int64_t bands = bands_.parts();
    const auto pitch = [&](const Strided& of) {
      return is_planar_ ? of.channel_stride : of.pixel_stride;
    };
    const auto visit = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const Place at{i / bands / planes, i / bands % planes, i % bands};
        const std::int64_t pixel = bands_.begin(at.band);
        body(at, {x_.at(at.image, at.channel, pixel), y_.at(at.image, at.channel, pixel), pitch(x_),
                  pitch(y_), bands_.size(at.band), channels_ / planes, is_planar_});
      }
    };
    parallel_ranges(images_ * planes * bands, bands_.size(0) * channels_ / planes * cost, visit);
  }

  // Fills in the ChannelTerms of one group's channels.
  void merge_group(std::int64_t image, std::int64_t group) const {
    const std::int64_t width = channels_ / params_.groups;
    const std::int64_t first = group * width;
    const auto average = [&](auto term) {
      double total = 0;
      for (std::int64_t band = 0; band < bands_.parts(); ++band) {
        const auto count = static_cast<double>(bands_.size(band));
        for (std::int64_t c = first; c < first + width; ++c) {
          total += term(count, means(image, band)[c], squares(image, band)[c]);
        }
      }
      return total / static_cast<double>(pixels_ * width);
    };
    const double mean = average([](double count, double part, double) { return count * part; });
    const double variance = average([mean](double count, double part, double part_squares) {
      return part_squares + count * (part - mean) * (part - mean);
    });
    std::fill_n(workspace_row(image, kMeanRow) + first, width, static_cast<T>(mean));
    std::fill_n(workspace_row(image, kDeviationRow) + first, width,
                static_cast<T>(1 / std::sqrt(variance + params_.epsilon)));
    for (int t = 0; t < backend::kGroupTermCount; ++t) {
      for (std::int64_t c = first; c < first + width; ++c) {
        workspace_row(image, t)[c] =
            terms_[t].data != nullptr ? *terms_[t].at(image, c, 0) : backend::neutral_group_term(t);
      }
    }
  }

  tenon_group_normalize_params params_;
  bool is_planar_;
  std::int64_t images_, channels_, pixels_;
  Split bands_;
  Strided x_, y_;
  std::array<Strided, backend::kGroupTermCount> terms_;
  T* workspace_;
};

bool accept_group_normalize(const tenon_node& node, tenon_needs& needs) {
  want_one_number_type(node, needs);
  backend::want_group_layout(node, needs, backend::prefers_pixel_rows(node));
  return backend::is_known_activation(node.params.group_normalize->epilogue.activation);
}

}  // namespace

const Family kGroupNormalize = {accept_group_normalize, by_float_type<GroupNormalize>};

}  // namespace tenon::cpu
