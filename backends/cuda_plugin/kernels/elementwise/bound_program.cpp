#include "backends/cuda_plugin/kernels/elementwise/bound_program.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/common/node_dimensions.hpp"
#include "backends/common/operands.hpp"

namespace tenon::cuda {
namespace {

template <std::uint8_t kType>
constexpr std::array kConversion = {tenon_instruction{TENON_OP_LOAD, kType},
                                    tenon_instruction{TENON_OP_STORE, kType, 1}};

std::span<const tenon_instruction> conversion_through(tenon_dtype value_type) {
  switch (value_type) {
    case TENON_BOOL: return kConversion<TENON_BOOL>;
    case TENON_INT64: return kConversion<TENON_INT64>;
    case TENON_UINT64: return kConversion<TENON_UINT64>;
    case TENON_FLOAT32: return kConversion<TENON_FLOAT32>;
    default: return kConversion<TENON_FLOAT64>;
  }
}

}  // namespace

BoundProgram bind_program(const tenon_elementwise_params& program, const tenon_node& node) {
  BoundProgram bound{std::span(program.instructions, program.instruction_count), node.input_count,
                     node.input_count + node.output_count};
  for (int i = 0; i < bound.operand_count; ++i) {
    bound.operands[i] = elements_of(backend::operand_at(node, i));
  }
  return bound;
}

BoundProgram bind_conversion(const Elements& x, const Elements& y) {
  return {conversion_through(backend::widened(x.dtype)), 1, 2, {x, y}};
}

std::int64_t reach_along(const ProgramLayout& layout, int dimension) {
  std::int64_t longest = 0;
  for (const auto& strides : layout.strides) {
    longest = std::max(longest, std::abs(strides[dimension]));
  }
  return (layout.shape[dimension] - 1) * longest;
}

std::int64_t reach_of(const ProgramLayout& layout) {
  std::int64_t sum = 0;
  for (int d = 0; d < layout.rank; ++d) {
    sum += reach_along(layout, d);
  }
  return sum;
}

}  // namespace tenon::cuda
