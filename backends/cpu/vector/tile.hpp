// The micro-kernel's register tile of accumulators, and the epilogue that stores it.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/operations.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class T, int kRows, int kVectors>
struct Tile {
  HWY_INLINE Tile() : Tile(0) {}
  HWY_INLINE explicit Tile(T value) {
    each(Whole<T>(), [&](Vector<T>& sum, int, int, auto) { sum = splat(value); });
  }

  // Calls body(sum, row, column, part) for each vector. `last` is the part for the last of a row.
  template <class Part, class Body>
  HWY_INLINE HWY_FLATTEN void each(Part last, Body body) {
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TENON_UNROLL
      for (int v = 0; v < kVectors - 1; ++v) {
        body(sums[row][v], row, v * kLanes<T>, Whole<T>());
      }
      body(sums[row][kVectors - 1], row, (kVectors - 1) * kLanes<T>, last);
    }
  }

  // Stores with all of the epilogue that is cheap in registers; activate_rows does the rest.
  template <class Part>
  HWY_INLINE void store(const Destination<T>& to, std::int64_t first_row, std::int64_t first_column,
                        Part last) {
    T* const y = to.y + first_row * to.pitch + first_column;
    if (to.accumulates) add(y, to.pitch, last);
    if (to.bias != nullptr) add(to.bias + first_column, 0, last);
    if (to.addend != nullptr) {
      add(to.addend + first_row * to.addend_pitch + first_column, to.addend_pitch, last);
    }
    if (to.epilogue.activation == TENON_ACTIVATION_RELU) {
      each(last, [](Vector<T>& sum, int, int, auto) { sum = at_least(splat<T>(0), sum); });
    } else if (to.epilogue.activation == TENON_ACTIVATION_CLAMP) {
      const Vector<T> low = splat(static_cast<T>(to.epilogue.low));
      const Vector<T> high = splat(static_cast<T>(to.epilogue.high));
      each(last, [&](Vector<T>& sum, int, int, auto) { sum = at_most(high, at_least(low, sum)); });
    }
    each(last, [y, pitch = to.pitch](Vector<T>& sum, int row, int column, auto part) {
      part.store(sum, y + row * pitch + column);
    });
  }

  template <class Part>
  HWY_INLINE void add(const T* terms, std::int64_t pitch, Part last) {
    each(last, [=](Vector<T>& sum, int row, int column, auto part) {
      sum = hn::Add(sum, part.load(terms + row * pitch + column));
    });
  }

  Vector<T> sums[kRows][kVectors];
};

// Replaces each value by function(value).
template <class T, class Function>
HWY_INLINE void transform(T* values, std::int64_t count, Function function) {
  for_each_vector<T>(count, [=](std::int64_t i, auto part) {
    part.store(function(part.load(values + i)), values + i);
  });
}

// The opcode that computes an activation, or 0.
HWY_INLINE tenon_opcode opcode_of(tenon_activation activation) {
  switch (activation) {
    case TENON_ACTIVATION_RELU: return TENON_OP_RELU;
    case TENON_ACTIVATION_GELU: return TENON_OP_GELU;
    case TENON_ACTIVATION_GELU_TANH: return TENON_OP_GELU_TANH;
    case TENON_ACTIVATION_SILU: return TENON_OP_SILU;
    default: return 0;
  }
}

template <class T>
void activate(const tenon_epilogue& epilogue, T* values, std::int64_t count) {
  if (epilogue.activation == TENON_ACTIVATION_NONE) return;
  if (epilogue.activation == TENON_ACTIVATION_HARD_SWISH) {
    return transform(values, count, [](Vector<T> x) {
      const Vector<T> gate = hn::Min(hn::ZeroIfNegative(hn::Add(x, splat<T>(3))), splat<T>(6));
      return hn::Mul(x, hn::Mul(gate, splat(T{1} / 6)));
    });
  }
  if (epilogue.activation == TENON_ACTIVATION_LEAKY_RELU) {
    return transform(values, count, [slope = static_cast<T>(epilogue.low)](Vector<T> x) {
      return hn::IfThenElse(hn::Gt(x, splat<T>(0)), x, hn::Mul(x, splat(slope)));
    });
  }
  const tenon_opcode opcode = opcode_of(epilogue.activation);
  if (const BlockFunction function = opcode == 0 ? nullptr : find_operation<T>(opcode)) {
    return function({values, values, nullptr, nullptr, count});
  }
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = backend::activate(values[i], epilogue);
  }
}

// Finishes rows that Tile::store has just written, while they are still in the nearest cache.
template <class T>
void activate_rows(const Destination<T>& to, std::int64_t rows, std::int64_t columns) {
  if (to.epilogue.activation <= TENON_ACTIVATION_CLAMP) return;  // The store has done these.
  for (std::int64_t row = 0; row < rows; ++row) {
    activate(to.epilogue, to.y + row * to.pitch, columns);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
