// Runs any elementwise program, a block of elements at a time. Threads take runs of blocks.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/common/node_dimensions.hpp"
#include "backends/cpu/kernels/block_program.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

class Interpreter {
 public:
  explicit Interpreter(const tenon_node& node) : program_(node) {
    describe_operands(node);
    choose_blocks();
  }

  void run() const {
    const std::int64_t cost = block_rows_ * block_columns_ * program_.cost();
    parallel_ranges(planes_ * row_blocks_ * column_blocks_, cost,
                    [this](std::int64_t begin, std::int64_t end) { run_blocks(begin, end); });
  }

 private:
  // Dimensions are kept innermost first, with at least two.
  struct Operand {
    std::byte* data;
    std::int64_t element_size;
    std::int64_t strides[TENON_MAX_RANK];
  };

  void describe_operands(const tenon_node& node) {
    const int rank = node.outputs[0].rank;
    rank_ = std::max(rank, 2);
    operand_count_ = node.input_count + node.output_count;
    shape_[1] = 1;
    std::reverse_copy(node.outputs[0].shape, node.outputs[0].shape + rank, shape_);
    for (int i = 0; i < operand_count_; ++i) {
      const tenon_operand& given = backend::operand_at(node, i);
      Operand& operand = operands_[i];
      operand.data = static_cast<std::byte*>(given.data);
      operand.element_size = static_cast<std::int64_t>(tenon_dtype_size(given.dtype));
      operand.strides[1] = 0;
      std::reverse_copy(given.strides, given.strides + rank, operand.strides);
    }
  }

  // A block is a piece of a row, or several whole rows if they are short.
  void choose_blocks() {
    for (int d = 2; d < rank_; ++d) {
      planes_ *= shape_[d];
    }
    block_columns_ = shape_[0];
    block_rows_ = shape_[1];
    const std::int64_t block_size = program_.block_size();
    if (block_columns_ * block_rows_ <= block_size) return;
    block_columns_ = std::min(block_columns_, block_size);
    block_rows_ = block_size / block_columns_;
    column_blocks_ = ceil_div(shape_[0], block_columns_);
    row_blocks_ = ceil_div(shape_[1], block_rows_);
  }

  void run_blocks(std::int64_t begin, std::int64_t end) const {
    // Where the block starts along each dimension.
    std::int64_t index[TENON_MAX_RANK] = {};
    if (begin != 0) {
      index[0] = begin % column_blocks_ * block_columns_;
      index[1] = begin / column_blocks_ % row_blocks_ * block_rows_;
      std::int64_t plane = begin / column_blocks_ / row_blocks_;
      for (int d = 2; d < rank_; plane /= shape_[d++]) {
        index[d] = plane % shape_[d];
      }
    }
    BlockProgram::Frame frame;
    program_.prepare(frame);
    for (; begin < end; ++begin) {
      run_block(index, frame);
      for (int d = 0; d < rank_; index[d++] = 0) {
        index[d] += d == 0 ? block_columns_ : d == 1 ? block_rows_ : 1;
        if (index[d] < shape_[d]) break;
      }
    }
  }

  Patch patch_of(const Operand& operand, const std::int64_t* index) const {
    std::int64_t offset = 0;
    for (int d = 0; d < rank_; ++d) {
      offset += index[d] * operand.strides[d];
    }
    const std::int64_t columns = std::min(block_columns_, shape_[0] - index[0]);
    const std::int64_t rows = std::min(block_rows_, shape_[1] - index[1]);
    return with_rows_joined({operand.data + offset * operand.element_size, rows, columns,
                             operand.strides[1], operand.strides[0]});
  }

  void run_block(const std::int64_t* index, BlockProgram::Frame& frame) const {
    Patch patches[TENON_MAX_OPERANDS];
    std::int64_t count = 0;
    for (int i = 0; i < operand_count_; ++i) {
      patches[i] = patch_of(operands_[i], index);
      count = patches[i].rows * patches[i].columns;
    }
    program_.run(patches, count, frame);
  }

  BlockProgram program_;
  int rank_;
  int operand_count_;
  std::int64_t block_columns_;
  std::int64_t block_rows_;
  std::int64_t column_blocks_ = 1;
  std::int64_t row_blocks_ = 1;
  std::int64_t planes_ = 1;
  std::int64_t shape_[TENON_MAX_RANK];
  Operand operands_[TENON_MAX_OPERANDS];
};

}  // namespace

const Kernel& interpreter_kernel(const tenon_node& node) {
  return always<Interpreter>(node);
}

}  // namespace tenon::cpu
