// Pooling in any layout, of floats and of bytes, and the choice between that and the kernel for
// floats with many channels last.
//
// A window is separable. Each line of the output folds its rows of x into one line, and then slides
// along that. Threads take lines.
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/images/lines.hpp"
#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/image.hpp"

namespace tenon::cpu {
namespace {

// Fewer channels than this do not fill a vector.
constexpr std::int64_t kManyChannels = 8;

// The lines of a pool's output, and the rows of x under each.
class PoolLines {
 public:
  explicit PoolLines(const tenon_node& node)
      : slides(slides_of(node, node.params.pool->window)),
        from(node.inputs[0], 1),
        to(node.outputs[0], 1),
        channels(split_channels(from, to)),
        x_strides_{depth_stride(node.inputs[0]), stride_from_end(node.inputs[0], -2)} {
    const tenon_operand& y = node.outputs[0];
    lines = dimensions_of<2>({{y.shape[0], {node.inputs[0].strides[0], y.strides[0]}},
                              {channels.parts()},
                              {slides[kDepth].outputs, {0, depth_stride(y)}},
                              {slides[kHeight].outputs, {0, stride_from_end(y, -2)}}});
  }

  template <class T>
  Line<const T> input(const T* x, const Cursor<2>& at) const {
    return from.line(x + at[0], channels.begin(at.index(kBlock)), channels.size(at.index(kBlock)));
  }

  template <class T>
  Line<T> output(T* y, const Cursor<2>& at) const {
    return to.line(y + at[1], channels.begin(at.index(kBlock)), channels.size(at.index(kBlock)));
  }

  Reach reach(int dimension, const Cursor<2>& at) const {
    return {slides[dimension], at.index(kFirstOfSpace + dimension)};
  }

  // Calls visit(offset, number) for each row of x that is under a line, in order.
  template <class Visit>
  void for_each_row(const Reach& deep, const Reach& down, const Visit& visit) const {
    for (std::int64_t d = 0; d < deep.taps; ++d) {
      const std::int64_t plane = deep.first_input + d * slides[kDepth].dilation;
      for (std::int64_t h = 0; h < down.taps; ++h) {
        const std::int64_t row = down.first_input + h * slides[kHeight].dilation;
        visit(plane * x_strides_[kDepth] + row * x_strides_[kHeight],
              plane * slides[kHeight].inputs + row);
      }
    }
  }

  // Calls visit(reach, first, count) for each run of outputs whose windows are cut alike.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    const Slide& width = slides[kWidth];
    const std::int64_t last_start = width.inputs - 1 - (width.taps - 1) * width.dilation;
    const std::int64_t inside_end =
        std::min(width.outputs, (last_start + width.pad_before) / width.stride + 1);
    for (std::int64_t pixel = 0; pixel < width.outputs;) {
      const Reach across(width, pixel);
      const std::int64_t count = across.taps == width.taps ? inside_end - pixel : 1;
      visit(across, pixel, count);
      pixel += count;
    }
  }

  std::int64_t most_taps(int dimension) const {
    return std::min(slides[dimension].taps, slides[dimension].inputs);
  }
  std::int64_t most_rows() const { return most_taps(kDepth) * most_taps(kHeight); }
  std::int64_t line_cost() const { return most_rows() * from.width * channels.size(0); }

  std::array<Slide, kSpace> slides;
  LineLayout from;
  LineLayout to;
  Split channels;
  Dimensions<2> lines;

 private:
  enum LineCoordinate { kImage, kBlock, kFirstOfSpace };

  static std::int64_t depth_stride(const tenon_operand& image) {
    return image.rank == 2 + kSpace ? image.strides[2] : 0;
  }

