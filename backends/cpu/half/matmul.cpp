// The work is cut into macro-tiles, and given its epilogue, as that of the quantised products is.
#include "backends/cpu/half/matmul.hpp"

#include <climits>
#include <cstdint>

#include "backends/cpu/half/routines.hpp"
#include "backends/cpu/kernels/pack_16_bits.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/quantized/macro_tiles.hpp"
#include "backends/cpu/runtime/memory.hpp"

namespace tenon::cpu {
namespace {

class HalfMatmul {
 public:
  explicit HalfMatmul(const tenon_node& node)
      : batch_(batch_of(node)),
        size_{size_from_end(node.outputs[0], -2), size_from_end(node.inputs[kLeft], -1),
              size_from_end(node.outputs[0], -1), batch_.count},
        left_(data_of<const std::uint16_t>(node.inputs[kLeft])),
        left_pitch_(stride_from_end(node.inputs[kLeft], -2)),
        panels_(data_of<const std::uint16_t>(node.inputs[kRight])),
        destination_{
            data_of<float>(node.outputs[0]),           stride_from_end(node.outputs[0], -2),
            data_of<const float>(node.inputs[kBias]),  data_of<const float>(node.inputs[kAddend]),
            stride_from_end(node.inputs[kAddend], -2), node.params.matmul->epilogue} {}

  void run() const {
    for_each_macro_tile(size_, INT_MAX, [this](const MacroTile& tile, int) { run_tile(tile); });
  }

 private:
  void run_tile(const MacroTile& tile) const {
    const Cursor<kProductOperands> matrix(batch_, tile.group);
    alignas(kCacheLine) float sums[kMacroRows * kMacroColumns];
    multiply_halves({.left = left_ + matrix[kLeft] + tile.first_row * left_pitch_,
                     .left_pitch = left_pitch_,
                     .rows = tile.rows,
                     .depth = size_.depth,
                     .panels = panels_ + tile.first_column * size_.depth,
                     .panel_count = tile.panels(),
                     .sums = sums});
    const Destination<float> to =
        destination_for(destination_, matrix.offsets(), 0, 1).at(tile.first_row, tile.first_column);
    quantized_routines().store_sums(sums, tile.rows, tile.columns, to);
    finish_activation(to, tile);
  }

  Dimensions<kProductOperands> batch_;
  ProductSize size_;  // Its groups are the matrices of the batch.
  const std::uint16_t* left_;
  std::int64_t left_pitch_;
  const std::uint16_t* panels_;
  Destination<float> destination_;
};

bool accept_half_matmul(const tenon_node& node, tenon_needs& needs) {
  backend::want_unit_inner_stride(node.inputs[kLeft], needs.inputs[kLeft]);
  for (const int input : {kBias, kAddend}) {
    backend::want_dtype(node.inputs[input], needs.inputs[input], TENON_FLOAT32);
    backend::want_unit_inner_stride(node.inputs[input], needs.inputs[input]);
  }
  backend::want_dtype(node.outputs[0], needs.outputs[0], TENON_FLOAT32);
  backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
  want_16_bit_panels(node.inputs[kRight], needs.inputs[kRight], Packing::kHalfPanels, kLineColumns);
  return true;
}

}  // namespace

// The last panel is computed whole, which would waste much of a narrower product.
bool suits_half_matmul(const tenon_node& node) {
  return node.inputs[kLeft].dtype == TENON_FLOAT16 &&
         size_from_end(node.outputs[0], -1) >= kMacroColumns && can_multiply_halves();
}

const Family kHalfMatmul = {accept_half_matmul, always<HalfMatmul>};

const Kernel& half_pack_kernel(const tenon_node& node) {
  return always<Pack16Bits<kLineColumns, 1>>(node);
}

}  // namespace tenon::cpu
