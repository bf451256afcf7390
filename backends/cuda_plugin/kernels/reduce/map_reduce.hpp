// The reduction of an elementwise program's values, which a precompiled kernel and a generated one
// both compute, with the same bits.
//
// A vector is a few neighbours along the innermost reduced dimension or, "across", the innermost
// kept one. An item is then one output or a vector of them, and a step is a vector of terms or one
// term for each output. A power of two of threads, the lanes, share each item. A long reduction is
// split into parts, with blocks of their own, whose totals a second launch reduces.
//
// The order of combining is:
//   1. Each lane takes its steps in order, with a total for each place in the vector.
//   2. Unless across, it combines those totals in order.
//   3. The lanes in a warp combine theirs as a butterfly, the nearest first.
//   4. The first lane combines those of the item's other warps in order.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/quad_bytecode.hpp"
#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kReductionThreadBits = 8;
inline constexpr int kReductionThreads = 1 << kReductionThreadBits;
inline constexpr int kMostReductionVector = 8;

struct ReductionSplit {
  int items, steps;
  int lane_bits;
  // The bits of a thread's number that count its lane: the lowest or, across, the highest.
  int lane_mask;
  FastDivmod<int> parts;
  int part_size;    // In steps.
  int part_stride;  // Between the outputs of two parts.
  int divisor;      // The count that a mean divides by, or 0.
};

struct MapReduceParams {
  ReductionSplit split;
  tenon_combiner combiner;
  tenon_dtype total_type;
  bool is_across;
  int vector;
  int input_count;
  int instruction_count;  // Of the scalar bytecode.
  Indexer<TENON_MAX_OPERANDS> kept, reduced;
  Elements operands[TENON_MAX_OPERANDS];
  union {
    ScalarInstruction scalar_bytecode[TENON_MAX_INSTRUCTIONS];
    QuadBytecode quad_bytecode;
  };
};
static_assert(sizeof(MapReduceParams) <= 4096, "the limit of older drivers");

// Each thread needs shared memory for its interpreter's slots, and afterwards for its totals. A
// slot holds kMostReductionVector floats in the first kernel, and 64 bits in the second.
Kernel map_reduce_floats_kernel();
Kernel map_reduce_scalars_kernel();

}  // namespace tenon::cuda
