// Matrix products: blocked for floats, unless they are narrow or one factor is a vector, and plain
// for integers.
#include <algorithm>
#include <utility>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/half/matmul.hpp"
#include "backends/cpu/kernels/bfloat_matmul.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
Matrix<T> matrix_of(const tenon_operand& operand) {
  return {data_of<T>(operand), stride_from_end(operand, -2), stride_from_end(operand, -1)};
}

// A node's operands, each as its first matrix. An absent one has null data and zero strides.
template <class T>
struct Operands {
  explicit Operands(const tenon_node& node)
      : rows(size_from_end(node.outputs[0], -2)),
        depth(size_from_end(node.inputs[kLeft], -1)),
        columns(size_from_end(node.outputs[0], -1)),
        left(matrix_of<const T>(node.inputs[kLeft])),
        right(matrix_of<const T>(node.inputs[kRight])),
        bias{data_of<const T>(node.inputs[kBias]), 0, stride_from_end(node.inputs[kBias], -1)},
        addend(matrix_of<const T>(node.inputs[kAddend])),
        result(matrix_of<T>(node.outputs[0])),
        epilogue(node.params.matmul->epilogue),
        batch(batch_of(node)) {}

  Destination<T> destination() const {
    return {result.data, result.row_stride, bias.data, addend.data, addend.row_stride, epilogue};
  }

  // The transposed product, right^T * left^T, which has the same sums.
  void transpose() {
    std::swap(rows, columns);
    right = std::exchange(left, right.transposed()).transposed();
    std::swap(batch.strides[kLeft], batch.strides[kRight]);
    bias = bias.transposed();
    addend = addend.transposed();
    result = result.transposed();
  }

  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  Matrix<const T> left;
  Matrix<const T> right;
  Matrix<const T> bias;
  Matrix<const T> addend;
  Matrix<T> result;
  tenon_epilogue epilogue;
  Dimensions<kProductOperands> batch;
};

// Whether the right factor is a weight: one constant matrix for the whole batch.
bool is_worth_packing(const tenon_operand& right) {
  const std::int64_t* strides = right.strides;
  const bool unbatched =
      std::equal(right.shape, right.shape + right.rank - 2, strides,
                 [](auto size, auto stride) { return size == 1 || stride == 0; });
  return right.packed_format != 0 ||
         (backend::is_constant(right) && unbatched && size_from_end(right, -1) > 1);
}

bool has_vector_factor(const tenon_node& node) {
  return !is_worth_packing(node.inputs[kRight]) &&
         (size_from_end(node.outputs[0], -2) == 1 || size_from_end(node.outputs[0], -1) == 1);
}

template <class T>
class BlockedMatmul {
 public:
  explicit BlockedMatmul(const tenon_node& node) : workspace_(node.workspace) {
    const Operands<T> given(node);
    product_ = {.left = given.left.data,
                .rows = dimensions_of<1>({{given.rows, {given.left.row_stride}}}),
                .depth = dimensions_of<1>({{given.depth, {1}}}),
                .right = given.right,
                .packed = is_worth_packing(node.inputs[kRight]),
                .columns = given.columns,
                .destination = given.destination(),
                .batch = given.batch};
  }

  std::uint64_t workspace_bytes() const { return product_.workspace_bytes(); }
  void run() const { product_.run(workspace_); }

 private:
  Product<T> product_;
  void* workspace_;
};

// Whether dot products beat the GEMM micro-kernel, which pads the columns to whole vectors. The
// number of rows is ignored, so that a weight has one layout for every batch size.
template <class T>
bool suits_dots(std::int64_t depth, std::int64_t columns) {
  constexpr double kDotSlowness = 1.25;  // The time of a multiplication, where a full tile's is 1.
  // The horizontal sum that ends a dot product costs as much as this much more depth.
  constexpr std::int64_t kLaneSumDepth = 384 / sizeof(T);
  const Routines<T>& vector = routines<T>();
  if (vector.multiply_dots == nullptr) return false;
  std::int64_t tile_columns = round_up(columns, vector.lanes);
  // A partial tile is bound by its loads, which costs about as much as one more vector of columns.
  if (tile_columns % vector.panel_width != 0) tile_columns += vector.lanes;
  return kDotSlowness * columns * (depth + kLaneSumDepth) <
         static_cast<double>(tile_columns) * depth;
}

bool is_narrow(const tenon_node& node) {
  const auto suits =
      node.inputs[kLeft].dtype == TENON_FLOAT64 ? suits_dots<double> : suits_dots<float>;
  return suits(size_from_end(node.inputs[kLeft], -1), size_from_end(node.outputs[0], -1));
}

