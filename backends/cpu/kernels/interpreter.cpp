// Interprets any elementwise program a block of elements at a time: each instruction is one loop
// over the block, whose values stay in the first-level cache. Threads take runs of blocks.
#include <algorithm>
#include <cstddef>
#include <functional>
#include <new>
#include <utility>

#include "backends/common/scalar_ops.hpp"
#include "backends/common/slots.hpp"
#include "backends/cpu/kernels/block_functions.hpp"
#include "backends/cpu/kernels/byte_casts.hpp"
#include "backends/cpu/kernels/element_types.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// Eager calls on a few elements spend most of their time preparing, so the arrays here are filled
// only as far as they are used.
class Interpreter {
 public:
  explicit Interpreter(const tenon_node& node) {
    describe_operands(node);
    tenon_instruction fused[TENON_MAX_INSTRUCTIONS];
    compile(fuse_byte_casts(node, fused), node);
    choose_blocks();
  }

  void run() const {
    const std::int64_t cost = block_rows_ * block_columns_ * cost_;
    parallel_ranges(planes_ * row_blocks_ * column_blocks_, cost,
                    [this](std::int64_t begin, std::int64_t end) { run_blocks(begin, end); });
  }

 private:
  static constexpr std::int64_t kSlotMemory = 24 << 10;
  static constexpr std::int64_t kLargestValue = sizeof(double);

  // Dimensions are kept innermost first, with at least two.
  struct Operand {
    std::byte* data;
    std::int64_t element_size;
    std::int64_t strides[TENON_MAX_RANK];
  };

  struct Operation {
    tenon_opcode opcode;
    std::uint8_t slot;
    std::uint8_t arguments[3];
    bool in_place;   // The value may lie in the operand `home`, wherever that is dense.
    bool is_number;  // The value is the same everywhere, and its readers need only one copy.
    std::int16_t home;
    std::int16_t operand;
    int detail;
    BlockFunction function;
    TransferFunction transfer;
    alignas(kLargestValue) std::byte constant[kLargestValue];
  };

  void describe_operands(const tenon_node& node) {
    const int rank = node.outputs[0].rank;
    rank_ = std::max(rank, 2);
    operand_count_ = node.input_count + node.output_count;
    shape_[1] = 1;
    std::reverse_copy(node.outputs[0].shape, node.outputs[0].shape + rank, shape_);
    for (int i = 0; i < operand_count_; ++i) {
      const tenon_operand& given =
          i < node.input_count ? node.inputs[i] : node.outputs[i - node.input_count];
      Operand& operand = operands_[i];
      operand.data = static_cast<std::byte*>(given.data);
      operand.element_size = static_cast<std::int64_t>(tenon_dtype_size(given.dtype));
      operand.strides[1] = 0;
      std::reverse_copy(given.strides, given.strides + rank, operand.strides);
    }
  }

  void compile(const tenon_elementwise_params& program, const tenon_node& node) {
    // A cast may widen, so it cannot overwrite its argument.
    const backend::Slots slots = backend::assign_slots(program, backend::Overwrite::kNever);
    slot_count_ = slots.count;
    operation_count_ = program.instruction_count;
    for (int i = 0; i < operation_count_; ++i) {
      const tenon_instruction& instruction = program.instructions[i];
      Operation& operation = operations_[i];
      operation = {.opcode = instruction.opcode, .slot = slots.of[i]};
      for (int a = 0; a < 3; ++a) {
        operation.arguments[a] = instruction.arguments[a < instruction.argument_count ? a : 0];
      }
      switch (instruction.opcode) {
        case TENON_OP_LOAD: compile_load(operation, instruction, node); break;
        case TENON_OP_STORE: compile_store(i, instruction, node); break;
        case TENON_OP_CONSTANT: compile_constant(operation, instruction); break;
        default: compile_operation(operation, instruction, program);
      }
    }
    pass_numbers(program);
  }

  // Lets operations take a constant, or an operand with no strides, as one number and not a block.
  void pass_numbers(const tenon_elementwise_params& program) {
    for (int i = 0; i < operation_count_; ++i) {
      const tenon_instruction& instruction = program.instructions[i];
      for (int a = 0; a < instruction.argument_count; ++a) {
        const bool takes_number = a == 1 && operations_[instruction.arguments[a]].is_number &&
                                  find_function_with_number(instruction) != nullptr;
        if (takes_number) {
          operations_[i].function = find_function_with_number(instruction);
        } else {
          operations_[instruction.arguments[a]].is_number = false;
        }
      }
    }
  }

  static void compile_load(Operation& operation, const tenon_instruction& load,
                           const tenon_node& node) {
    const tenon_dtype dtype = node.inputs[load.operand].dtype;
    operation.home = operation.operand = static_cast<std::int16_t>(load.operand);
    operation.transfer = find_load(dtype, load.type);
    const tenon_operand& input = node.inputs[load.operand];
    operation.is_number =
        std::all_of(input.strides, input.strides + input.rank, std::logical_not());
    operation.in_place = dtype == load.type && dtype != TENON_BOOL;
  }