  std::array<std::int64_t, 2> x_strides_;
};

template <class T>
class SeparablePool {
 public:
  explicit SeparablePool(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        y_(data_of<T>(node.outputs[0])),
        mode_(node.params.pool->mode),
        shape_(node),
        spacing_(choose_spacing()),
        work_(shape_.lines.count, std::max(shape_.most_rows(), shape_.most_taps(kWidth)),
              (shape_.from.width + shape_.to.width * spacing_) * shape_.channels.size(0),
              node.workspace) {}

  std::uint64_t workspace_bytes() const { return work_.workspace_bytes(); }

  void run() const {
    work_.share_out(shape_.line_cost(),
                    [this](std::int64_t begin, std::int64_t end, Tap<T>* taps, T* values) {
                      for (Cursor<2> at(shape_.lines, begin); begin < end; ++begin, at.advance()) {
                        pool_line(at, taps, values);
                      }
                    });
  }

 private:
  bool averages() const {
    return mode_ == TENON_POOL_AVERAGE || mode_ == TENON_POOL_AVERAGE_PADDED;
  }

  // Where the channels fill no vector, vectors run along the width. They then pool at every pixel,
  // and a short stride's worth of results lies between those that are wanted.
  std::int64_t choose_spacing() const {
    const std::int64_t stride = shape_.slides[kWidth].stride;
    const std::int64_t pixel = shape_.from.is_interleaved ? shape_.from.channels : 1;
    return pixel < kManyChannels && stride <= kManyChannels ? stride : 1;
  }

  FoldRoutine<T, T> routine() const {
    if constexpr (std::is_same_v<T, std::uint8_t>) {
      return image_routines().maximum_uint8;
    } else if constexpr (std::is_same_v<T, std::int8_t>) {
      return image_routines().maximum_int8;
    } else {
      return averages() ? image_routines().of<T>().sum : image_routines().of<T>().maximum;
    }
  }

  T identity() const {
    using Limits = std::numeric_limits<T>;
    if (averages()) return 0;
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }

  double count_of(const Reach& reach) const {
    return mode_ == TENON_POOL_AVERAGE_PADDED ? reach.padded_taps : reach.taps;
  }

  void pool_line(const Cursor<2>& at, Tap<T>* taps, T* values) const {
    const FoldRoutine<T, T> fold_taps = routine();
    const Line<const T> x = shape_.input(x_, at);
    const Reach deep = shape_.reach(kDepth, at);
    const Reach down = shape_.reach(kHeight, at);
    Tap<T>* end = taps;
    shape_.for_each_row(deep, down, [&](std::int64_t offset, std::int64_t) {
      *end++ = {offset, 1};
    });
    const auto rows = Line<T>::dense(values, x.width, x.channels, x.is_interleaved);
    fold_lines<T, T>(fold_taps, x, {taps, end}, identity(), rows);

    const Slide& width = shape_.slides[kWidth];
    const std::int64_t pixel = rows.pixel_stride();
    const auto pooled = Line<T>::dense(values + x.width * x.channels, width.outputs * spacing_,
                                       x.channels, x.is_interleaved);
    shape_.for_each_run([&](const Reach& across, std::int64_t first, std::int64_t count) {
      for (std::int64_t tap = 0; tap < across.taps; ++tap) {
        taps[tap] = {tap * width.dilation * pixel, 1};
      }
      TapFold<T, T> fold{.x = rows.data + across.first_input * pixel,
                         .y = pooled.data + first * spacing_ * pixel,
                         .taps = {taps, taps + across.taps},
                         .start = identity()};
      if (averages()) fold.divisor = count_of(deep) * count_of(down) * count_of(across);
      slide(fold_taps, fold, count, rows, pooled);
    });
    copy_line(pooled.as_const(), shape_.output(y_, at), spacing_);
  }

  // Completes a fold that has the taps of the first of `count` windows, and runs it for all.
  void slide(FoldRoutine<T, T> fold_taps, TapFold<T, T> fold, std::int64_t count,
             const Line<T>& rows, const Line<T>& pooled) const {
    const std::int64_t stride = shape_.slides[kWidth].stride;
    const std::int64_t pixel = rows.pixel_stride();
    const std::int64_t planes = rows.is_interleaved ? 1 : rows.channels;
    if (spacing_ == stride || count == 1) {
      fold.length = ((count - 1) * stride + 1) * pixel;
      fold.runs = planes;
      fold.x_pitch = rows.pitch;
      fold.y_pitch = pooled.pitch;
      return fold_taps(fold);
    }
    fold.length = pixel;
    fold.runs = count;
    fold.x_pitch = stride * pixel;
    fold.y_pitch = pixel;
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      fold_taps(fold);
      fold.x += rows.pitch;
      fold.y += pooled.pitch;
    }
  }

