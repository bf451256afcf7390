// Plain loops, which the compiler vectorises, for all that has no hand-written vector form.
#include "backends/cpu/kernels/block_functions.hpp"

#include <algorithm>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/byte_casts.hpp"
#include "backends/cpu/kernels/element_types.hpp"

namespace tenon::cpu {
namespace {

using backend::Widened;

// The vector conversions between rows of Element and of Value, if there are any.
template <class Element, class Value = float>
Conversions conversions_of() {
  if constexpr (!std::is_same_v<Value, float>) return {};
  if constexpr (std::is_same_v<Element, std::int8_t>) return instruction_set().int8;
  if constexpr (std::is_same_v<Element, std::uint8_t>) return instruction_set().uint8;
  if constexpr (std::is_same_v<Element, half>) return instruction_set().float16;
  if constexpr (std::is_same_v<Element, bfloat16>) return instruction_set().bfloat16;
  return {};
}

template <class Element, class Value = Widened<Element>>
void load(const Patch& patch, void* values) {
  const BlockFunction widen = conversions_of<Element, Value>().widen;
  const auto [data, rows, columns, row_stride, stride] = patch;
  auto* to = static_cast<Value*>(values);
  for (std::int64_t row = 0; row < rows; ++row, to += columns) {
    const Element* from = static_cast<const Element*>(data) + row * row_stride;
    if (stride == 0) {
      std::fill_n(to, columns, load_element(from));
    } else if (stride == 1 && widen != nullptr) {
      widen({to, from, nullptr, nullptr, columns});
    } else {
      for (std::int64_t i = 0; i < columns; ++i) {
        to[i] = load_element(from + i * stride);
      }
    }
  }
}

template <class Element, class Value = Widened<Element>>
void store(const Patch& patch, void* values) {
  const BlockFunction narrow = conversions_of<Element, Value>().narrow;
  const auto [data, rows, columns, row_stride, stride] = patch;
  const auto* from = static_cast<const Value*>(values);
  for (std::int64_t row = 0; row < rows; ++row, from += columns) {
    Element* to = static_cast<Element*>(data) + row * row_stride;
    if (stride == 1 && narrow != nullptr) {
      narrow({to, from, nullptr, nullptr, columns});
      continue;
    }
    for (std::int64_t i = 0; i < columns; ++i) {
      to[i * stride] = static_cast<Element>(backend::cast<Widened<Element>>(from[i]));
    }
  }
}

// result = function(a, b), where a and b are of type T.
template <class T, class Function>
void transform(const BlockOperands& operands, Function function) {
  const auto* a = static_cast<const T*>(operands.a);
  std::transform(a, a + operands.count, static_cast<const T*>(operands.b),
                 static_cast<decltype(function(*a, *a))*>(operands.result), function);
}

template <class T, tenon_opcode kOpcode>
void compare(const BlockOperands& operands) {
  transform<T>(operands, [](T a, T b) { return backend::compare(kOpcode, a, b); });
}

template <class T, T (*kFunction)(T, T)>
void apply(const BlockOperands& operands) {
  transform<T>(operands, [](T a, T b) { return kFunction(a, b); });
}

// Looks the opcode up for each value, which is slow only beside the cheapest operations.
template <class T>
void evaluate(const BlockOperands& operands) {
  const auto opcode = static_cast<tenon_opcode>(operands.detail);
  transform<T>(operands, [=](T a, T b) { return backend::evaluate(opcode, a, b); });
}

template <class To, class From>
void cast(const BlockOperands& operands) {
  transform<From>(operands, [](From a, From) { return backend::cast<To>(a); });
}

template <class T>
void narrow(const BlockOperands& operands) {
  const tenon_dtype dtype = operands.detail;
  if (const Conversions float16 = conversions_of<half>();
      dtype == TENON_FLOAT16 && float16.widen != nullptr) {
    half halves[kMaxBlock];
    float16.narrow({halves, operands.a, nullptr, nullptr, operands.count});
    return float16.widen({operands.result, halves, nullptr, nullptr, operands.count});
  }
  transform<T>(operands, [=](T a, T) { return backend::narrow(a, dtype); });
}

// Narrows float32 to a byte, with the casts on either side.
template <class Byte>
void narrow_to_byte(const BlockOperands& operands) {
  Byte bytes[kMaxBlock];
  const Patch patch{bytes, 1, operands.count, 0, 1};
  store<Byte, float>(patch, const_cast<void*>(operands.a));
  load<Byte, float>(patch, operands.result);
}

template <class T>
void select(const BlockOperands& operands) {
  const auto* condition = static_cast<const std::uint8_t*>(operands.a);
  auto* result = static_cast<T*>(operands.result);
  for (std::int64_t i = 0, count = operands.count; i < count; ++i) {
    // Reading both sides first lets the loop be vectorised.
    const T chosen = static_cast<const T*>(operands.b)[i];
    const T other = static_cast<const T*>(operands.c)[i];
    result[i] = condition[i] != 0 ? chosen : other;
  }
}

template <class T>
BlockFunction find_comparison(tenon_opcode opcode) {
  switch (opcode) {
    case TENON_OP_EQUAL: return compare<T, TENON_OP_EQUAL>;
    case TENON_OP_NOT_EQUAL: return compare<T, TENON_OP_NOT_EQUAL>;
    case TENON_OP_LESS: return compare<T, TENON_OP_LESS>;
    default: return compare<T, TENON_OP_LESS_EQUAL>;
  }
}

template <class T>
BlockFunction find_operation(tenon_opcode opcode) {
  if (opcode == TENON_OP_SELECT) return select<T>;
  if (opcode == TENON_OP_NARROW) return narrow<T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (const BlockFunction vectorised = routines<T>().find_operation(opcode)) return vectorised;
  } else if constexpr (!std::is_same_v<T, bool>) {
    if (opcode == TENON_OP_ADD) return apply<T, backend::add<T>>;
    if (opcode == TENON_OP_SUB) return apply<T, backend::subtract<T>>;
    if (opcode == TENON_OP_MUL) return apply<T, backend::multiply<T>>;
  }
  return evaluate<T>;
}

}  // namespace

