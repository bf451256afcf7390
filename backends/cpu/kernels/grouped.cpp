// In the image, a group's channels are short runs that lie far apart. So a task first copies a band
// of a few groups into a padded plane for each, which stays in cache, and in which a row of a
// window is one run. The GEMM micro-kernel then reads its windows from the planes.
#include "backends/cpu/kernels/grouped.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kWidestGroup = 32;
constexpr std::int64_t kTallestWindow = 7;
constexpr std::int64_t kTaskChannels = 64;
constexpr std::int64_t kTaskElements = 24 << 10;  // Of its planes.

class GroupedConvolution {
 public:
  explicit GroupedConvolution(const tenon_node& node)
      : image_(node, node.params.convolution->window),
        height_(image_.slides[kHeight]),
        width_(image_.slides[kWidth]),
        channels_(image_.channels / node.params.convolution->groups),
        outputs_(node.outputs[0].shape[1] / node.params.convolution->groups),
        row_size_(width_.span() * channels_),
        groups_(Split::at_most(node.params.convolution->groups, kTaskChannels / channels_)),
        bands_(Split::at_most(height_.outputs, tallest_band())),
        plane_size_(whole_lines<float>(rows_under(bands_.size(0)) * row_size_)),
        scratch_(groups_.size(0) * plane_size_, task_count()),
        weights_(data_of<const float>(node.inputs[1])),
        destination_(convolution_destination<float>(node)),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    parallel_for(task_count(), scratch_.lanes(), [&](std::int64_t index, int lane) {
      const std::int64_t part = index % groups_.parts();
      const std::int64_t band = index / groups_.parts() % bands_.parts();
      const Task task{.image = index / groups_.parts() / bands_.parts(),
                      .first_row = bands_.begin(band),
                      .rows = bands_.size(band),
                      .first_group = groups_.begin(part),
                      .groups = groups_.size(part),
                      .planes = scratch_.of(lane, workspace_)};
      for (std::int64_t row = 0; row < rows_under(task.rows); ++row) {
        copy_row(task, row);
      }
      for (std::int64_t group = 0; group < task.groups; ++group) {
        multiply(task, group);
      }
    });
  }

 private:
  struct Task {
    std::int64_t image;
    std::int64_t first_row, rows;  // Of the output.
    std::int64_t first_group, groups;
    float* planes;
  };

  std::int64_t task_count() const { return image_.batch * bands_.parts() * groups_.parts(); }

  std::int64_t rows_under(std::int64_t output_rows) const {
    return (output_rows - 1) * height_.stride + height_.taps;
  }

  std::int64_t tallest_band() const {
    const std::int64_t rows = kTaskElements / (groups_.size(0) * row_size_);
    return std::max<std::int64_t>(rows - height_.taps, 0) / height_.stride + 1;
  }

  // Fills one row of each of the task's planes.
  void copy_row(const Task& task, std::int64_t row) const {
    const std::int64_t source_row = height_.input_of(task.first_row, row);
    const bool is_inside = source_row >= 0 && source_row < height_.inputs;
    const std::int64_t before = std::min(width_.pad_before, width_.span());
    const std::int64_t pixels = is_inside ? std::min(width_.inputs, width_.span() - before) : 0;
    for (std::int64_t group = 0; group < task.groups; ++group) {
      float* const to = task.planes + group * plane_size_ + row * row_size_;
      std::fill_n(to, before * channels_, 0.0F);
      std::fill(to + (before + pixels) * channels_, to + row_size_, 0.0F);
      if (pixels == 0) continue;
      const float* const from = image_.data + task.image * image_.batch_stride() +
                                source_row * image_.stride(kHeight) +
                                (task.first_group + group) * channels_;
      copy_pixels(from, pixels, to + before * channels_);
    }
  }

  // In fours, which the compiler makes single moves.
  void copy_pixels(const float* from, std::int64_t pixels, float* to) const {
    for (; pixels > 0; --pixels, from += image_.pitch, to += channels_) {
      for (std::int64_t channel = 0; channel < channels_; channel += 4) {
        std::memcpy(to + channel, from + channel, 4 * sizeof(float));
      }
    }
  }

  void multiply(const Task& task, std::int64_t own_group) const {
    const std::int64_t group = task.first_group + own_group;
    const std::int64_t depth = image_.taps() * channels_;
    std::array<Segment, kTallestWindow> segments{};
    for (std::int64_t tap = 0; tap < height_.taps; ++tap) {
      segments[tap] = {tap * row_size_, width_.taps * channels_};
    }
    const std::int64_t first_pixel =
        (task.image * height_.outputs + task.first_row) * width_.outputs;
    const Destination<float> to = destination_.at(first_pixel, group * outputs_);
    Strip<float> strip{.segments = segments.data(),
                       .segment_count = static_cast<int>(height_.taps),
                       .panels = weights_ + group * Panels<float>::size(depth, outputs_),
                       .panel_depth = depth,
                       .columns = outputs_};

    const auto multiply_strip = routines<float>().multiply_strip;
    const float* const plane = task.planes + own_group * plane_size_;
    const Dimensions<1> pixels = dimensions_of<1>(
        {{task.rows, {height_.stride * row_size_}}, {width_.outputs, {width_.stride * channels_}}});
    Cursor<1> pixel(pixels, 0);
    const Split strips = Split::at_most(pixels.count, kStripRows);
    for (std::int64_t s = 0; s < strips.parts(); ++s) {
      strip.row_count = static_cast<int>(strips.size(s));
      for (int i = 0; i < strip.row_count; ++i, pixel.advance()) {
        strip.rows[i] = plane + pixel[0];
      }
      strip.destination = to.at(strips.begin(s), 0);
      strip.continues_below = s + 1 < strips.parts();
      multiply_strip(strip);
    }
  }

  Image<float> image_;
  Slide height_, width_;
  std::int64_t channels_, outputs_;  // Of a group.
  std::int64_t row_size_;            // Of a plane.
  Split groups_, bands_;
  std::int64_t plane_size_;
  Scratch<float> scratch_;
  const float* weights_;
  Destination<float> destination_;
  void* workspace_;
};

}  // namespace

const Kernel* grouped_kernel(const tenon_node& node) {
  const tenon_convolution_params& params = *node.params.convolution;
  const tenon_operand& x = node.inputs[0];
  const std::int64_t channels = x.shape[1] / params.groups;
  const tenon_window& window = params.window;
  const bool has_narrow_groups = params.groups > 1 && channels <= kWidestGroup && channels % 4 == 0;
  const bool has_dense_window = window.size[0] > 1 && window.size[0] <= kTallestWindow &&
                                window.dilation[0] == 1 && window.dilation[1] == 1;
  const bool suits =
      x.dtype == TENON_FLOAT32 && x.rank == 4 && has_narrow_groups && has_dense_window;
  return suits ? &always<GroupedConvolution>(node) : nullptr;
}

}  // namespace tenon::cpu