  void compile_store(int position, const tenon_instruction& store, const tenon_node& node) {
    const tenon_dtype dtype = node.outputs[store.operand].dtype;
    Operation& operation = operations_[position];
    operation.operand = static_cast<std::int16_t>(node.input_count + store.operand);
    operation.transfer = find_store(dtype, store.type);
    Operation& source = operations_[store.arguments[0]];
    if (source.opcode == TENON_OP_LOAD && node.inputs[source.operand].dtype == store.type) {
      // An earlier store could overwrite that input.
      if (node.output_count > 1) source.in_place = false;
    } else if (store.arguments[0] == position - 1 && dtype == store.type) {
      // The value is computed straight into the output. That may overwrite an input, but no later
      // instruction reads one.
      source.in_place = true;
      source.home = operation.operand;
    }
  }

  static void compile_constant(Operation& operation, const tenon_instruction& constant) {
    operation.transfer = find_load(constant.type, constant.type);
    operation.is_number = true;
    visit_value_type(constant.type, [&]<class T>(T) {
      new (operation.constant) T(backend::constant_of<T>(constant));
    });
  }

  void compile_operation(Operation& operation, const tenon_instruction& instruction,
                         const tenon_elementwise_params& program) {
    operation.function = find_block_function(instruction, program.instructions);
    operation.detail = operation.opcode == TENON_OP_NARROW ? instruction.operand : operation.opcode;
    cost_ += cost_of(operation.opcode);
  }

  // A block is a piece of a row, or several whole rows if they are short.
  void choose_blocks() {
    for (int d = 2; d < rank_; ++d) {
      planes_ *= shape_[d];
    }
    block_columns_ = shape_[0];
    block_rows_ = shape_[1];
    while (block_size_ * kLargestValue * slot_count_ > kSlotMemory) {
      block_size_ /= 2;
    }
    if (block_columns_ * block_rows_ <= block_size_) return;
    block_columns_ = std::min(block_columns_, block_size_);
    block_rows_ = block_size_ / block_columns_;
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
    alignas(kLargestValue) std::byte numbers[TENON_MAX_INSTRUCTIONS][kLargestValue];
    void* values[TENON_MAX_INSTRUCTIONS];
    for (int i = 0; i < operation_count_; ++i) {
      const Operation& operation = operations_[i];
      if (!operation.is_number) continue;
      void* const source = operation.opcode == TENON_OP_LOAD
                               ? operands_[operation.operand].data
                               : const_cast<std::byte*>(operation.constant);
      values[i] = numbers[i];
      operation.transfer({source, 1, 1, 0, 0}, values[i]);
    }
    for (; begin < end; ++begin) {
      run_block(index, values);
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
    Patch patch{operand.data + offset * operand.element_size, rows, columns, operand.strides[1],
                operand.strides[0]};
    if (patch.row_stride == columns * patch.column_stride) {
      patch.columns *= std::exchange(patch.rows, 1);
    }
    return patch;
  }

  // `values` says where each instruction's result lies. Those of the numbers are already there.
  void run_block(const std::int64_t* index, void** values) const {
    alignas(kCacheLine) std::byte slots[kSlotMemory];
    Patch patches[TENON_MAX_OPERANDS];
    std::int64_t count = 0;
    for (int i = 0; i < operand_count_; ++i) {
      patches[i] = patch_of(operands_[i], index);
      count = patches[i].rows * patches[i].columns;
    }
    for (int i = 0; i < operation_count_; ++i) {
      const Operation& operation = operations_[i];
      if (operation.is_number) continue;
      const Patch& patch = patches[operation.operand];
      const auto& [a, b, c] = operation.arguments;
      const Patch& home = patches[operation.home];
      const bool in_place = operation.in_place && home.rows == 1 && home.column_stride == 1;
      values[i] = in_place ? home.data : slots + operation.slot * block_size_ * kLargestValue;
      if (operation.function != nullptr) {
        operation.function({values[i], values[a], values[b], values[c], count, operation.detail});
      } else if (operation.opcode == TENON_OP_CONSTANT) {
        operation.transfer({const_cast<std::byte*>(operation.constant), 1, count, 0, 0}, values[i]);
      } else if (operation.opcode == TENON_OP_LOAD) {
        if (!in_place || operation.home != operation.operand) operation.transfer(patch, values[i]);
      } else if (values[a] != patch.data) {
        operation.transfer(patch, values[a]);
      }
    }
  }

  int rank_;
  int operand_count_;
  int operation_count_;
  int slot_count_;
  std::int64_t cost_ = 1;  // For each element.
  std::int64_t block_size_ = kMaxBlock;
  std::int64_t block_columns_;
  std::int64_t block_rows_;
  std::int64_t column_blocks_ = 1;
  std::int64_t row_blocks_ = 1;
  std::int64_t planes_ = 1;
  std::int64_t shape_[TENON_MAX_RANK];
  Operand operands_[TENON_MAX_OPERANDS];
  Operation operations_[TENON_MAX_INSTRUCTIONS];
};

}  // namespace

const Kernel& interpreter_kernel(const tenon_node& node) {
  return always<Interpreter>(node);
}

}  // namespace tenon::cpu
