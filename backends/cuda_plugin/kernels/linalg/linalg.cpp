// The launches of Cholesky, LU and triangular solves. The core builds the last two from products
// and blocks if they have more than TENON_MATRIX_BLOCK columns.
#include "backends/cuda_plugin/kernels/linalg/linalg.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kElementsLoadedPerThread = 16;
constexpr int kLuStaticSharedBytes = 2048;  // An upper bound, with the alignment of the rest.

MatrixStack stack_of(const tenon_operand& operand) {
  return {operand.data, stride_of(operand, 0), stride_of(operand, 1), stride_of(operand, 2)};
}

// Reverses the order of the rows or of the columns, whichever `stride` belongs to.
void reverse(MatrixStack& stack, std::int64_t& stride, const tenon_operand& operand) {
  const std::int64_t last = operand.shape[1] - 1;
  stack.data = static_cast<char*>(stack.data) + last * stride * size_of(operand.dtype);
  stride = -stride;
}

// Whole warps: enough for the work, and to load a matrix of so many elements.
int thread_count(std::int64_t workers, std::int64_t elements, int most) {
  const std::int64_t wanted = std::max(workers, elements / kElementsLoadedPerThread);
  return static_cast<int>(std::min<std::int64_t>(round_up(wanted, kWarpSize), most));
}

CholeskyParams describe_cholesky(const tenon_node& node) {
  const tenon_operand& a = node.inputs[0];
  const int size = static_cast<int>(a.shape[1]);
  return {.a = stack_of(a),
          .l = stack_of(node.outputs[0]),
          .batch = static_cast<int>(a.shape[0]),
          .size = size,
          .tiles = divide_up(size, kCholeskyTile),
          .counters = static_cast<PaddedCounter*>(node.workspace)};
}

LuParams describe_lu(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& a = node.inputs[0];
  const int rows = static_cast<int>(a.shape[1]);
  const int columns = static_cast<int>(a.shape[2]);
  const int most_pitch = (gpu.shared_bytes - kLuStaticSharedBytes) / (columns * size_of(a.dtype));
  return {.a = stack_of(a),
          .factors = stack_of(node.outputs[0]),
          .origins = static_cast<std::int64_t*>(node.outputs[1].data),
          .rows = rows,
          .columns = columns,
          .shared_rows = std::min(rows, most_pitch - 1),
          .spilled = node.workspace};
}

}  // namespace

bool query_cholesky(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  if (node.inputs[0].shape[0] > INT_MAX) return false;
  const CholeskyParams params = describe_cholesky(node);
  if (params.tiles > 1) needs.workspace_bytes = params.counter_count() * sizeof(PaddedCounter);
  return true;
}

void emit_cholesky(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const CholeskyParams params = describe_cholesky(node);
  if (params.tiles > 1) {
    const std::int64_t blocks = divide_up(params.counter_count(), kBlockSize);
    commands.add({clear_cholesky_counters_kernel(), blocks, kBlockSize}, params);
  }
  const std::int64_t tiles = std::int64_t{params.batch} * params.tiles * params.tiles;
  commands.add({cholesky_kernel(node.inputs[0].dtype), tiles, kBlockSize}, params);
}

bool query_solve_triangular(const GpuInfo& /*gpu*/, const tenon_node& node,
                            tenon_needs& /*needs*/) {
  return node.inputs[0].shape[2] <= TENON_MATRIX_BLOCK;
}

void emit_solve_triangular(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const tenon_operand& a = node.inputs[0];
  const tenon_operand& b = node.inputs[1];
  const int size = static_cast<int>(a.shape[1]);
  const std::int64_t lanes = b.shape[2] * kLanesPerVector;
  const int threads = thread_count(lanes, std::int64_t{size} * size, kBlockSize);
  SolveTriangularParams params{
      .a = stack_of(a),
      .b = stack_of(b),
      .x = stack_of(node.outputs[0]),
      .size = size,
      .has_unit_diagonal = node.params.solve_triangular->unit_diagonal != 0,
      .columns = b.shape[2],
      .blocks_per_matrix = divide_up(lanes, threads)};
  // Back substitution is forward substitution with the unknowns in reverse order.
  if (node.params.solve_triangular->upper != 0) {
    reverse(params.a, params.a.row_stride, a);
    reverse(params.a, params.a.column_stride, a);
    reverse(params.b, params.b.row_stride, b);
    reverse(params.x, params.x.row_stride, b);
  }
  commands.add({solve_triangular_kernel(a.dtype), b.shape[0] * params.blocks_per_matrix, threads,
                size * params.pitch() * size_of(a.dtype)},
               params);
}

bool query_lu(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& a = node.inputs[0];
  if (a.shape[2] > TENON_MATRIX_BLOCK || element_count(a, 1, 3) > INT_MAX) return false;
  backend::want_row_major(node.outputs[1], needs.outputs[1]);
  const LuParams params = describe_lu(gpu, node);
  needs.workspace_bytes =
      a.shape[0] * params.columns * (params.rows - params.shared_rows) * size_of(a.dtype);
  return true;
}

void emit_lu(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& a = node.inputs[0];
  const LuParams params = describe_lu(gpu, node);
  const int threads = thread_count(params.rows, element_count(a, 1, 3), kMostLuThreads);
  commands.add(
      {lu_kernel(a.dtype), a.shape[0], threads, params.columns * params.pitch() * size_of(a.dtype)},
      params);
}

}  // namespace tenon::cuda
