// The epilogue of 16-bit products that store straight from their accumulators. A lane has two
// columns of each fragment, so the columns of b are dealt out to give it an octet from every four
// fragments: eight neighbours in y, which make one chunk.
#pragma once

#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// A warp's sums for 16 rows and kOctetBlockColumns columns. A lane has an octet in each of two
// rows.
using OctetBlock = Accumulators[kOctet / 2];
inline constexpr int kOctetRowsApart = 8;

// The column of y whose sums the instructions should put in this column of their accumulators.
__device__ inline int dealt_column(int column) {
  const int fragment = column % kOctetBlockColumns / 8;
  return column / kOctetBlockColumns * kOctetBlockColumns + column % 8 / 2 * kOctet + fragment * 2 +
         column % 2;
}

// The first column of the lane's octets in a block.
__device__ inline int octet_column() {
  return lane_index() % 4 * kOctet;
}

// Element i of the lane's octet in its upper (0) or lower (1) row.
__device__ inline float& octet_element(OctetBlock& block, int row, int i) {
  return block[i / 2][2 * row + i % 2];
}

class OctetBias {
 public:
  // Loads the bias of eight columns from `column` on, as far as they are among the first n.
  __device__ void load(const Quads& bias, int64_t offset, int column, int n) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int first = column + half * kQuad;
      const int size = bias.data != nullptr ? count_before(n, first, kQuad) : 0;
      halves_[half] = decode(bias, fetch<float>(bias, offset + first * bias.step, size));
    }
  }

  __device__ void start(OctetBlock& block) const {
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      octet_element(block, 0, i) = octet_element(block, 1, i) = halves_[i / kQuad][i % kQuad];
    }
  }

 private:
  Quad<float> halves_[2];
};

template <class Element>
__device__ void add_octet(OctetBlock& block, int row, const uint4& chunk) {
  const uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
  for (int i = 0; i < kOctet; i += 2) {
    const float2 pair = unpack_pair<Element>(words[i / 2]);
    octet_element(block, row, i) += pair.x;
    octet_element(block, row, i + 1) += pair.y;
  }
}

template <class Element>
__device__ uint4 pack_octet(OctetBlock& block, int row) {
  const auto pair = [&](int i) {
    return pack_pair<Element>(octet_element(block, row, i), octet_element(block, row, i + 1));
  };
  return {pair(0), pair(2), pair(4), pair(6)};
}

template <int kBlocks>
__device__ void activate_octets(OctetBlock (&blocks)[kBlocks], const tenon_epilogue& epilogue) {
  with_fast_activation(epilogue, [&](auto activate) {
#pragma unroll
    for (int i = 0; i < kBlocks * 2 * kOctet; ++i) {
      float& sum = octet_element(blocks[i / (2 * kOctet)], i / kOctet % 2, i % kOctet);
      sum = activate(sum);
    }
  });
}

// The octet at an offset of y or the residual, for an output with has_whole_octets.
template <class Element>
__device__ uint4& octet_at(const Quads& matrix, int64_t offset) {
  return reinterpret_cast<uint4&>(element<Element>(matrix, offset));
}

}  // namespace tenon::cuda
