// Optimised work over symbolic sizes. It is right at all sizes that pass its guards.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/graph/dependencies.hpp"
#include "core/graph/occupancy.hpp"
#include "core/graph/stages.hpp"
#include "core/tensor/symbols.hpp"

namespace tenon::core {

// A tensor that each run supplies. It is persistent, row-major and all of its storage.
struct ProgramPort {
  enum class Role {
    input,
    output,
    in_place,  // An input that is never copied, as it is large or the nodes write to it.
  };

  Tensor tensor;
  Role role;
};

// Holds no memory but its constants. It never changes, so any number of runs may share it; they
// read its sizes through SizeValues, and do no arithmetic on them.
class Program {
 public:
  // Nodes that a backend gets as one executable.
  struct Part {
    std::size_t first_node;
    std::size_t end_node;
    bool grows = false;                 // It follows the length of a carried cache.
    bool is_repeated = false;           // It lies inside a loop.
    std::optional<BackEdge> back_edge;  // Its start counts parts.
    std::int32_t skipped_nodes = 0;     // For a slice: those of its part that come before it.
  };

  // A storage that has no memory of its own. The ports come first, in their order.
  struct Block {
    Size bytes;
    bool grows = false;
  };

  Program(Device& device, std::unique_ptr<SymbolTable> symbols, Recording recording,
          std::vector<ProgramPort> ports);

  Device& device() const { return device_; }
  const SymbolTable& symbols() const { return *symbols_; }
  // The symbols that do not follow the length of a carried cache.
  std::span<const Size> stable_symbols() const { return stable_symbols_; }

  std::span<const Node> nodes() const { return nodes_; }
  std::span<const Accesses> accesses() const { return accesses_; }
  std::span<const Part> parts() const { return parts_; }
  // The same nodes, for sizes that are met once. A long part is cut into slices, so that an
  // asynchronous device works on one while the host loads the next.
  std::span<const Part> slices() const { return slices_.empty() ? parts_ : slices_; }

  std::span<const ProgramPort> ports() const { return ports_; }
  // A port that no node uses takes no bytes.
  std::span<const Block> blocks() const { return blocks_; }
  std::span<const Lifetime> lifetimes() const { return lifetimes_; }
  std::optional<std::size_t> block_of(const Storage* storage) const;

  // The storages that have memory: its constants, and the states of generators.
  std::span<const std::shared_ptr<Storage>> residents() const { return residents_; }
  std::uint64_t resident_bytes() const { return resident_bytes_; }

 private:
  void add_stage(std::vector<Node> nodes, bool is_alone);
  void add_part(std::vector<Node> nodes);
  void close_loop(const BackEdge& edge);
  void cut_into_slices();
  void find_blocks();
  void note_use(const Tensor& operand, std::size_t level);
  void stretch_lifetimes();

  Device& device_;
  std::unique_ptr<SymbolTable> symbols_;
  std::vector<Size> stable_symbols_;
  std::vector<ProgramPort> ports_;

  std::vector<Node> nodes_;
  std::vector<std::size_t> levels_;  // Of each node.
  std::vector<Accesses> accesses_;
  std::vector<Part> parts_;
  std::vector<Part> slices_;

  std::vector<Block> blocks_;
  std::vector<Lifetime> lifetimes_;
  std::unordered_map<const Storage*, std::size_t> block_numbers_;
  std::vector<std::shared_ptr<Storage>> residents_;
  std::uint64_t resident_bytes_ = 0;
};

}  // namespace tenon::core
