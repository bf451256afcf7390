// Where the megakernel finds each value that its nodes read.
//
// It stores only the results of whole phases, and passes those on through mailboxes. So a node's
// input must be such a result, or else be external: in memory that no node of the kernel has
// written.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/fusion.hpp"
#include "backends/cuda_plugin/kernels/megakernel/phases.hpp"

namespace tenon::cuda::mega {

// Nodes are known by their positions. A mismatch is remembered and not thrown, so that matching
// reads straight down: whatever is returned after one must only be discarded.
class Ledger {
 public:
  // `dtype` is the kernel's 16-bit type.
  Ledger(Nodes nodes, tenon_dtype dtype) : nodes_(nodes), dtype_(dtype) {}

  Nodes nodes() const { return nodes_; }
  tenon_dtype dtype() const { return dtype_; }

  bool require(bool condition) { return has_match_ = has_match_ && condition; }
  bool has_match() const { return has_match_; }

  // Floats in ordinary memory, which must be of a type that the kernel takes.
  Vector vector_at(const void* data, tenon_dtype dtype);

  // Where the phase that is being matched finds the floats that node `reader` reads there.
  Vector read(const Extent& extent, tenon_dtype dtype, std::size_t reader);
  // The same for a whole operand, which must be contiguous or absent.
  Vector read(const tenon_operand& operand, std::size_t reader);
  // Requires the bytes to be external, and notes that the phase reads them.
  void read_external(const Extent& extent, std::size_t reader);
  bool is_external(const Extent& extent, std::size_t reader) { return !writer_of(extent, reader); }

  // The offset of a new mailbox.
  int reserve_mailbox(std::int64_t bytes);

  // Ends the phase of the nodes before `end`, whose last gives its result. Returns its mailbox.
  Vector close_phase(std::size_t end);

  // The outputs of the first `count` phases, which exist only for results that are read after
  // those. Empty if storing them would race with the kernel's other accesses.
  std::optional<std::vector<Vector>> outputs_of(std::size_t count) const;

  std::size_t end_of(std::size_t phase) const { return results_[phase].writer + 1; }

 private:
  struct Result {
    std::size_t writer;
    Extent extent;
    Vector mailbox;
    std::vector<Extent> external_reads;  // Of its phase.
  };

  int element_bytes(tenon_dtype dtype);
  std::optional<std::size_t> writer_of(const Extent& extent, std::size_t reader);
  bool races_with_reads(const Extent& store, std::size_t phase) const;
  bool is_dead_before(std::size_t writer, std::size_t end) const;

  Nodes nodes_;
  tenon_dtype dtype_;
  bool has_match_ = true;
  std::vector<Extent> writes_;  // The output of each node, as far as they have been needed.
  std::vector<Result> results_;
  std::vector<Extent> external_reads_;  // Of the phase that is being matched.
  std::int64_t mailbox_bytes_ = 0;
};

// A phase, and the position after its last node.
struct Match {
  Phase phase;
  std::size_t end;
};

// The type of the one row that the nodes begin by multiplying, perhaps after normalising it. Empty
// if they begin otherwise, or it is not a 16-bit float.
std::optional<tenon_dtype> type_of_first_product(Nodes nodes);

// These match the nodes from `first` on, and tell the ledger if they cannot.
Match match_product(Ledger& ledger, std::size_t first);
Match match_attention(Ledger& ledger, std::size_t first, const GpuInfo& gpu);

}  // namespace tenon::cuda::mega
