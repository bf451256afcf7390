// Resampling of float32, float64 and uint8 images, in any mix of layouts. It is separable, and the
// lines between its two steps stay in the cache.
//
// A line of the output blends a few rows of x, and then resamples their columns. When there are to
// be more rows than x has, the columns come first, and each such line serves several outputs.
// Threads take lines, or spans of them if they are long and need no blending.
#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "backends/common/images.hpp"
#include "backends/cpu/images/lines.hpp"
#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"

namespace tenon::cpu {
namespace {

// From is the type of x, and T that of sums.
template <class From, class T>
class Resample {
 public:
  explicit Resample(const tenon_node& node)
      : x_(data_of<const From>(node.inputs[0])),
        y_(node.outputs[0].data),
        makes_bytes_(node.outputs[0].dtype == TENON_UINT8),
        blends_rows_(backend::is_present(backend::tap_weights(node, 0)) ||
                     !std::is_same_v<From, T>),
        resamples_columns_(backend::is_present(backend::tap_indices(node, 1))),
        from_(node.inputs[0], node.inputs[0].rank - 3),
        to_(node.outputs[0], node.outputs[0].rank - 3),
        x_row_stride_(stride_from_end(node.inputs[0], -2)),
        y_row_stride_(stride_from_end(node.outputs[0], -2)),
        rows_(table_of(node, 0)),
        columns_(table_of(node, 1)),
        images_(backend::merge_dimensions({node.inputs, node.outputs}, 0, node.inputs->rank - 3)),
        channels_(split_channels(from_, to_)),
        spans_(to_.width, splits_lines() ? output_line_size() / kTaskCost : 1),
        lines_(dimensions_of<1>(
            {{images_.count}, {channels_.parts()}, {rows_.outputs}, {spans_.parts()}})),
        work_(lines_.count, rows_.taps + columns_.taps + kept_lines(),
              (blends_rows_ + transposes()) * input_line_size() +
                  (makes_bytes_ + kept_lines()) * output_line_size(),
              node.workspace) {}

  std::uint64_t workspace_bytes() const { return work_.workspace_bytes(); }

  void run() const {
    const std::int64_t cost =
        (input_line_size() * rows_.taps + output_line_size()) / spans_.parts();
    work_.share_out(cost, [this](std::int64_t begin, std::int64_t end, Tap<T>* taps, T* values) {
      const Room room = divide_room(taps, values);
      for (Cursor<1> at(lines_, begin); begin < end; ++begin, at.advance()) {
        resample_line(at, room);
        if (at.index(kRow) + 1 == rows_.outputs) forget_lines(room);
      }
    });
  }

 private:
  enum LineCoordinate { kImage, kChannelBlock, kRow, kSpan };

  // One thread's part of the workspace.
  struct Room {
    Tap<T>* row_taps;
    Tap<T>* column_taps;
    Tap<T>* kept_rows;  // The offset of each says which row of x a kept line was made from.
    T* blended;
    T* transposed;
    T* unrounded;
    T* kept;
  };

  static TapTable<T> table_of(const tenon_node& node, int dimension) {
    const tenon_operand& weights = backend::tap_weights(node, dimension);
    return {data_of<const std::int32_t>(backend::tap_indices(node, dimension)),
            data_of<const T>(weights), backend::is_present(weights) ? weights.shape[0] : 1,
            size_from_end(node.inputs[0], dimension - 2),
            size_from_end(node.outputs[0], dimension - 2)};
  }

  bool transposes() const { return from_.is_interleaved != to_.is_interleaved; }
  std::int64_t input_line_size() const { return from_.width * channels_.size(0); }
  std::int64_t output_line_size() const { return to_.width * channels_.size(0); }

  // None if the rows come first. Picking whole pixels again is as fast as copying a kept line.
  std::int64_t kept_lines() const {
    const bool picks_pixels = !blends_rows_ && from_.is_interleaved && to_.is_interleaved;
    return rows_.outputs > rows_.inputs && resamples_columns_ && !picks_pixels ? rows_.taps : 0;
  }

  bool splits_lines() const {
    return resamples_columns_ && !blends_rows_ && !transposes() && !makes_bytes_ &&
           kept_lines() == 0;
  }

  Room divide_room(Tap<T>* taps, T* values) const {
    Room room{taps, taps + rows_.taps, taps + rows_.taps + columns_.taps, values};
    room.transposed = room.blended + blends_rows_ * input_line_size();
    room.unrounded = room.transposed + transposes() * input_line_size();
    room.kept = room.unrounded + makes_bytes_ * output_line_size();
    forget_lines(room);
    return room;
  }

  void forget_lines(const Room& room) const {
    std::fill_n(room.kept_rows, kept_lines(), Tap<T>{.offset = -1});
  }

