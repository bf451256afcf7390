#include "backends/cpu/kernels/pack.hpp"

#include <climits>
#include <type_traits>

#include "backends/cpu/half/matmul.hpp"
#include "backends/cpu/kernels/bfloat_matmul.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/kernels/subnormals.hpp"
#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// Any weight, seen as one matrix of channels by outputs for each group and each tap of a window.
template <class T>
class Pack {
 public:
  Pack(const tenon_operand& weight, PackedFormat format, void* packed)
      : format_(format), packed_(static_cast<T*>(packed)) {
    const bool is_matrix = format.packing == Packing::kMatrix;
    const int channel = is_matrix ? weight.rank - 2 : 1;
    const int output = is_matrix ? weight.rank - 1 : 0;
    weight_ = {data_of<const T>(weight), weight.strides[channel], weight.strides[output]};
    channels_ = weight.shape[channel];
    outputs_ = weight.shape[output] / format.groups;
    taps_ = backend::merge_dimensions({&weight}, is_matrix ? weight.rank : 2, weight.rank);
  }

  explicit Pack(const tenon_node& node)
      : Pack(node.inputs[0], PackedFormat::decode(node.params.pack->format), node.outputs->data) {}

  std::uint64_t bytes() const {
    if (format_.packing == Packing::kDepthwise) return taps_.count * outputs_ * sizeof(T);
    if (const int tile = winograd_tile(format_.packing); tile != 0) {
      return WinogradWeights(tile, channels_, outputs_).size * sizeof(T);
    }
    return format_.groups * taps_.count * Panels<T>::size(channels_, outputs_) * sizeof(T);
  }

  void run() const {
    if (format_.packing == Packing::kDepthwise) return pack_taps();
    if constexpr (std::is_same_v<T, float>) {
      if (const int tile = winograd_tile(format_.packing); tile != 0) {
        return pack_for_winograd(tile);
      }
    }
    pack_panels(packed_);
  }

 private:
  // A task takes as many panels as make the rows of a matrix worth streaming.
  static constexpr std::int64_t kRunBytes = 1024;

  void flush(T* begin, T* end) const {
    if constexpr (std::is_same_v<T, float>) {
      if (format_.flushes_subnormals) flush_subnormals({begin, end});
    }
  }

  void pack_for_winograd(int tile) const {
    pack_panels(packed_ + WinogradWeights(tile, channels_, outputs_).filters);
    pack_winograd(tile, weight_, taps_, channels_, outputs_, packed_);
    const std::int64_t size = Panels<T>::size(channels_, outputs_);
    parallel_for(winograd_planes(tile), INT_MAX, [&](std::int64_t plane, int) {
      flush(packed_ + plane * size, packed_ + (plane + 1) * size);
    });
  }

  void pack_taps() const {
    Matrix<T> row{packed_, outputs_, 1};
    for_each_position(taps_, 0, taps_.count, [&](const Offsets<1>& tap) {
      copy_elements<T>({weight_.data + tap[0], 0, weight_.column_stride}, row, 1, outputs_);
      row = row.from(1, 0);
    });
    flush(packed_, row.data);
  }

  void pack_panels(T* packed) const {
    const std::int64_t depth = taps_.count * channels_;
    const std::int64_t panel_width = routines<T>().panel_width;
    const Split runs =
        Split::at_most(ceil_div(outputs_, panel_width), kRunBytes / (panel_width * sizeof(T)));
    const auto fill = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t group = task / runs.parts();
        const std::int64_t run = task % runs.parts();
        const Panels<T> panels(packed + group * Panels<T>::size(depth, outputs_), depth, outputs_);
        std::int64_t row = 0;
        for_each_position(taps_, 0, taps_.count, [&](const Offsets<1>& tap) {
          Matrix<const T> source = weight_.from(0, group * outputs_);
          source.data += tap[0];
          panels.fill(runs.begin(run), runs.end(run), row, channels_, source);
          row += channels_;
        });
        flush(panels[runs.begin(run)].row(0), panels[runs.end(run) - 1].row(depth));
      }
    };
    parallel_ranges(format_.groups * runs.parts(), depth * runs.size(0) * panel_width, fill);
  }

  PackedFormat format_;
  T* packed_;
  Matrix<const T> weight_;
  std::int64_t channels_;
  std::int64_t outputs_;  // Of one group.
  Dimensions<1> taps_;
};

const Kernel& choose_pack(const tenon_node& node) {
  const Packing packing = PackedFormat::decode(node.params.pack->format).packing;
  if constexpr (kHasHalfMatmul) {
    if (packing == Packing::kHalfPanels) return half_pack_kernel(node);
  }
  switch (packing) {
    case Packing::kPairs: return bfloat_pack_kernel(node);
    case Packing::kIntegerPanels:
    case Packing::kIntegerTaps: return integer_pack_kernel(node);
    case Packing::kColumns:
    case Packing::kNibbles: return block_pack_kernel(node);
    default: return by_float_type<Pack>(node);
  }
}

}  // namespace

void want_packed(const tenon_operand& operand, tenon_operand_needs& needs, PackedFormat format) {
  format.flushes_subnormals = backend::is_constant(operand);
  needs.packed_format = format.encode();
  needs.packed_bytes = operand.dtype == TENON_FLOAT64
                           ? Pack<double>(operand, format, nullptr).bytes()
                           : Pack<float>(operand, format, nullptr).bytes();
}

const Family kPack = {[](const tenon_node&, tenon_needs&) { return true; }, choose_pack};

}  // namespace tenon::cpu
