// Chooses the kernels for a copy: a generated one and, until that is compiled, the strided copy or
// the transpose. Also sets up appends.
#include "backends/cuda_plugin/kernels/copy.hpp"

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/generated/launch.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// Narrower matrices would leave most of a tile empty.
constexpr int kLeastTransposedSize = 8;

Dimensions<2> dimensions_to_copy(const tenon_operand& x, const tenon_operand& y) {
  return in_memory_order(merge_dimensions({&x, &y}, 0, x.rank), 1);
}

// The dimension other than the last along which x is contiguous, if that makes a transpose; or -1.
int transposed_dimension(const Dimensions<2>& dimensions) {
  const int last = dimensions.rank - 1;
  if (std::abs(dimensions.strides[0][last]) <= 1) return -1;
  for (int d = 0; d < last; ++d) {
    if (std::abs(dimensions.strides[0][d]) == 1 &&
        std::min(dimensions.shape[d], dimensions.shape[last]) >= kLeastTransposedSize) {
      return d;
    }
  }
  return -1;
}

void add_transpose(const tenon_operand& x, const tenon_operand& y, Dimensions<2> dimensions,
                   int row, CommandList& commands) {
  const int column = dimensions.rank - 1;
  TransposeParams params{x.data,
                         y.data,
                         dimensions.shape[row],
                         dimensions.shape[column],
                         dimensions.strides[0][row],
                         dimensions.strides[0][column],
                         dimensions.strides[1][row],
                         dimensions.strides[1][column]};
  params.row_tiles = FastDivmod<std::int64_t>(divide_up(params.rows, kTransposeTile));
  params.column_tiles = FastDivmod<std::int64_t>(divide_up(params.columns, kTransposeTile));
  dimensions.count /= params.rows * params.columns;
  dimensions.shape[row] = 1;
  dimensions.rank -= 1;
  params.matrices = Indexer(dimensions);
  const std::int64_t tiles = dimensions.count * params.row_tiles.value * params.column_tiles.value;
  commands.add({transpose_kernel(size_of(x.dtype)), tiles, transpose_threads(size_of(x.dtype))},
               params);
}

void add_precompiled_copy(const tenon_operand& x, const tenon_operand& y, Dimensions<2> dimensions,
                          CommandList& commands) {
  if (const int row = transposed_dimension(dimensions); row >= 0) {
    return add_transpose(x, y, dimensions, row, commands);
  }
  const int word_bytes = widen_words(dimensions, elements_of(x), elements_of(y));
  const std::int64_t blocks = divide_up(dimensions.count, kBlockSize * kCopyWordsPerThread);
  commands.add({copy_kernel(word_bytes), blocks, kBlockSize},
               CopyParams{x.data, y.data, Indexer(dimensions)});
}

// As integers, the elements keep every bit, and all types of one size share their kernels.
Elements as_unsigned(const tenon_operand& operand) {
  switch (size_of(operand.dtype)) {
    case sizeof(std::uint8_t): return {operand.data, TENON_UINT8};
    case sizeof(std::uint16_t): return {operand.data, TENON_UINT16};
    case sizeof(std::uint32_t): return {operand.data, TENON_UINT32};
    default: return {operand.data, TENON_UINT64};
  }
}

ProgramLayout as_program_layout(const Dimensions<2>& dimensions) {
  ProgramLayout layout{dimensions.rank, dimensions.count};
  std::ranges::copy(dimensions.shape, layout.shape);
  std::ranges::copy(dimensions.strides[0], layout.strides[0]);
  std::ranges::copy(dimensions.strides[1], layout.strides[1]);
  return layout;
}

}  // namespace

void add_copy(const tenon_operand& x, const tenon_operand& y, CommandList& commands) {
  const Dimensions<2> dimensions = dimensions_to_copy(x, y);
  const auto add_precompiled = [&] { add_precompiled_copy(x, y, dimensions, commands); };
  const ProgramLayout layout = as_program_layout(dimensions);
  if (reach_of(layout) > kLongestReach) return add_precompiled();
  const BoundProgram program = bind_conversion(as_unsigned(x), as_unsigned(y));
  plan_map(program, layout, commands.reverses_row_order()).add_to(commands, add_precompiled);
}

void emit_copy(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  add_copy(node.inputs[0], node.outputs[0], commands);
}

void emit_append(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const int axis = node.params.append->axis;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  Dimensions<2> dimensions = dimensions_to_copy(x, y);

  // Wide words must stay aligned at any start.
  const std::int64_t axis_bytes = stride_of(y, axis) * size_of(y.dtype);
  Dimensions<2> wide = dimensions;
  int word_bytes = widen_words(wide, elements_of(x), elements_of(y));
  if (axis_bytes % word_bytes == 0) {
    dimensions = wide;
  } else {
    word_bytes = size_of(y.dtype);
  }
  commands.allow_faults();
  commands.add({append_kernel(word_bytes), divide_up(dimensions.count, kBlockSize), kBlockSize},
               AppendParams{{x.data, y.data, Indexer(dimensions)},
                            static_cast<const std::int64_t*>(node.inputs[1].data),
                            x.shape[axis],
                            y.shape[axis],
                            axis_bytes / word_bytes,
                            lasting_label(node)});
}

}  // namespace tenon::cuda
