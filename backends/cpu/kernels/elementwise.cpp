// Elementwise programs. The commonest eager call, one operation on dense operands, skips the
// interpreter, which would take longer to set up than a small tensor takes to compute.
#include <algorithm>
#include <cstddef>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/block_functions.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

class OneOperation {
 public:
  // Whether the program is loads, an operation and a store, none of which changes the type.
  static bool suits(const tenon_node& node) {
    const auto [program, count] = *node.params.elementwise;
    if (count != node.input_count + 2) return false;
    const tenon_instruction& operation = program[count - 2];
    const auto is_plain = [&](const tenon_operand& operand) {
      return operand.dtype == operation.type && operand.rank == 1 && operand.strides[0] == 1;
    };
    return operation.opcode >= TENON_OP_NEG && operation.type != TENON_BOOL &&
           program[count - 1].arguments[0] == count - 2 && is_plain(node.outputs[0]) &&
           std::all_of(program, program + count - 2, [&](const tenon_instruction& load) {
             return load.opcode == TENON_OP_LOAD && is_plain(node.inputs[load.operand]);
           });
  }

  explicit OneOperation(const tenon_node& node)
      : result_(data_of<std::byte>(node.outputs[0])),
        count_(node.outputs[0].shape[0]),
        element_size_(tenon_dtype_size(node.outputs[0].dtype)) {
    const auto [program, count] = *node.params.elementwise;
    const tenon_instruction& operation = program[count - 2];
    const auto argument = [&, program = program](int i) {
      return data_of<const std::byte>(node.inputs[program[operation.arguments[i]].operand]);
    };
    a_ = argument(0);
    b_ = argument(operation.argument_count - 1);
    opcode_ = operation.opcode;
    function_ = find_block_function(operation, program);
  }

  void run() const {
    parallel_ranges(count_, cost_of(opcode_), [this](std::int64_t begin, std::int64_t end) {
      const std::size_t skip = begin * element_size_;
      function_({result_ + skip, a_ + skip, b_ + skip, nullptr, end - begin, opcode_});
    });
  }

 private:
  std::byte* result_;
  std::int64_t count_;
  std::size_t element_size_;
  const std::byte* a_;
  const std::byte* b_;
  tenon_opcode opcode_;
  BlockFunction function_;
};

bool accept_elementwise(const tenon_node& node, tenon_needs& /*needs*/) {
  const auto& [instructions, count] = *node.params.elementwise;
  return std::all_of(instructions, instructions + count, [](const tenon_instruction& instruction) {
    return backend::is_known_opcode(instruction.opcode);
  });
}

const Kernel& choose_elementwise(const tenon_node& node) {
  return OneOperation::suits(node) ? always<OneOperation>(node) : interpreter_kernel(node);
}

}  // namespace

const Family kElementwise = {accept_elementwise, choose_elementwise};

}  // namespace tenon::cpu