// Dot products of the left factor's rows with the right one's columns, which have unit stride.
template <class T>
class NarrowMatmul {
 public:
  explicit NarrowMatmul(const tenon_node& node) : given_(node) {}

  void run() const {
    const std::int64_t for_every_thread = ceil_div(thread_count(), given_.batch.count);
    const Split blocks(given_.rows, std::max(ceil_div(given_.rows, kBlockRows), for_every_thread),
                       kStripRows);
    const std::int64_t cost = blocks.size(0) * given_.depth * given_.columns / routines<T>().lanes;
    parallel_ranges(given_.batch.count * blocks.parts(), cost,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t task = begin; task < end; ++task) {
                        const std::int64_t block = task % blocks.parts();
                        run_block({given_.batch, task / blocks.parts()}, blocks.begin(block),
                                  blocks.end(block));
                      }
                    });
  }

 private:
  static constexpr std::int64_t kBlockRows = 4 * kStripRows;
  // A strip of this depth stays in the first-level cache while the columns pass over it.
  static constexpr std::int64_t kBlockDepth = 4096 / sizeof(T);

  void run_block(const Cursor<kProductOperands>& at, std::int64_t begin, std::int64_t end) const {
    const Routines<T>& vector = routines<T>();
    const Split depths = Split::at_most(given_.depth, kBlockDepth, vector.lanes);
    for (std::int64_t part = 0; part < depths.parts(); ++part) {
      const Destination<T> to =
          destination_for(given_.destination(), at.offsets(), part, depths.parts());
      for (std::int64_t row = begin; row < end; row += vector.dot_strip_rows) {
        vector.multiply_dots({.left = given_.left.at(row, depths.begin(part)) + at[kLeft],
                              .left_pitch = given_.left.row_stride,
                              .row_count = static_cast<int>(
                                  std::min<std::int64_t>(vector.dot_strip_rows, end - row)),
                              .right = given_.right.at(depths.begin(part), 0) + at[kRight],
                              .right_pitch = given_.right.column_stride,
                              .columns = given_.columns,
                              .depth = depths.size(part),
                              .destination = to.at(row, 0)});
      }
    }
  }

  Operands<T> given_;
};

// GEMV: computes pieces of one row of the result at a time, reading the right factor where it lies.
template <class T>
class RowMatmul {
 public:
  explicit RowMatmul(const tenon_node& node) : given_(node) {
    if (given_.columns == 1 && given_.rows > 1) given_.transpose();
  }

  void run() const {
    const std::int64_t rows = given_.batch.count * given_.rows;
    // The threads that share a row get equally many of its pieces.
    const std::int64_t sharers = ceil_div(std::min(thread_count(), most_threads()), rows);
    const std::int64_t wanted = round_up(ceil_div(given_.columns, kPiece), sharers);
    const Split pieces(given_.columns, wanted, kNarrowestPiece);
    const auto run_pieces = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t piece = task % pieces.parts();
        run_piece(task / pieces.parts(), pieces.begin(piece), pieces.size(piece));
      }
    };
    parallel_ranges(rows * pieces.parts(), given_.depth * pieces.size(0), run_pieces);
  }

 private:
  static constexpr std::int64_t kPiece = 2048;
  static constexpr std::int64_t kNarrowestPiece = 16;

  int most_threads() const {
    return std::clamp<std::int64_t>(given_.depth * given_.columns / kTaskCost, 1, INT_MAX);
  }

  void run_piece(std::int64_t batch_row, std::int64_t column, std::int64_t count) const {
    const Cursor<kProductOperands> at(given_.batch, batch_row / given_.rows);
    const std::int64_t row = batch_row % given_.rows;
    T sums[kPiece];
    multiply(given_.left.at(row, 0) + at[kLeft], given_.right.at(0, column) + at[kRight], count,
             sums);
    if constexpr (std::is_floating_point_v<T>) {
      if (given_.bias.data != nullptr) add_row(given_.bias.from(row, column), 0, count, sums);
      if (given_.addend.data != nullptr) {
        add_row(given_.addend.from(row, column), at[kAddend], count, sums);
      }
      if (given_.epilogue.activation != TENON_ACTIVATION_NONE) {
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] = backend::activate(sums[i], given_.epilogue);
        }
      }
    }
    const Matrix<T> result = given_.result.from(row, column);
    for (std::int64_t i = 0; i < count; ++i) {
      result.at(0, i)[at[kResult]] = sums[i];
    }
  }

  static void add_row(Matrix<const T> terms, std::int64_t offset, std::int64_t count, T* sums) {
    for (std::int64_t i = 0; i < count; ++i) {
      sums[i] += terms.at(0, i)[offset];
    }
  }

  void multiply(const T* vector, const T* matrix, std::int64_t count, T* sums) const {
    const auto [unused, row_stride, column_stride] = given_.right;
    if constexpr (std::is_floating_point_v<T>) {
      if (row_stride == 1 || (given_.depth == 1 && column_stride != 1)) {
        routines<T>().dot_rows({vector, matrix, column_stride, given_.depth, count, sums});
      } else {
        routines<T>().blend_rows({vector, matrix, row_stride, given_.depth, count, sums});
      }
    } else {
      std::fill_n(sums, count, 0);
      for (std::int64_t k = 0; k < given_.depth; ++k) {
        const T factor = vector[k * given_.left.column_stride];
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] += factor * matrix[k * row_stride + i * column_stride];
        }
      }
    }
  }

  Operands<T> given_;
};

