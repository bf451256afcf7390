// An elementwise program, made ready to run on a block of elements at a time: each instruction is
// one loop over the block, whose values stay in the first-level cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tenon/plugin.h>

#include "backends/cpu/kernels/block_functions.hpp"

namespace tenon::cpu {

// Eager calls on a few elements spend most of their time preparing, so the arrays here are filled
// only as far as they are used.
class BlockProgram {
 public:
  static constexpr std::int64_t kLargestValue = sizeof(double);

  // One thread's note of where each instruction's result lies.
  struct Frame {
    alignas(kLargestValue) std::byte numbers[TENON_MAX_INSTRUCTIONS][kLargestValue];
    void* values[TENON_MAX_INSTRUCTIONS];
  };

  // For an elementwise node. Of its outputs, only the types matter.
  explicit BlockProgram(const tenon_node& node);

  std::int64_t block_size() const { return block_size_; }  // The most elements in a block.
  std::int64_t cost() const { return cost_; }              // For each element.

  // Loads the values that are the same in every block.
  void prepare(Frame& frame) const;

  // Takes a patch of `count` elements for each input, and then for each output.
  void run(const Patch* patches, std::int64_t count, Frame& frame) const;

 private:
  static constexpr std::int64_t kSlotMemory = 24 << 10;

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
    union {
      void* first_element;  // Of what a load reads.
      alignas(kLargestValue) std::byte constant[kLargestValue];
    };
  };

  void compile(const tenon_elementwise_params& program, const tenon_node& node);
  static void compile_load(Operation& operation, const tenon_instruction& load,
                           const tenon_node& node);
  void compile_store(int position, const tenon_instruction& store, const tenon_node& node);
  static void compile_constant(Operation& operation, const tenon_instruction& constant);
  void compile_operation(Operation& operation, const tenon_instruction& instruction,
                         const tenon_elementwise_params& program);
  void pass_numbers(const tenon_elementwise_params& program);

  int operation_count_;
  std::int64_t cost_ = 1;
  std::int64_t block_size_ = kMaxBlock;
  Operation operations_[TENON_MAX_INSTRUCTIONS];
};

// A patch whose rows become one if they follow each other evenly. Its values can then stay in
// place.
inline Patch with_rows_joined(Patch patch) {
  if (patch.row_stride == patch.columns * patch.column_stride) {
    patch.columns *= patch.rows;
    patch.rows = 1;
  }
  return patch;
}

}  // namespace tenon::cpu
