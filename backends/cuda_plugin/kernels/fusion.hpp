// What the fusions of a graph's neighbouring nodes need to know of their operands.
//
// The graph's memory was laid out for nodes that run in turn, so a later node's output may reuse an
// earlier one's input. The blocks of one kernel would race for it, so such nodes must stay apart.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

// The bytes from an operand's first element to past its last. Empty if it is absent.
struct Extent {
  explicit Extent(const tenon_operand& operand);
  Extent(const char* first, std::int64_t bytes) : begin(first), end(first + bytes) {}

  bool overlaps(const Extent& other) const;
  bool contains(const Extent& other) const;

  const char* begin = nullptr;
  const char* end = nullptr;
};

// The memory that a fused kernel would read and write. A value that passes from one node to the
// next inside the kernel is only written.
class Accesses {
 public:
  void read(const tenon_operand& operand) { reads_.emplace_back(operand); }
  void write(const tenon_operand& operand) { writes_.emplace_back(operand); }

  bool touch(const Extent& extent) const;
  // Whether any write overlaps another access.
  bool race() const;

 private:
  std::vector<Extent> reads_;
  std::vector<Extent> writes_;
};

// A matrix whose rows are each contiguous.
struct PitchedRows {
  char* data;
  std::int64_t pitch;  // In bytes.
};

// The operand's elements, in row-major order, as `rows` contiguous rows of `columns`, if it has
// that type and one pitch. The pitch of a single row is 0.
std::optional<PitchedRows> as_rows(const tenon_operand& operand, tenon_dtype dtype,
                                   std::int64_t rows, std::int64_t columns);

inline bool are_same(const std::optional<PitchedRows>& a, const std::optional<PitchedRows>& b) {
  return a && b && a->data == b->data && a->pitch == b->pitch;
}

}  // namespace tenon::cuda
