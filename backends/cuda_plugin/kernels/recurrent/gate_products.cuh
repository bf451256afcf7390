// One warp's product of its weights with the hidden states of up to eight sequences: with mma.sync
// for 16-bit floats, and with plain multiply-adds for float32. Either way a lane ends up with all
// the gates of its cells, so the gates need no further exchange.
//
// The order of a sum is free, so each lane takes whole chunks of the depth from both factors. That
// needs no ldmatrix, and no other layout than dense columns.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/recurrent/cell.cuh"

namespace tenon::cuda {

struct WeightSlice {
  uint4 chunks[backend::kMostGates];
};

template <class Element>
class GateProducts {
 public:
  static constexpr bool kIsCompiled = sizeof(Element) == 4 || kHasMma<Element>;
  static constexpr int kUnits = kChunkBytes / sizeof(Element);  // Of a warp.
  static constexpr int kLanesPerUnit = kWarpSize / kUnits;
  static constexpr int kCells = kSequenceOctet / kLanesPerUnit;  // Of a lane.

  using Sums = GateSums[kCells];

  // The unit within the warp's chunk, and the sequence within the octet, of a lane's cells.
  __device__ static int unit() {
    return kUsesMma ? lane_index() / kLanesPerUnit : lane_index() % kUnits;
  }
  __device__ static int row(int cell) { return part() + cell * kLanesPerUnit; }

  // What lies outside the weights is zero.
  __device__ static WeightSlice load_slice(const RecurrentOperands& p, int direction, int own_unit,
                                           int slice) {
    const int units = p.shape.units;
    const int depth = slice * kSliceDepth + part() * kUnits;
    const int count = own_unit < units ? units - depth : 0;
    const Element* source = static_cast<const Element*>(p.weights) + depth +
                            (p.shape.column(direction, 0) + own_unit) * p.weight_pitch;
    WeightSlice weights;
#pragma unroll
    for (int gate = 0; gate < backend::kMostGates; ++gate, source += units * p.weight_pitch) {
      const bool exists = gate < static_cast<int>(p.shape.gates) && count > 0;
      const uint4 chunk = exists ? *reinterpret_cast<const uint4*>(source) : uint4{};
      weights.chunks[gate] = {chunk.x & word_mask(count, 0), chunk.y & word_mask(count, 1),
                              chunk.z & word_mask(count, 2), chunk.w & word_mask(count, 3)};
    }
    return kUsesMma ? as_fragments(weights) : weights;
  }

  // Adds to `sums` the products with `rows` hidden states in shared memory, `pitch` bytes apart.
  // for_each_slice(visit) calls visit(weights, number) for each slice.
  template <int kRowsAtOnce, class ForEachSlice>
  __device__ static void add(Sums& sums, const char* hidden, int pitch, int rows,
                             ForEachSlice for_each_slice) {
    const auto read = [&](int row, int slice) {
      const auto* const chunks =
          reinterpret_cast<const uint4*>(hidden + min(row, rows - 1) * pitch);
      return chunks[slice * kLanesPerUnit + part()];
    };
    if constexpr (kUsesMma) {
      add_with_mma(sums, read, for_each_slice);
    } else {
      int first = 0;
#pragma unroll 1
      for (; first + 1 < rows; first += kRowsAtOnce) {
        add_rows<kRowsAtOnce>(sums[0], first, read, for_each_slice);
      }
      if (first < rows) add_rows<1>(sums[0], first, read, for_each_slice);
    }
  }

 private:
  static constexpr bool kUsesMma = sizeof(Element) == 2;

  // The lane's chunk of a slice. Without mma, neighbouring lanes read the same hidden states, which
  // shared memory serves twice as fast.
  __device__ static int part() {
    return kUsesMma ? lane_index() % kLanesPerUnit : lane_index() / kUnits;
  }

  // The bits of one word of a chunk that belong to its first `count` elements.
  __device__ static uint32_t word_mask(int count, int word) {
    const int bytes = count * static_cast<int>(sizeof(Element)) - 4 * word;
    return bytes >= 4 ? 0xffffffff : bytes > 0 ? 0xffff : 0;
  }

