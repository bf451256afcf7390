// Weighted gathers of float32 and float64. Threads take positions. Each lists its taps once, and
// then sums them for all channels, in vectors if the channels are last.
#include <array>
#include <cstdint>
#include <span>

#include "backends/common/images.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/images/lines.hpp"
#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"

namespace tenon::cpu {
namespace {

// The channels of a gather, and how taps are combined for them.
template <class T>
class GatheredChannels {
 public:
  explicit GatheredChannels(const tenon_node& node)
      : count_(node.inputs[0].shape[1]),
        x_stride_(node.inputs[0].strides[1]),
        y_stride_(node.outputs[0].strides[1]),
        combiner_(node.params.weighted_gather->combiner),
        sum_vectors_(image_routines().of<T>().sum) {}

  std::int64_t count() const { return count_; }
  bool sums() const { return combiner_ == TENON_COMBINE_SUM; }

  void write(const T* x, std::span<const Tap<T>> taps, T* y) const {
    combine(x, taps, y, y_stride_);
  }

  // Combines further taps with what y holds. `partial` has room for each channel.
  void update(const T* x, std::span<const Tap<T>> taps, T* y, T* partial) const {
    combine(x, taps, partial, 1);
    for (std::int64_t channel = 0; channel < count_; ++channel, y += y_stride_) {
      *y = backend::combine(combiner_, *y, partial[channel]);
    }
  }

 private:
  void combine(const T* x, std::span<const Tap<T>> taps, T* y, std::int64_t y_stride) const {
    constexpr std::int64_t kFewestForVectors = 4;
    if (sums() && x_stride_ == 1 && y_stride == 1 && count_ >= kFewestForVectors) {
      return sum_vectors_({x, y, taps, 0, count_});
    }
    for (std::int64_t channel = 0; channel < count_; ++channel, x += x_stride_) {
      y[channel * y_stride] = sums() ? sum(x, taps) : maximum(x, taps);
    }
  }

  static T sum(const T* x, std::span<const Tap<T>> taps) {
    T total = 0;
    for (const Tap<T>& tap : taps) {
      total += tap.weight * x[tap.offset];
    }
    return total;
  }

  static T maximum(const T* x, std::span<const Tap<T>> taps) {
    const auto term = [x](Tap<T> tap) { return tap.weight == 0 ? 0 : tap.weight * x[tap.offset]; };
    T best = taps.empty() ? 0 : term(taps.front());
    for (const Tap<T>& tap : taps) {
      best = backend::maximum(best, term(tap));
    }
    return best;
  }

  std::int64_t count_;
  std::int64_t x_stride_;
  std::int64_t y_stride_;
  tenon_combiner combiner_;
  FoldRoutine<T, T> sum_vectors_;
};

template <class T>
class WeightedGather {
 public:
  explicit WeightedGather(const tenon_node& node)
      : x_(data_of<const T>(node.inputs[0])),
        y_(data_of<T>(node.outputs[0])),
        channels_(node),
        rank_(node.inputs[0].rank - 2),
        tap_count_(backend::gather_tap_count(node)),
        positions_(backend::gather_positions(node)),
        work_(positions_.count, kListedTaps, channels_.count(), node.workspace) {
    for (int d = 0; d < rank_; ++d) {
      const tenon_operand& indices = backend::tap_indices(node, d);
      const tenon_operand& weights = backend::tap_weights(node, d);
      tables_[d] = {data_of<const std::int32_t>(indices),
                    data_of<const T>(weights),
                    indices.strides[0],
                    weights.strides[0],
                    indices.shape[0],
                    node.inputs[0].shape[2 + d],
                    node.inputs[0].strides[2 + d]};
    }
  }

  std::uint64_t workspace_bytes() const { return work_.workspace_bytes(); }

  void run() const {
    work_.share_out(tap_count_ * channels_.count(),
                    [this](std::int64_t begin, std::int64_t end, Tap<T>* list, T* partial) {
                      for_each_position(positions_, begin, end,
                                        [&](const Position& at) { gather(at, list, partial); });
                    });
  }

 private:
  using Position = Offsets<backend::kGatherOperands>;

  static constexpr std::int64_t kListedTaps = 256;  // At a time.

  struct Table {
    const std::int32_t* indices;
    const T* weights;
    std::int64_t index_stride;  // From tap to tap.
    std::int64_t weight_stride;
    std::int64_t taps;
    std::int64_t size;  // Of x.
    std::int64_t x_stride;
  };

  void gather(const Position& at, Tap<T>* list, T* partial) const {
    const T* const x = x_ + at[backend::kGatherImage];
    T* const y = y_ + at[backend::kGatherResult];
    Tap<T>* end = list;
    bool has_written = false;
    const auto flush = [&] {
      has_written ? channels_.update(x, {list, end}, y, partial)
                  : channels_.write(x, {list, end}, y);
      has_written = true;
      end = list;
    };
    for_each_tap<0>(at, 0, 1, [&](std::int64_t offset, T weight) {
      if (weight == 0 && channels_.sums()) return;
      if (end == list + kListedTaps) flush();
      *end++ = {offset, weight};
    });
    flush();
  }

  // Calls visit(offset, weight) for each combination of the taps from kDimension on that lies
  // inside x. `offset` and `weight` are those of the dimensions before.
  template <int kDimension, class Visit>
  [[gnu::always_inline]] void for_each_tap(const Position& at, std::int64_t offset, T weight,
                                           const Visit& visit) const {
    if constexpr (kDimension == backend::kMostGatherDimensions) {
      visit(offset, weight);
    } else {
      if (kDimension == rank_) return visit(offset, weight);
      const Table& table = tables_[kDimension];
      const std::int32_t* indices = table.indices + at[backend::kGatherTables + 2 * kDimension];
      const T* weights = table.weights + at[backend::kGatherTables + 2 * kDimension + 1];
      for (std::int64_t tap = 0; tap < table.taps; ++tap) {
        const std::int64_t index = indices[tap * table.index_stride];
        if (index < 0 || index >= table.size) continue;
        for_each_tap<kDimension + 1>(at, offset + index * table.x_stride,
                                     weight * weights[tap * table.weight_stride], visit);
      }
    }
  }

  const T* x_;
  T* y_;
  GatheredChannels<T> channels_;
  int rank_;  // Of space.
  std::int64_t tap_count_;
  Dimensions<backend::kGatherOperands> positions_;
  TapWork<T> work_;
  std::array<Table, backend::kMostGatherDimensions> tables_{};
};

bool accept_weighted_gather(const tenon_node& node, tenon_needs& needs) {
  constexpr double kLeastReadsToTranspose = 1;
  needs.inputs[0].dtype = needs.outputs[0].dtype = backend::widened(node.inputs[0].dtype);
  backend::want_channel_vectors(node, needs, kLeastReadsToTranspose);
  return backend::is_known_gather(node);
}

}  // namespace

const Family kWeightedGather = {accept_weighted_gather, by_float_type<WeightedGather>};

}  // namespace tenon::cpu
