// The steps that an elementwise program is made of. Each handles a block of values.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

inline constexpr std::int64_t kMaxBlock = 1024;  // In values. Only narrowing relies on it.

// The part of an operand that a block covers, with strides in elements. Its values lie densely.
struct Patch {
  void* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

using TransferFunction = void (*)(const Patch& patch, void* values);

// `value_type` is the widened `dtype`, or else float32 for int8 and uint8: see byte_casts.hpp.
TransferFunction find_load(tenon_dtype dtype, tenon_dtype value_type);
TransferFunction find_store(tenon_dtype dtype, tenon_dtype value_type);

// For any instruction but a load, store or constant. With one argument, b must repeat a.
BlockFunction find_block_function(const tenon_instruction& instruction,
                                  const tenon_instruction* program);

// For an instruction whose b is a single number. Null if there is no such form.
BlockFunction find_function_with_number(const tenon_instruction& instruction);

// A rough figure for one value, in the units of kTaskCost.
inline std::int64_t cost_of(tenon_opcode opcode) {
  constexpr std::int64_t kFunctionCost = 8;
  return opcode >= TENON_OP_FLOOR || opcode == TENON_OP_POW ? kFunctionCost : 1;
}

}  // namespace tenon::cpu