  // Two gates are the upper and lower rows of A, and each half of a chunk is the depth of one mma.
  __device__ static WeightSlice as_fragments(const WeightSlice& gates) {
    WeightSlice fragments;
#pragma unroll
    for (int gate = 0; gate < backend::kMostGates; gate += 2) {
      const uint4& upper = gates.chunks[gate];
      const uint4& lower = gates.chunks[gate + 1];
      fragments.chunks[gate] = {upper.x, lower.x, upper.y, lower.y};
      fragments.chunks[gate + 1] = {upper.z, lower.z, upper.w, lower.w};
    }
    return fragments;
  }

  template <class Read, class ForEachSlice>
  __device__ static void add_with_mma(Sums& sums, Read read, ForEachSlice for_each_slice) {
    // The even columns of B hold the first four sequences, so that few need only one cell a lane.
    const int column = lane_index() / kLanesPerUnit;
    const int sequence = column / 2 + column % 2 * kLanesPerUnit;
    Accumulators acc[backend::kMostGates] = {};
    for_each_slice([&](const WeightSlice& weights, int slice) {
      const uint4 hidden = read(sequence, slice);
#pragma unroll
      for (int i = 0; i < backend::kMostGates; ++i) {
        const uint4& a = weights.chunks[i];
        mma<Element>(acc[i], {a.x, a.y, a.z, a.w}, i % 2 == 0 ? hidden.x : hidden.z,
                     i % 2 == 0 ? hidden.y : hidden.w);
      }
    });
#pragma unroll
    for (int i = 0; i < kCells * backend::kMostGates; ++i) {
      const int cell = i % kCells;
      const int gate = i / kCells;
      const int pair = gate / 2 * 2;
      sums[cell][gate] += acc[pair][gate % 2 * 2 + cell] + acc[pair + 1][gate % 2 * 2 + cell];
    }
  }

  // `first` is a multiple of kRows.
  template <int kRows, class Read, class ForEachSlice>
  __device__ static void add_rows(GateSums& sums, int first, Read read,
                                  ForEachSlice for_each_slice) {
    GateSums partial[kRows] = {};
    for_each_slice([&](const WeightSlice& weights, int slice) {
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const uint4 hidden = read(first + row, slice);
#pragma unroll
        for (int gate = 0; gate < backend::kMostGates; ++gate) {
          add_dot(partial[row][gate], weights.chunks[gate], hidden);
        }
      }
    });
    reduce_scatter(partial);
    if (part() / kRows * kRows != first) return;
#pragma unroll
    for (int gate = 0; gate < backend::kMostGates; ++gate) {
      sums[gate] += partial[0][gate];
    }
  }

  __device__ static void add_dot(float& sum, const uint4& a, const uint4& b) {
    sum = fmaf(__uint_as_float(a.x), __uint_as_float(b.x), sum);
    sum = fmaf(__uint_as_float(a.y), __uint_as_float(b.y), sum);
    sum = fmaf(__uint_as_float(a.z), __uint_as_float(b.z), sum);
    sum = fmaf(__uint_as_float(a.w), __uint_as_float(b.w), sum);
  }

  // Sums over the lanes of a unit, and leaves row part() % kRows in partial[0]. While a lane has
  // several rows, each exchange halves them.
  template <int kRows>
  __device__ static void reduce_scatter(GateSums (&partial)[kRows]) {
#pragma unroll
    for (int distance = 1; distance < kLanesPerUnit; distance *= 2) {
      const bool keeps_odd = (part() & distance) != 0;
#pragma unroll
      for (int i = 0; i < kRows * backend::kMostGates; ++i) {
        const int row = i / backend::kMostGates;
        const int gate = i % backend::kMostGates;
        if (row % (2 * distance) != 0) continue;
        const float even = partial[row][gate];
        const float odd = partial[(row + distance) % kRows][gate];  // The same, once one is left.
        partial[row][gate] = (keeps_odd ? odd : even) +
                             __shfl_xor_sync(kFullMask, keeps_odd ? even : odd, distance * kUnits);
      }
    }
  }
};

}  // namespace tenon::cuda