// The vector must be dense, and the matrix along either of its dimensions.
void want_streamable(const tenon_node& node, tenon_needs& needs) {
  const bool left_is_vector = size_from_end(node.outputs[0], -2) == 1;
  for (const int factor : {kLeft, kRight}) {
    const tenon_operand& operand = node.inputs[factor];
    const int along = operand.rank - (factor == kLeft ? 1 : 2);
    const int across = operand.rank - (factor == kLeft ? 2 : 1);
    const bool is_matrix = left_is_vector == (factor == kRight) && operand.shape[across] > 1;
    if (backend::has_unit_stride(operand, along)) continue;
    if (is_matrix && operand.strides[across] == 1) continue;
    backend::want_row_major(operand, needs.inputs[factor]);
  }
}

// A matrix that the batch repeats is still held only once.
void want_unit_stride_columns(const tenon_operand& right, tenon_operand_needs& needs) {
  if (backend::has_unit_stride(right, right.rank - 2) && !is_worth_packing(right)) return;
  // Columns that are an odd number of lines apart are aligned, and fall in different cache sets.
  const std::int64_t line =
      kCacheLine / (right.dtype == TENON_FLOAT64 ? sizeof(double) : sizeof(float));
  const std::int64_t pitch = (ceil_div(size_from_end(right, -2), line) | 1) * line;
  needs.strides[right.rank - 2] = 1;
  needs.strides[right.rank - 1] = pitch;
  std::int64_t stride = pitch * size_from_end(right, -1);
  for (int d = right.rank - 3; d >= 0; --d) {
    if (right.strides[d] != 0) needs.strides[d] = std::exchange(stride, stride * right.shape[d]);
  }
}

// The family that multiplies the node's 16-bit factors as they are, or null.
const Family* family_for_16_bits(const tenon_node& node) {
  if (!is_worth_packing(node.inputs[kRight])) return nullptr;
  if constexpr (kHasHalfMatmul) {
    if (suits_half_matmul(node)) return &kHalfMatmul;
  }
  return suits_bfloat_matmul(node) ? &kBfloatMatmul : nullptr;
}

bool accept_matmul(const tenon_node& node, tenon_needs& needs) {
  if (!backend::is_known_activation(node.params.matmul->epilogue.activation)) return false;
  if (const Family* family = family_for_16_bits(node)) return family->accept(node, needs);
  want_one_number_type(node, needs);
  if (!backend::is_floating(node.inputs[kLeft].dtype)) return true;
  if (has_vector_factor(node)) {
    want_streamable(node, needs);
    return true;
  }
  for (const int input : {kLeft, kBias, kAddend}) {
    backend::want_unit_inner_stride(node.inputs[input], needs.inputs[input]);
  }
  backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
  if (is_narrow(node)) {
    want_unit_stride_columns(node.inputs[kRight], needs.inputs[kRight]);
  } else if (is_worth_packing(node.inputs[kRight])) {
    want_packed(node.inputs[kRight], needs.inputs[kRight], {Packing::kMatrix});
  }
  return true;
}

const Kernel& choose_matmul(const tenon_node& node) {
  if (const Family* family = family_for_16_bits(node)) return family->choose(node);
  // Unsigned arithmetic wraps, and gives the bits of signed arithmetic too.
  if (!backend::is_floating(node.inputs[kLeft].dtype)) {
    return always<RowMatmul<std::uint64_t>>(node);
  }
  if (has_vector_factor(node)) return by_float_type<RowMatmul>(node);
  return is_narrow(node) ? by_float_type<NarrowMatmul>(node) : by_float_type<BlockedMatmul>(node);
}

}  // namespace

const Family kMatmul = {accept_matmul, choose_matmul};

}  // namespace tenon::cpu