TransferFunction find_load(tenon_dtype dtype, tenon_dtype value_type) {
  if (value_type == TENON_FLOAT32 && is_byte_integer(dtype)) {
    return dtype == TENON_INT8 ? load<std::int8_t, float> : load<std::uint8_t, float>;
  }
  return visit_element_type(dtype, []<class T>(T) -> TransferFunction { return load<T>; });
}

TransferFunction find_store(tenon_dtype dtype, tenon_dtype value_type) {
  if (value_type == TENON_FLOAT32 && is_byte_integer(dtype)) return store<std::uint8_t, float>;
  return visit_element_type(dtype, []<class T>(T) -> TransferFunction { return store<T>; });
}

BlockFunction find_function_with_number(const tenon_instruction& instruction) {
  switch (instruction.type) {
    case TENON_FLOAT32: return routines<float>().find_operation_with_number(instruction.opcode);
    case TENON_FLOAT64: return routines<double>().find_operation_with_number(instruction.opcode);
    default: return nullptr;
  }
}

BlockFunction find_block_function(const tenon_instruction& instruction,
                                  const tenon_instruction* program) {
  const tenon_opcode opcode = instruction.opcode;
  const tenon_dtype argument_type = program[instruction.arguments[0]].type;
  if (opcode == TENON_OP_NARROW && argument_type == TENON_FLOAT32 &&
      is_byte_integer(instruction.operand)) {
    return instruction.operand == TENON_INT8 ? narrow_to_byte<std::int8_t>
                                             : narrow_to_byte<std::uint8_t>;
  }
  if (backend::is_comparison(opcode)) {
    return visit_value_type(argument_type, [=]<class T>(T) { return find_comparison<T>(opcode); });
  }
  return visit_value_type(instruction.type, [=]<class T>(T) {
    if (opcode != TENON_OP_CAST) return find_operation<T>(opcode);
    return visit_value_type(argument_type,
                            []<class From>(From) -> BlockFunction { return cast<T, From>; });
  });
}

}  // namespace tenon::cpu
