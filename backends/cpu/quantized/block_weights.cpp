#include "backends/cpu/quantized/block_weights.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/block_functions.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// From eight codes in their order to the order of a line: 0 4 1 5 2 6 3 7.
std::uint32_t interleave_nibbles(std::uint32_t word) {
  const auto swap_bits = [&word](std::uint32_t mask, int distance) {
    const std::uint32_t changed = (word ^ word >> distance) & mask;
    word ^= changed | changed << distance;
  };
  swap_bits(0x0000ff00, 8);
  swap_bits(0x00f000f0, 4);
  return word;
}

// Turns [N, blocks, items of T] into [panels, blocks, items, 16].
template <class T>
class PackColumns {
 public:
  explicit PackColumns(const tenon_node& node)
      : source_(data_of<const std::byte>(node.inputs[0])),
        packed_(data_of<T>(node.outputs[0])),
        has_nibbles_(PackedFormat::decode(node.params.pack->format).packing == Packing::kNibbles) {
    const tenon_operand& operand = node.inputs[0];
    const auto element_size = static_cast<std::int64_t>(tenon_dtype_size(operand.dtype));
    columns_ = operand.shape[0];
    blocks_ = operand.shape[1];
    items_ = operand.rank == 2 ? 1 : operand.shape[2] / kQuad;
    column_bytes_ = operand.strides[0] * element_size;
    block_bytes_ = operand.strides[1] * element_size;
  }

  void run() const {
    parallel_ranges(ceil_div(columns_, kLineColumns), blocks_ * items_ * kLineColumns,
                    [this](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t panel = begin; panel < end; ++panel) {
                        pack(panel);
                      }
                    });
  }

 private:
  void pack(std::int64_t panel) const {
    const std::int64_t first = panel * kLineColumns;
    const std::int64_t columns = std::min<std::int64_t>(kLineColumns, columns_ - first);
    T* to = packed_ + first * blocks_ * items_;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      for (std::int64_t item = 0; item < items_; ++item, to += kLineColumns) {
        const std::byte* const from =
            source_ + first * column_bytes_ + block * block_bytes_ + item * sizeof(T);
        T line[kLineColumns] = {};
        for (std::int64_t column = 0; column < columns; ++column) {
          std::memcpy(line + column, from + column * column_bytes_, sizeof(T));
        }
        if (has_nibbles_) std::ranges::transform(line, line, interleave_nibbles);
        std::ranges::copy(line, to);
      }
    }
  }

  const std::byte* source_;
  T* packed_;
  bool has_nibbles_;
  std::int64_t columns_;
  std::int64_t blocks_;
  std::int64_t items_;
  std::int64_t column_bytes_;
  std::int64_t block_bytes_;
};

}  // namespace

const Kernel& block_pack_kernel(const tenon_node& node) {
  const bool has_halves = tenon_dtype_size(node.inputs[0].dtype) == sizeof(std::uint16_t);
  return has_halves ? always<PackColumns<std::uint16_t>>(node)
                    : always<PackColumns<std::uint32_t>>(node);
}

void want_block_weights(const tenon_node& node, tenon_needs& needs) {
  for (const int input : {BlockInput::kCodes, BlockInput::kScales, BlockInput::kZeros}) {
    const tenon_operand& operand = node.inputs[input];
    if (!backend::is_present(operand)) continue;
    const bool has_nibbles = input == BlockInput::kCodes && node.params.block_matmul->bits == 4;
    needs.inputs[input].packed_format =
        PackedFormat{has_nibbles ? Packing::kNibbles : Packing::kColumns}.encode();
    needs.inputs[input].packed_bytes = round_up(operand.shape[0], kLineColumns) *
                                       backend::element_count(operand, 1, operand.rank) *
                                       tenon_dtype_size(operand.dtype);
  }
  for (const int input : {BlockInput::kCodes, BlockInput::kLevels}) {
    backend::want_unit_inner_stride(node.inputs[input], needs.inputs[input]);
  }
}

BlockWeights::Parameters::Parameters(const tenon_operand& operand)
    : data(operand.data),
      dtype(operand.dtype),
      panel_size(backend::is_present(operand) ? operand.shape[1] * kLineColumns : 0) {}

const float* BlockWeights::Parameters::floats(std::int64_t panel, std::int64_t begin,
                                              std::int64_t end, float* scratch) const {
  if (panel_size == 0) return nullptr;
  if (dtype == TENON_FLOAT32) return static_cast<const float*>(data) + panel * panel_size;
  auto* const halves = static_cast<std::uint16_t*>(data) + panel * panel_size;
  for (std::int64_t i = begin; i < end; i += kCacheLine / sizeof *halves) {
    prefetch(halves + i, panel_size * sizeof *halves);
  }
  find_load(dtype, TENON_FLOAT32)({halves + begin, 1, end - begin, 0, 1}, scratch + begin);
  return scratch;
}

BlockWeights::BlockWeights(const tenon_node& node)
    : codes_(data_of<const std::uint32_t>(node.inputs[BlockInput::kCodes])),
      panel_words_(backend::element_count(node.inputs[BlockInput::kCodes], 1, 3) / kQuad *
                   kLineColumns),
      scales_(node.inputs[BlockInput::kScales]),
      zeros_(node.inputs[BlockInput::kZeros]),
      levels_(data_of<const float>(node.inputs[BlockInput::kLevels])),
      bits_(node.params.block_matmul->bits),
      block_size_(node.params.block_matmul->block_size) {}

BlockPanel BlockWeights::panel(std::int64_t index, std::int64_t begin, std::int64_t end,
                               float* scratch) const {
  const std::int64_t first = begin / block_size_ * kLineColumns;
  const std::int64_t last = ceil_div(end, block_size_) * kLineColumns;
  return {codes_ + index * panel_words_,
          scales_.floats(index, first, last, scratch),
          zeros_.floats(index, first, last, scratch + scales_.scratch_size()),
          levels_,
          bits_,
          block_size_};
}

}  // namespace tenon::cpu
