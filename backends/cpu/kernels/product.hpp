// The cache-blocked, threaded GEMM behind matmul and convolution. In the usual letters, `rows` is
// M, `columns` N and `depth` K; the left factor is A and the right one B.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

enum ProductOperand { kLeft, kRight, kBias, kAddend, kResult, kProductOperands };

// The matrices of a matmul node.
inline Dimensions<kProductOperands> batch_of(const tenon_node& node) {
  const tenon_operand unbatched{};
  return backend::merge_dimensions(
      {node.inputs + kLeft, node.inputs + kRight, &unbatched, node.inputs + kAddend, node.outputs},
      0, node.outputs->rank - 2);
}

// Where one matrix of a batch goes, when its depth is taken in parts. The whole epilogue waits for
// the last part, or a large bias would round each part on its own.
template <class T>
Destination<T> destination_for(Destination<T> to, const Offsets<kProductOperands>& matrix,
                               std::int64_t part, std::int64_t parts) {
  to.y += matrix[kResult];
  to.accumulates = part > 0;
  if (part + 1 < parts) return {.y = to.y, .pitch = to.pitch, .accumulates = to.accumulates};
  if (to.bias != nullptr) to.bias += matrix[kBias];
  if (to.addend != nullptr) to.addend += matrix[kAddend];
  return to;
}

// The left factor is read where it lies: element (i, k) is at the offset of position i in `rows`
// plus that of position k in `depth`. With pixels for rows and a window for depth, that makes a
// convolution (implicit GEMM).
template <class T>
struct Product {
  const T* left;
  Dimensions<1> rows;
  Dimensions<1> depth;  // The last has unit stride.
  Matrix<const T> right;
  bool packed;  // Whether right.data is Panels already. If not, blocks are packed as they are used.
  std::int64_t columns;
  Destination<T> destination;
  Dimensions<kProductOperands> batch;
  // The rows of a packed right factor that come before and after those that are used.
  std::int64_t depth_before = 0;
  std::int64_t depth_after = 0;

  std::int64_t panel_depth() const { return depth_before + depth.count + depth_after; }

  // Zero if the right factor is packed.
  std::uint64_t workspace_bytes() const;

  void run(void* workspace) const;
};

extern template struct Product<float>;
extern template struct Product<double>;

}  // namespace tenon::cpu
