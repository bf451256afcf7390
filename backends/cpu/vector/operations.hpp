// The elementwise instructions that have a vector form.
#pragma once

#include <type_traits>

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/math.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class T, tenon_opcode kOpcode>
HWY_INLINE Vector<T> apply(Vector<T> a) {
  if constexpr (kOpcode == TENON_OP_NEG) return hn::Neg(a);
  if constexpr (kOpcode == TENON_OP_ABS) return hn::Abs(a);
  if constexpr (kOpcode == TENON_OP_RELU) return at_least(splat<T>(0), a);
  if constexpr (kOpcode == TENON_OP_ROUND) return hn::Round(a);
  if constexpr (kOpcode == TENON_OP_SQRT) return hn::Sqrt(a);
  if constexpr (kOpcode == TENON_OP_RSQRT) return hn::Div(splat<T>(1), hn::Sqrt(a));
  if constexpr (kOpcode == TENON_OP_EXP) return exp(a);
  if constexpr (kOpcode == TENON_OP_LOG) return log(a);
  if constexpr (kOpcode == TENON_OP_TANH) return tanh(a);
  if constexpr (kOpcode == TENON_OP_ERF) return erf(a);
  if constexpr (kOpcode == TENON_OP_SIGMOID) return sigmoid(a);
  if constexpr (kOpcode == TENON_OP_SILU) return silu(a);
  if constexpr (kOpcode == TENON_OP_GELU) return gelu(a);
  if constexpr (kOpcode == TENON_OP_GELU_TANH) return gelu_tanh(a);
}

template <class T, tenon_opcode kOpcode>
HWY_INLINE Vector<T> apply(Vector<T> a, Vector<T> b) {
  if constexpr (kOpcode == TENON_OP_ADD) return hn::Add(a, b);
  if constexpr (kOpcode == TENON_OP_SUB) return hn::Sub(a, b);
  if constexpr (kOpcode == TENON_OP_MUL) return hn::Mul(a, b);
  if constexpr (kOpcode == TENON_OP_DIV) return hn::Div(a, b);
  if constexpr (kOpcode == TENON_OP_MIN) return minimum(a, b);
  if constexpr (kOpcode == TENON_OP_MAX) return maximum(a, b);
}

template <class T, tenon_opcode kOpcode>
void unary(const BlockOperands& operands) {
  const auto* a = static_cast<const T*>(operands.a);
  auto* result = static_cast<T*>(operands.result);
  for_each_vector<T>(operands.count, [=](std::int64_t i, auto part) {
    part.store(apply<T, kOpcode>(part.load(a + i)), result + i);
  });
}

template <class T, tenon_opcode kOpcode>
void binary(const BlockOperands& operands) {
  const auto* a = static_cast<const T*>(operands.a);
  const auto* b = static_cast<const T*>(operands.b);
  auto* result = static_cast<T*>(operands.result);
  for_each_vector<T>(operands.count, [=](std::int64_t i, auto part) {
    part.store(apply<T, kOpcode>(part.load(a + i), part.load(b + i)), result + i);
  });
}

template <class T, tenon_opcode kOpcode>
void with_number(const BlockOperands& operands) {
  const auto* a = static_cast<const T*>(operands.a);
  const T b = *static_cast<const T*>(operands.b);
  auto* result = static_cast<T*>(operands.result);
  for_each_vector_unrolled<T>(operands.count, [=](std::int64_t i, auto part) {
    part.store(apply<T, kOpcode>(part.load(a + i), splat(b)), result + i);
  });
}

template <class T>
BlockFunction find_operation_with_number(tenon_opcode opcode) {
  switch (opcode) {
    case TENON_OP_ADD: return with_number<T, TENON_OP_ADD>;
    case TENON_OP_SUB: return with_number<T, TENON_OP_SUB>;
    case TENON_OP_MUL: return with_number<T, TENON_OP_MUL>;
    case TENON_OP_DIV: return with_number<T, TENON_OP_DIV>;
    case TENON_OP_MIN: return with_number<T, TENON_OP_MIN>;
    case TENON_OP_MAX: return with_number<T, TENON_OP_MAX>;
    default: return nullptr;
  }
}

inline BlockFunction find_float32_function(tenon_opcode opcode) {
  switch (opcode) {
    // Without vectors, the C library does better than Highway's emulation.
    case TENON_OP_ROUND: return kLanes<float> == 1 ? nullptr : unary<float, TENON_OP_ROUND>;
    case TENON_OP_EXP: return unary<float, TENON_OP_EXP>;
    case TENON_OP_LOG: return unary<float, TENON_OP_LOG>;
    case TENON_OP_TANH: return unary<float, TENON_OP_TANH>;
    case TENON_OP_ERF: return unary<float, TENON_OP_ERF>;
    case TENON_OP_SIGMOID: return unary<float, TENON_OP_SIGMOID>;
    case TENON_OP_SILU: return unary<float, TENON_OP_SILU>;
    case TENON_OP_GELU: return unary<float, TENON_OP_GELU>;
    case TENON_OP_GELU_TANH: return unary<float, TENON_OP_GELU_TANH>;
    default: return nullptr;
  }
}

template <class T>
BlockFunction find_operation(tenon_opcode opcode) {
  switch (opcode) {
    case TENON_OP_NEG: return unary<T, TENON_OP_NEG>;
    case TENON_OP_ABS: return unary<T, TENON_OP_ABS>;
    case TENON_OP_RELU: return unary<T, TENON_OP_RELU>;
    case TENON_OP_SQRT: return unary<T, TENON_OP_SQRT>;
    case TENON_OP_RSQRT: return unary<T, TENON_OP_RSQRT>;
    case TENON_OP_ADD: return binary<T, TENON_OP_ADD>;
    case TENON_OP_SUB: return binary<T, TENON_OP_SUB>;
    case TENON_OP_MUL: return binary<T, TENON_OP_MUL>;
    case TENON_OP_DIV: return binary<T, TENON_OP_DIV>;
    case TENON_OP_MIN: return binary<T, TENON_OP_MIN>;
    case TENON_OP_MAX: return binary<T, TENON_OP_MAX>;
    default: return std::is_same_v<T, float> ? find_float32_function(opcode) : nullptr;
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