  const T* x_;
  T* y_;
  tenon_pool_mode mode_;
  PoolLines shape_;
  std::int64_t spacing_;
  TapWork<T> work_;
};

// The places of maxima. Each line keeps the best values so far, and takes its taps in order.
template <class T>
class FindMaxima {
 public:
  explicit FindMaxima(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        y_(data_of<std::int64_t>(node.outputs[0])),
        shape_(node),
        work_(shape_.lines.count, 0, shape_.to.width * shape_.channels.size(0), node.workspace) {}

  std::uint64_t workspace_bytes() const { return work_.workspace_bytes(); }

  void run() const {
    work_.share_out(shape_.line_cost() * shape_.most_taps(kWidth),
                    [this](std::int64_t begin, std::int64_t end, Tap<T>* /*taps*/, T* values) {
                      for (Cursor<2> at(shape_.lines, begin); begin < end; ++begin, at.advance()) {
                        search_line(at, values);
                      }
                    });
  }

 private:
  // Neighbouring outputs, and one tap of each.
  struct Candidates {
    const T* x;
    std::int64_t x_step;
    std::int64_t place;
    std::int64_t place_step;
    T* best;
    std::int64_t* y;
    std::int64_t y_step;
    std::int64_t count;
  };

  // Without branches, which random data would mispredict.
  static void compete(Candidates c) {
    for (std::int64_t i = 0; i < c.count; ++i) {
      const T value = c.x[i * c.x_step];
      std::int64_t& place = c.y[i * c.y_step];
      const bool wins = (place < 0) | (!(value <= c.best[i]) & !backend::is_nan(c.best[i]));
      const T values[] = {c.best[i], value};
      c.best[i] = values[wins];
      place += wins * (c.place + i * c.place_step - place);
    }
  }

  void search_line(const Cursor<2>& at, T* values) const {
    const Line<const T> x = shape_.input(x_, at);
    const Line<std::int64_t> y = shape_.output(y_, at);
    const auto best = Line<T>::dense(values, y.width, y.channels, x.is_interleaved);
    std::fill_n(values, y.width * y.channels, T(0));
    for (std::int64_t run = 0; run < y.runs(); ++run) {
      std::fill_n(y.data + run * y.pitch, y.length(), -1);
    }

    const Slide& width = shape_.slides[kWidth];
    const Reach deep = shape_.reach(kDepth, at);
    const Reach down = shape_.reach(kHeight, at);
    shape_.for_each_run([&](const Reach& across, std::int64_t first, std::int64_t count) {
      // Offers one tap to all of the run, along whichever dimension of x is dense.
      const auto offer = [&](const T* tap, std::int64_t place) {
        T* const bests = best.data + first * best.pixel_stride();
        std::int64_t* const places = y.data + first * y.pixel_stride();
        for (std::int64_t i = 0; x.is_interleaved && i < count; ++i) {
          compete({tap + i * width.stride * x.pitch, 1, place + i * width.stride, 0,
                   bests + i * best.pitch, places + i * y.pixel_stride(), y.channel_stride(),
                   x.channels});
        }
        for (std::int64_t i = 0; !x.is_interleaved && i < x.channels; ++i) {
          compete({tap + i * x.pitch, width.stride, place, width.stride, bests + i * best.pitch,
                   places + i * y.channel_stride(), y.pixel_stride(), count});
        }
      };
      shape_.for_each_row(deep, down, [&](std::int64_t offset, std::int64_t row) {
        for (std::int64_t tap = 0; tap < across.taps; ++tap) {
          const std::int64_t column = across.first_input + tap * width.dilation;
          offer(x.data + offset + column * x.pixel_stride(), row * width.inputs + column);
        }
      });
    });
  }

  const T* x_;
  std::int64_t* y_;
  PoolLines shape_;
  TapWork<T> work_;
};

template <template <class> class K>
const Kernel& by_pooled_type(const tenon_node& node) {
  switch (node.inputs[0].dtype) {
    case TENON_UINT8: return always<K<std::uint8_t>>(node);
    case TENON_INT8: return always<K<std::int8_t>>(node);
    default: return by_float_type<K>(node);
  }
}

void want_pooled_image(const tenon_operand& image, tenon_operand_needs& needs) {
  if (backend::is_floating(image.dtype)) needs.dtype = backend::widened(image.dtype);
  want_lines(image, 1, needs);
}

bool accept_pool(const tenon_node& node, tenon_needs& needs) {
  want_pooled_image(node.inputs[0], needs.inputs[0]);
  want_pooled_image(node.outputs[0], needs.outputs[0]);
  return node.params.pool->mode <= TENON_POOL_MAX_BYTES;
}

const Kernel& choose_pool(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  if (node.params.pool->mode == TENON_POOL_ARGMAX) return by_pooled_type<FindMaxima>(node);
  const bool has_channel_vectors = backend::is_floating(x.dtype) && x.shape[1] >= kManyChannels &&
                                   pixel_pitch(x) && pixel_pitch(node.outputs[0]);
  return has_channel_vectors ? pixel_pool_kernel(node) : by_pooled_type<SeparablePool>(node);
}

}  // namespace

const Family kPool = {accept_pool, choose_pool};

}  // namespace tenon::cpu
