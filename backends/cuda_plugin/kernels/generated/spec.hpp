// What a generated kernel is specialised on, and the parameters that supply the rest: addresses,
// sizes, strides and the program's constants. So one kernel serves many shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/indexer.hpp"
#include "backends/cuda_plugin/kernels/reduce/map_reduce.hpp"

namespace tenon::cuda {

// A reduction has at least one kept axis and one reduced, even if its node has none.
inline constexpr int kMostAxes = TENON_MAX_RANK + 1;

// A thread works on vectors: neighbouring elements along one axis.
enum class KernelForm : std::uint8_t {
  kMap,           // An elementwise program, with vectors along the last axis.
  kTiledMap,      // The same, with inputs that are contiguous along the axis before.
  kReduceAlong,   // A reduction whose vectors hold terms of one output.
  kReduceAcross,  // A reduction whose vectors hold one term each of neighbouring outputs.
};

enum class StrideClass : std::uint8_t { kZero, kOne, kAny };

enum class OperandLayout : std::uint8_t {
  kStrided,
  kDense,       // In a kMap: row-major, so a vector may run on from one row into the next.
  kTransposed,  // In a kTiledMap: read along the other axis, through shared memory.
};

struct OperandSpec {
  std::uint8_t dtype;
  OperandLayout layout;
  std::uint8_t width;  // The elements in one access, for which it is aligned.
  StrideClass strides[kMostAxes];
};

struct InstructionSpec {
  tenon_opcode opcode;
  std::uint8_t type;
  std::uint8_t argument_count;
  std::uint8_t arguments[3];
  // Among inputs and outputs together. For a narrowing the type, and for a constant its number.
  std::uint8_t operand;
};

struct KernelSpec {
  // Equal keys mean equal kernels.
  std::string_view key() const {
    return {reinterpret_cast<const char*>(this),
            offsetof(KernelSpec, instructions) + instruction_count * sizeof(InstructionSpec)};
  }

  int threads() const { return warps * kWarpSize; }
  int tile_rows() const { return 1 << tile_row_bits; }
  int tile_columns() const { return 1 << tile_column_bits; }

  KernelForm form;
  std::uint8_t warps;
  std::uint8_t rank;
  std::uint8_t vector;  // The elements in a vector.
  std::uint8_t unroll;  // The vectors that a thread loads before it uses any.

  // For a kMap. A run is a part of a vector that is sure to lie in one row. The tail is what
  // remains after the last whole vector.
  std::uint8_t run;
  bool has_tail;

  // For a kTiledMap.
  std::uint8_t tile_row_bits, tile_column_bits;

  // For a reduction, whose kept axes come first.
  std::uint8_t kept_rank;
  std::uint8_t combiner;
  bool divides;  // Whether the totals become means.

  std::uint8_t input_count, operand_count, constant_count, instruction_count;
  OperandSpec operands[TENON_MAX_OPERANDS];
  InstructionSpec instructions[TENON_MAX_INSTRUCTIONS];
};
static_assert(std::has_unique_object_representations_v<KernelSpec>, "the key has no padding");

// The sizes that a kMap or a kTiledMap takes.
struct MapSizes {
  int first_block, block_step;  // Block b does the work of first_block + b * block_step.
  int count;
  int rows, columns;  // The last two sizes, where the axes count tiles in their place.
};

// Where each parameter lies, in bytes. A MapSizes or a ReductionSplit comes first. All are packed
// closely, since a launch copies them and a kernel starts with a cold constant cache.
class ParamLayout {
 public:
  static constexpr int kHeadBytes = 40;
  static constexpr int kMostBytes =
      kHeadBytes + TENON_MAX_OPERANDS * sizeof(void*) +
      TENON_MAX_INSTRUCTIONS * sizeof(std::uint64_t) +
      kMostAxes * (sizeof(FastDivmod<int>) + TENON_MAX_OPERANDS * sizeof(int));
  static_assert(sizeof(MapSizes) <= kHeadBytes && sizeof(ReductionSplit) <= kHeadBytes);

  explicit ParamLayout(const KernelSpec& spec)
      : operands_(spec.operand_count), constants_(spec.constant_count), rank_(spec.rank) {}

  static int address(int operand) { return kHeadBytes + operand * sizeof(void*); }
  int constant(int number) const { return address(operands_) + number * sizeof(std::uint64_t); }

  // An axis has its size as a FastDivmod<int>, and then each operand's stride as an int.
  int size(int axis) const {
    return constant(constants_) + axis * (sizeof(FastDivmod<int>) + operands_ * sizeof(int));
  }
  int stride(int operand, int axis) const {
    return size(axis) + sizeof(FastDivmod<int>) + operand * sizeof(int);
  }

  int bytes() const { return round_up(size(rank_), sizeof(std::uint64_t)); }

 private:
  int operands_, constants_, rank_;
};

// The bytes by which a tile in shared memory is skewed from one vector of columns to the next, so
// that neighbouring threads read different banks.
inline int tile_skew_bytes(const OperandSpec& operand) {
  constexpr int kBankBytes = 4;
  const int access_bytes = operand.width * size_of(operand.dtype);
  return access_bytes < kBankBytes ? kBankBytes : access_bytes;
}

// The shared memory for one transposed operand of a kTiledMap.
inline int tile_bytes(const KernelSpec& spec, const OperandSpec& operand) {
  return spec.tile_rows() * spec.tile_columns() * size_of(operand.dtype) +
         spec.tile_columns() / spec.vector * tile_skew_bytes(operand);
}

}  // namespace tenon::cuda