  void resample_line(const Cursor<1>& at, const Room& room) const {
    const Cursor<2> image(images_, at.index(kImage));
    const std::int64_t first = channels_.begin(at.index(kChannelBlock));
    const std::int64_t count = channels_.size(at.index(kChannelBlock));
    const std::int64_t row = at.index(kRow);
    const std::int64_t y_offset = image[1] + row * y_row_stride_;
    const Line<const From> x = from_.line(x_ + image[0], first, count);
    const Line<T> y = makes_bytes_
                          ? Line<T>::dense(room.unrounded, to_.width, count, to_.is_interleaved)
                          : to_.line(static_cast<T*>(y_) + y_offset, first, count);
    if (kept_lines() > 0) {
      blend_kept_lines(x, row, y, room);
    } else {
      const std::span<const Tap<T>> rows = rows_.list(row, x_row_stride_, room.row_taps);
      resample_columns(
          blends_rows_ ? blend_rows(x, rows, room) : pick_row(x, rows.front().offset, room), y,
          at.index(kSpan), room);
    }
    if constexpr (std::is_same_v<T, float>) {
      if (makes_bytes_) round(y, to_.line(static_cast<std::uint8_t*>(y_) + y_offset, first, count));
    }
  }

  // An output's rows are neighbours, so no two of them share a slot.
  void blend_kept_lines(const Line<const From>& x, std::int64_t row, const Line<T>& y,
                        const Room& room) const {
    const auto kept = [&](std::int64_t offset) {
      return Line<T>::dense(room.kept + offset, y.width, y.channels, y.is_interleaved);
    };
    const std::span<Tap<T>> taps(room.row_taps, rows_.list(row, 1, room.row_taps).size());
    for (Tap<T>& tap : taps) {
      const std::int64_t source = tap.offset;
      const std::int64_t slot = source % kept_lines();
      tap.offset = slot * output_line_size();
      if (std::exchange(room.kept_rows[slot].offset, source) == source) continue;
      resample_columns(pick_row(x, source * x_row_stride_, room), kept(tap.offset), 0, room);
    }
    fold_lines<T, T>(image_routines().of<T>().sum, kept(0).as_const(), taps, kEmptySum<T>, y);
  }

  Line<const T> blend_rows(const Line<const From>& x, std::span<const Tap<T>> rows,
                           const Room& room) const {
    const auto blended = Line<T>::dense(room.blended, x.width, x.channels, x.is_interleaved);
    fold_lines<From, T>(sum_routine(), x, rows, kEmptySum<T>, blended);
    return blended.as_const();
  }

  Line<const T> pick_row(Line<const From> x, std::int64_t offset, const Room& room) const {
    if constexpr (std::is_same_v<From, T>) {
      x.data += offset;
      return x;
    } else {
      const Tap<T> only{offset, 1};
      return blend_rows(x, {&only, 1}, room);
    }
  }

  void resample_columns(Line<const T> line, const Line<T>& y, std::int64_t span,
                        const Room& room) const {
    if (!resamples_columns_) return copy_line(line, y);
    if (transposes()) {
      const auto transposed =
          Line<T>::dense(room.transposed, line.width, line.channels, y.is_interleaved);
      copy_line(line, transposed);
      line = transposed.as_const();
    }
    image_routines().of<T>().resample_columns(
        {columns_, line, y, spans_.begin(span), spans_.end(span), room.column_taps});
  }

  static FoldRoutine<From, T> sum_routine() {
    if constexpr (std::is_same_v<From, T>) {
      return image_routines().of<T>().sum;
    } else {
      return image_routines().sum_bytes;
    }
  }

  static void round(const Line<float>& dense, const Line<std::uint8_t>& to) {
    const auto round_to_bytes = image_routines().round_to_bytes;
    if (to.is_dense()) return round_to_bytes(dense.data, to.data, to.runs() * to.length());
    for (std::int64_t run = 0; run < to.runs(); ++run) {
      round_to_bytes(dense.data + run * dense.pitch, to.data + run * to.pitch, to.length());
    }
  }

  const From* x_;
  void* y_;
  bool makes_bytes_;
  bool blends_rows_;
  bool resamples_columns_;
  LineLayout from_;
  LineLayout to_;
  std::int64_t x_row_stride_;
  std::int64_t y_row_stride_;
  TapTable<T> rows_;
  TapTable<T> columns_;
  Dimensions<2> images_;
  Split channels_;
  Split spans_;
  Dimensions<1> lines_;  // Only its shape is used.
  TapWork<T> work_;
};

void want_resampled_image(const tenon_operand& image, tenon_operand_needs& needs) {
  if (backend::is_floating(image.dtype)) needs.dtype = backend::widened(image.dtype);
  want_lines(image, image.rank - 3, needs);
}

bool accept_resample(const tenon_node& node, tenon_needs& needs) {
  want_resampled_image(node.inputs[0], needs.inputs[0]);
  want_resampled_image(node.outputs[0], needs.outputs[0]);
  backend::want_dense_tables(node, needs);
  return true;
}

const Kernel& choose_resample(const tenon_node& node) {
  switch (node.inputs[0].dtype) {
    case TENON_UINT8: return always<Resample<std::uint8_t, float>>(node);
    case TENON_FLOAT64: return always<Resample<double, double>>(node);
    default: return always<Resample<float, float>>(node);
  }
}

}  // namespace

const Family kResample = {accept_resample, choose_resample};

}  // namespace tenon::cpu
