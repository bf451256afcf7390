#include "backends/cpu/quantized/activations.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

Image<void> input_image(const tenon_node& node) {
  if (node.kind == TENON_NODE_QUANTIZED_MATMUL) return Image<void>(node.inputs[IntegerInput::kA]);
  return {node, node.params.quantized_convolution->window};
}

// The type of the integers that `a` is, or becomes.
tenon_dtype integer_type(const tenon_node& node) {
  const tenon_operand& a = node.inputs[IntegerInput::kA];
  return a.dtype == TENON_FLOAT32 ? node.inputs[IntegerInput::kAZero].dtype : a.dtype;
}

template <class T>
void raise_to(std::atomic<T>& largest, T value) {
  T seen = largest.load(std::memory_order_relaxed);
  while (seen < value && !largest.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

}  // namespace

Activations::Activations(const tenon_node& node, std::int64_t groups, std::int64_t unit,
                         void* workspace)
    : input_(input_image(node)),
      is_float_(node.inputs[IntegerInput::kA].dtype == TENON_FLOAT32),
      is_dynamic_(is_float_ && !backend::is_present(node.inputs[IntegerInput::kAScale])),
      given_(node.inputs[IntegerInput::kAScale], node.inputs[IntegerInput::kAZero],
             integer_type(node)),
      groups_(groups),
      group_pitch_(round_up(input_.channels / groups, unit)),
      is_staged_(node.inputs[IntegerInput::kA].dtype != TENON_UINT8 ||
                 groups * group_pitch_ != input_.channels ||
                 std::ranges::any_of(input_.slides, &Slide::leaves_input)),
      workspace_(static_cast<std::uint8_t*>(workspace)),
      image_(input_) {
  if (is_staged_) {
    image_.data = workspace;
    image_.pitch = groups * group_pitch_;
    for (Slide& slide : image_.slides) {
      slide.inputs = slide.span();
    }
  }
  const auto pixels = [this](int d) -> Axis<1> {
    return {image_.slides[d].outputs, {image_.slides[d].stride * image_.stride(d)}};
  };
  windows_ = merged(dimensions_of<1>(
      {{image_.batch, {image_.batch_stride()}}, pixels(kDepth), pixels(kHeight), pixels(kWidth)}));
}

std::uint64_t Activations::workspace_bytes() const {
  return is_staged_ ? image_.batch * image_.batch_stride() : 0;
}

Quantization Activations::prepare() const {
  const Quantization how = is_dynamic_ ? search_range() : given_.read();
  if (!is_staged_) return how;
  const std::int64_t width = image_.slides[kWidth].inputs;
  parallel_ranges(image_.batch * image_.batch_stride() / image_.pitch,
                  is_float_ ? 2 * image_.pitch : ceil_div(image_.pitch, kQuad),
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t row = begin / width; row * width < end; ++row) {
                      stage(row, std::max<std::int64_t>(begin - row * width, 0),
                            std::min(end - row * width, width), how);
                    }
                  });
  return how;
}

void Activations::find_windows(std::int64_t first, int count, std::int64_t channel,
                               const std::uint8_t** starts) const {
  const std::uint8_t* const corner = static_cast<const std::uint8_t*>(image_.data) + channel;
  const std::int64_t step = inner_stride(windows_, 0);
  for_each_run(windows_, first, first + count, [&](const Offsets<1>& at, std::int64_t length) {
    for (std::int64_t i = 0; i < length; ++i) {
      *starts++ = corner + at[0] + i * step;
    }
  });
}

void Activations::list_offsets(std::int64_t quads, std::int64_t* offsets) const {
  const auto along = [this](int d) -> Axis<1> {
    return {image_.slides[d].taps, {image_.slides[d].dilation * image_.stride(d)}};
  };
  const Dimensions<1> taps = dimensions_of<1>({along(kDepth), along(kHeight), along(kWidth)});
  for_each_position(taps, 0, taps.count, [&](const Offsets<1> tap) {
    for (std::int64_t quad = 0; quad < quads; ++quad) {
      *offsets++ = tap[0] + quad * kQuad;
    }
  });
}

