#include "backends/cpu/kernels/bfloat_matmul.hpp"

#include <algorithm>

#include "backends/cpu/kernels/pack_16_bits.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"
#include "backends/cpu/vector/bfloat.hpp"

namespace tenon::cpu {
namespace {

// A task takes a block of panels, which stays in the second-level cache, times a block of rows.
class BfloatMatmul {
 public:
  explicit BfloatMatmul(const tenon_node& node)
      : rows_(size_from_end(node.outputs[0], -2)),
        whole_{.left = data_of<const std::uint16_t>(node.inputs[kLeft]),
               .left_pitch = stride_from_end(node.inputs[kLeft], -2),
               .panels = data_of<const std::uint16_t>(node.inputs[kRight]),
               .depth = size_from_end(node.inputs[kLeft], -1),
               .columns = size_from_end(node.outputs[0], -1),
               .y = float_rows_of(node.outputs[0]),
               .bias = float_rows_of(node.inputs[kBias]),
               .addend = float_rows_of(node.inputs[kAddend]),
               .epilogue = node.params.matmul->epilogue},
        batch_(batch_of(node)) {}

  void run() const {
    const std::int64_t panel_bytes = whole_.depth * kBfloatSide * sizeof *whole_.panels;
    const std::int64_t widest = std::max<std::int64_t>(kBlockBytes / panel_bytes, 1) * kBfloatSide;
    const Split rows = Split::at_most(rows_, kBlockRows, kBfloatSide);
    const std::int64_t row_blocks = batch_.count * rows.parts();
    const std::int64_t wanted = ceil_div(kBlocksPerThread * thread_count(), row_blocks);
    const Split columns(whole_.columns, std::max(wanted, ceil_div(whole_.columns, widest)),
                        kBfloatSide);
    parallel_for(row_blocks * columns.parts(), INT_MAX, [&](std::int64_t task, int) {
      const std::int64_t column = task / row_blocks;
      const std::int64_t block = task % rows.parts();
      const Cursor<kProductOperands> matrix(batch_, task % row_blocks / rows.parts());
      for (std::int64_t row = rows.begin(block); row < rows.end(block); row += kBfloatSide) {
        multiply(matrix, row, columns.begin(column), columns.size(column));
      }
    });
  }

 private:
  static constexpr std::int64_t kBlockBytes = 256 << 10;
  static constexpr std::int64_t kBlockRows = 8 * kBfloatSide;
  static constexpr std::int64_t kBlocksPerThread = 6;

  static FloatRows float_rows_of(const tenon_operand& operand) {
    return {data_of<std::byte>(operand), operand.rank < 2 ? 0 : stride_from_end(operand, -2),
            operand.dtype == TENON_BFLOAT16};
  }

  void multiply(const Cursor<kProductOperands>& matrix, std::int64_t row, std::int64_t column,
                std::int64_t width) const {
    // A strip is always whole, so the last one overlaps the one before.
    const std::int64_t top = std::min(row, rows_ - kBfloatSide);
    BfloatStrip strip = whole_;
    strip.left += matrix[kLeft] + top * strip.left_pitch;
    strip.panels += column * strip.depth;
    strip.columns = width;
    strip.first_row = static_cast<int>(row - top);
    strip.y = strip.y.at(matrix[kResult] + top * strip.y.pitch + column);
    strip.bias = strip.bias.at(column);
    strip.addend = strip.addend.at(matrix[kAddend] + top * strip.addend.pitch + column);
    bfloat_routines()->multiply(strip);
  }

  std::int64_t rows_;
  BfloatStrip whole_;
  Dimensions<kProductOperands> batch_;
};

void want_float_rows(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (operand.dtype != TENON_BFLOAT16) backend::want_dtype(operand, needs, TENON_FLOAT32);
  backend::want_unit_inner_stride(operand, needs);
}

bool accept_bfloat_matmul(const tenon_node& node, tenon_needs& needs) {
  for (const int input : {kLeft, kBias, kAddend}) {
    want_float_rows(node.inputs[input], needs.inputs[input]);
  }
  want_float_rows(node.outputs[0], needs.outputs[0]);
  want_16_bit_panels(node.inputs[kRight], needs.inputs[kRight], Packing::kPairs, kBfloatSide);
  return true;
}

}  // namespace

bool suits_bfloat_matmul(const tenon_node& node) {
  const tenon_operand& left = node.inputs[kLeft];
  return left.dtype == TENON_BFLOAT16 && size_from_end(left, -2) >= kBfloatSide &&
         size_from_end(left, -1) % kBfloatSide == 0 && bfloat_routines() != nullptr;
}

const Family kBfloatMatmul = {accept_bfloat_matmul, always<BfloatMatmul>};

const Kernel& bfloat_pack_kernel(const tenon_node& node) {
  return bfloat_routines()->depth_group == 2 ? always<Pack16Bits<kBfloatSide, 2>>(node)
                                             : always<Pack16Bits<kBfloatSide, 4>>(node);
}

}  // namespace tenon::cpu