Quantization Activations::search_range() const {
  const auto widen_range = quantized_routines().widen_range;
  const auto* const x = static_cast<const float*>(input_.data);
  const auto& [depth, height, width] = input_.slides;
  std::atomic<std::int32_t> highest = RangeBits().highest;
  std::atomic<std::uint32_t> lowest = RangeBits().lowest;
  parallel_ranges(input_.batch * depth.inputs * height.inputs * width.inputs, input_.channels,
                  [&](std::int64_t begin, std::int64_t end) {
                    const std::int64_t run = input_.pitch == input_.channels ? end - begin : 1;
                    RangeBits range;
                    for (std::int64_t pixel = begin; pixel < end; pixel += run) {
                      range = widen_range(range, x + pixel * input_.pitch, run * input_.channels);
                    }
                    raise_to(highest, range.highest);
                    raise_to(lowest, range.lowest);
                  });

  const auto high = std::bit_cast<float>(highest.load());
  const auto low = std::bit_cast<float>(lowest.load());
  if (!std::isfinite(high) || !std::isfinite(low)) {
    return {std::numeric_limits<float>::quiet_NaN(), 0};
  }
  const float scale = high == low ? 1 : (high - low) / UINT8_MAX;
  // fmax drops the NaN that comes of a scale that has underflowed.
  const float zero = std::min<float>(std::fmax(std::nearbyint(-low / scale), 0.0F), UINT8_MAX);
  return {scale, static_cast<std::int32_t>(zero)};
}

// The pixels [begin, end) of one row of the staged image.
void Activations::stage(std::int64_t row, std::int64_t begin, std::int64_t end,
                        Quantization how) const {
  const auto& [depth, height, width] = input_.slides;
  std::uint8_t* const to = workspace_ + row * image_.stride(kHeight);
  const auto pad = [&](std::int64_t first, std::int64_t last) {
    std::fill(to + first * image_.pitch, to + last * image_.pitch,
              static_cast<std::uint8_t>(how.zero));
  };
  const std::int64_t plane = row / height.span();
  const std::int64_t d = plane % depth.span() - depth.pad_before;
  const std::int64_t h = row % height.span() - height.pad_before;
  const std::int64_t first = std::max(begin, width.pad_before);
  const std::int64_t last = std::min(end, width.pad_before + width.inputs);
  if (d < 0 || d >= depth.inputs || h < 0 || h >= height.inputs || first >= last) {
    return pad(begin, end);
  }
  pad(begin, image_.pitch == input_.channels ? first : last);
  pad(last, end);
  convert(plane / depth.span() * input_.batch_stride() + d * input_.stride(kDepth) +
              h * input_.stride(kHeight) + (first - width.pad_before) * input_.pitch,
          to + first * image_.pitch, last - first, how);
}

// Neighbouring pixels, from the element `from` of the input on.
void Activations::convert(std::int64_t from, std::uint8_t* to, std::int64_t pixels,
                          Quantization how) const {
  const bool has_gaps = image_.pitch != input_.channels;
  const std::int64_t pieces = has_gaps ? groups_ : 1;
  std::int64_t length = input_.channels / pieces;
  if (!has_gaps && input_.pitch == input_.channels) length *= std::exchange(pixels, 1);
  const std::uint8_t flip = given_.flip();
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    const std::int64_t start = from + piece * length;
    std::uint8_t* const target = to + piece * group_pitch_;
    if (is_float_) {
      quantized_routines().quantize({static_cast<const float*>(input_.data) + start, input_.pitch,
                                     target, image_.pitch, pixels, length, how.scale, how.zero, 0});
      continue;
    }
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      const auto* x = static_cast<const std::uint8_t*>(input_.data) + start + pixel * input_.pitch;
      std::transform(x, x + length, target + pixel * image_.pitch,
                     [flip](std::uint8_t byte) { return byte ^ flip; });
    }
  }
}

}  // namespace tenon::cpu
